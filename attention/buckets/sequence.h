// One sequence of a call: where its keys lie, and who sees them.

#ifndef NARROWMM_ATTENTION_BUCKETS_SEQUENCE_H_
#define NARROWMM_ATTENTION_BUCKETS_SEQUENCE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/attention/arguments.h"
#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/formats.h"
#include "narrowmm/attention/host_cache.h"
#include "narrowmm/attention/visibility.h"
#include "narrowmm/base/float16.h"

namespace narrowmm::internal {

// What all of a call's sequences share. The cache has its strides filled in.
struct BucketCall {
  const AttentionArguments& arguments;
  const HostCache& cache;
  const BucketKernels& kernels;
  const IntegerScoreKernels* integers;  // For quantized keys.
};

constexpr float kHidden = -__builtin_inff();

// Tokens count from its first query, and columns from its first key.
class Sequence {
 public:
  Sequence(const BucketCall& call, const KvSequence& given, int64_t first_query)
      : call_(call),
        given_(given),
        first_query_(first_query),
        visibility_(call.arguments.options,
                    {first_query, first_query + given.queries}, given.keys) {}

  const AttentionArguments& arguments() const { return call_.arguments; }
  const HostCache& cache() const { return call_.cache; }
  const BucketKernels& kernels() const { return call_.kernels; }
  const IntegerScoreKernels* integers() const { return call_.integers; }
  const Visibility& visibility() const { return visibility_; }
  const MaskRows& mask() const { return arguments().mask; }
  int64_t first_query() const { return first_query_; }
  int64_t tokens() const { return given_.queries; }
  bool is_by_content() const {
    return arguments().options.order == KeyOrder::kByContent;
  }

  // `head` is one of the queries', here and below.
  const float* Query(int64_t token, int64_t head) const {
    return &arguments().queries(first_query_ + token,
                                head * cache().keys.head_size);
  }
  float* Out(int64_t token, int64_t head) const {
    return &arguments().out(first_query_ + token,
                            head * cache().values.head_size);
  }
  const std::byte* MaskAt(int64_t token, int64_t head, int64_t column) const {
    return BiasAt(mask(), first_query_ + token, head, column);
  }

  // Before the slope.
  float Bias(int64_t token, int64_t head, int64_t column) const {
    const Range seen = visibility_.KeysOf(token);
    if (column < seen.begin || column >= seen.end) return kHidden;
    if (mask().data == nullptr) return 0;
    const std::byte* const bias = MaskAt(token, head, column);
    if (mask().type == KvType::kF32) return LoadUnaligned<float>(bias);
    return mask().type == KvType::kF16 ? ToFloat(LoadUnaligned<Float16>(bias))
                                       : ToFloat(LoadUnaligned<BFloat16>(bias));
  }

  // Negative for kNoPage.
  int64_t RowOf(int64_t column) const {
    if (given_.pages.empty()) return given_.first_row + column;
    if (cache().page_size == 1) return given_.pages[column];
    // A division takes a fraction of the time in 32 bits.
    const auto size = static_cast<uint32_t>(cache().page_size);
    const auto index = static_cast<uint32_t>(column);
    return int64_t{given_.pages[index / size]} * size + index % size;
  }

  // Where the first head starts. `rows` are the cache's keys or values.
  const std::byte* Address(const KvRows& rows, uint32_t row) const {
    const auto* const data = static_cast<const std::byte*>(rows.data);
    if (rows.page_stride == 0) return data + row * rows.row_stride;
    const auto size = static_cast<uint32_t>(cache().page_size);
    return data + row / size * rows.page_stride + row % size * rows.row_stride;
  }

  // Orders two rows of the cache by their keys and then their values.
  int Compare(uint32_t a, uint32_t b) const {
    for (const KvRows* const rows : {&cache().keys, &cache().values}) {
      const int64_t bytes = HeadBytes(rows->type, rows->head_size);
      for (int64_t head = 0; head < cache().heads; ++head) {
        const int64_t offset = head * rows->head_stride;
        const int order = std::memcmp(Address(*rows, a) + offset,
                                      Address(*rows, b) + offset, bytes);
        if (order != 0) return order;
      }
    }
    return 0;
  }

 private:
  BucketCall call_;
  const KvSequence& given_;
  int64_t first_query_;
  Visibility visibility_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_SEQUENCE_H_
