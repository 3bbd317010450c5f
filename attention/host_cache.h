// Describes keys and values that lie in the caller's memory, for Attend.

#ifndef NARROWMM_ATTENTION_HOST_CACHE_H_
#define NARROWMM_ATTENTION_HOST_CACHE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "narrowmm/attention/kv_type.h"  // IWYU pragma: export

namespace narrowmm {

// The keys of a HostCache, or its values. There is a row for each token, and
// head h of row r starts at data + r * row_stride + h * head_stride.
//
// Strides count bytes. They and `data` are multiples of 4 for f32, and of 2 for
// the other types.
struct KvRows {
  const void* data = nullptr;
  KvType type = KvType::kF16;
  // From 1 to kMaxHeadSize, and whole blocks of a quantized type.
  int64_t head_size = 0;

  // With 0, a row starts `heads` head strides after the one before.
  int64_t row_stride = 0;
  // With 0, a head starts where the one before ends.
  int64_t head_stride = 0;
  // From one page's first row to the next's, if that is not `page_size` rows.
  int64_t page_stride = 0;

  // Says that a head is stored with a row for each of its elements and a column
  // for each token. `row_stride` is then between those rows. This is only for
  // unquantized values, without pages and in KeyOrder::kAsListed.
  bool transposed = false;
};

// The values may share memory with the keys: in DeepSeek's latent attention
// they are the same rows with a smaller head size.
struct HostCache {
  KvRows keys;
  KvRows values;
  int64_t heads = 0;      // From 1 to 65,536.
  int64_t rows = 0;       // Of all sequences together, up to 2^31.
  int64_t page_size = 1;  // In rows. With 1, a list of pages is one of rows.
};

// In a list of pages, one whose keys no query sees.
inline constexpr int32_t kNoPage = -1;

// Some queries, and the rows of a HostCache that they attend to.
struct KvSequence {
  int64_t queries = 0;
  int64_t keys = 0;
  // The pages that hold its keys, in order. Any past those are ignored.
  absl::Span<const int32_t> pages = {};
  // Without pages, its keys are the rows from this one on.
  int64_t first_row = 0;
};

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_HOST_CACHE_H_
