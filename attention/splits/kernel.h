// The kernels for an fp16 KvCache, and its layout.
//
// Keys are cut into splits at fixed positions. For each split in which a query
// sees keys, it gets a partial, from those keys alone:
//
//   score    = one chain of FMAs over (scale * query) and the key, ascending;
//              then the soft cap, and then the bias
//   largest  = the largest score
//   weight   = the sum of exp(score - largest), in SumInFixedOrder's order
//   values   = for each half of the split, one chain of FMAs over those terms
//              and the values, ascending; then the sum of the two
//
// The partials join the query's total in ascending order, in f64. A total has a
// level, which is at first its sink or its first partial's `largest`. With
// rise = largest - level,
//
//   total = total + partial * exp(rise)         up to a rise of kMostRise
//   total = total * exp(-rise) + partial        past it, which moves the level
//   out   = total's values * (1 / total's weight)
//
// Beside one dominant key, each addition may lose half an ulp. The halves keep
// that below 1e-5 within a split, and f64 across splits. A level that followed
// every rise would pile up the errors of exp.

#ifndef NARROWMM_ATTENTION_SPLITS_KERNEL_H_
#define NARROWMM_ATTENTION_SPLITS_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

constexpr int64_t kSplitKeys = 256;
constexpr int64_t kMostSplitHeadSize = kSplitKeys;  // A HeadRow holds either.
constexpr float kMostRise = 4;
constexpr int64_t kLineHalves = kCacheLine / sizeof(Float16);

// A cache is split after split, and each is head after head. One head's split
// has its keys and then its values, both in panels of cache lines:
//
//   keys     [kSplitKeys / 32][padded size][32 keys]
//   values   [padded size / 32][kSplitKeys][32 of a head's values]
//
// So in both products, a line's lanes are outputs and its index is summed over.
struct CacheLayout {
  constexpr CacheLayout(int64_t head_count, int64_t head_size)
      : heads(head_count),
        size(head_size),
        padded_size(RoundUp(head_size, kLineHalves)),
        values_at(kSplitKeys * padded_size),
        head_stride(2 * values_at),
        split_stride(heads * head_stride) {}

  int64_t heads;
  int64_t size;
  int64_t padded_size;
  // In fp16 elements.
  int64_t values_at;
  int64_t head_stride;
  int64_t split_stride;
};

// One head's query, scores or partial. One stride for them all spares the tile
// a register for each row.
struct alignas(kCacheLine) HeadRow {
  float values[kSplitKeys];
  // Of a partial. One that saw no key has a weight of 0.
  float largest;
  float weight;
};

struct alignas(kCacheLine) HeadTotal {
  double values[kSplitKeys];
  double weight;  // While it is 0, the rest is not set.
  float level;
};

constexpr int kMostTileRows = 12;

// A few queries against one head's split.
struct SplitTile {
  const Float16* split;
  // The split that will be read next, or null to leave prefetching to the CPU.
  const Float16* next_split;
  int rows;
  const HeadRow* queries;
  const Range* keys;  // For each row, within the split. Some may be empty.
  float soft_cap;     // 0 for none.
  const HeadRow*
      biases;  // Null for none. Each starts with its row's first key.
  HeadRow* partials;
};

struct AttentionKernels {
  int tile_rows;
  // Writes `rows` keys and values from index `first` of one head's split on.
  void (*append)(const CacheLayout& layout, const float* keys,
                 int64_t key_stride, const float* values, int64_t value_stride,
                 int64_t rows, int64_t first, Float16* split);
  void (*scale)(const float* query, int64_t size, float scale, HeadRow* scaled);
  // Starts a total from a sink, which may be -Inf.
  void (*start)(int64_t size, float sink, HeadTotal* total);
  // `from` is a mask's row, at the start of the split. Returns `keys` without
  // the hidden ones at either end.
  Range (*read_biases)(KvType type, const std::byte* from, Range keys,
                       float slope, HeadRow* biases);
  void (*attend)(const CacheLayout& layout, const SplitTile& tile);
  void (*join)(const HeadRow* partials, int rows, int64_t size,
               HeadTotal* totals);
  void (*finish)(const HeadTotal& total, int64_t size, float* out);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_SPLITS_KERNEL_H_
