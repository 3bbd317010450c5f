#ifndef NARROWMM_ATTENTION_KV_CACHE_H_
#define NARROWMM_ATTENTION_KV_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/kv_type.h"  // IWYU pragma: export
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

struct KvShape {
  int64_t heads = 0;      // Of keys and values. From 1 to 65,536.
  int64_t head_size = 0;  // From 1 to kMaxHeadSize.
  int64_t capacity = 0;   // In tokens, up to 2^31.
  // Any but Q4_0. For Q8_0, both sizes are multiples of 32.
  KvType type = KvType::kF16;
  int64_t value_size = 0;  // Of a head. With 0, it is `head_size`.
};

// The keys and values of one sequence in one layer. Many threads may
// attend to it at once, while none changes it.
class KvCache {
 public:
  // For fp16 heads of one size up to 256, that size counts as the next multiple
  // of 32, and the capacity as the next of 256.
  static absl::StatusOr<size_t> BytesFor(const KvShape& shape);

  static absl::StatusOr<KvCache> Allocate(const KvShape& shape);

  // A cache in the caller's memory, which starts at a multiple of 64, has at
  // least BytesFor(shape), and need not be initialized. For a `length` above 0,
  // it must begin with the bytes() of a cache of the same heads, sizes and type
  // that held so many tokens. That may be from any CPU, of any capacity, and
  // from this release or an earlier one. What lies between the tokens is set to
  // zero.
  static absl::StatusOr<KvCache> View(const KvShape& shape,
                                      absl::Span<std::byte> memory
                                          ABSL_ATTRIBUTE_LIFETIME_BOUND,
                                      int64_t length = 0);

  // Every call refuses such a cache, and one that has been moved from.
  KvCache() = default;
  KvCache(KvCache&& other) noexcept { *this = std::move(other); }
  KvCache& operator=(KvCache&& other) noexcept;

  // Adds a token for each row. Both have all their heads, head after head.
  // They are rounded to nearest. A finite magnitude that the type cannot hold,
  // which for fp16 is from 65520 up, is an error that gives its position. An
  // error changes nothing.
  absl::Status Append(MatrixView<const float> keys,
                      MatrixView<const float> values,
                      Context* context = nullptr);

  // Keeps the first `length` tokens. The others leave no trace in any result,
  // or in bytes().
  absl::Status Truncate(int64_t length);

  // Moves the tokens to new memory of the cache's own, unless it has that
  // capacity already. An error changes nothing.
  absl::Status Reserve(int64_t capacity);

  const KvShape& shape() const { return shape_; }
  int64_t length() const { return length_; }

  // The start of its memory, as far as the tokens reach. It holds nothing but
  // the tokens and zeros. docs/formats.md has the layout.
  absl::Span<const std::byte> bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND;

 private:
  // Append, for the layout in splits, once the arguments have passed.
  absl::Status AppendToSplits(internal::Call& call,
                              MatrixView<const float> keys,
                              MatrixView<const float> values);

  KvShape shape_;
  int64_t length_ = 0;
  // So many splits from the start hold only tokens and zeros.
  int64_t clean_splits_ = 0;
  std::byte* data_ = nullptr;
  internal::Buffer own_;
};

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_KV_CACHE_H_
