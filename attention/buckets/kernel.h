// The kernels for keys and values that are stored as plain rows.
//
// key_order.h puts a query's keys in order, and cuts them into buckets and the
// buckets into spans. Scores are in units of log(2). A span's partial starts
// from nothing, and takes in one bucket after another:
//
//   score    = one chain of FMAs over (scale * query) and the key, ascending;
//              then the soft cap, and then the bias
//   level    = the largest score of the span so far
//   term     = 2^(score - level)
//   kept     = 2^(the level before - level)
//   values   = values * kept + one chain of FMAs over the terms and the values
//   weight   = weight * kept + the sum of the terms, in f64
//
// That sum is exact: each term counts as a whole number of units, of which the
// bucket's largest has about 2^25. So a key that the query does not see adds a
// zero to both sums wherever it lies, and queries that see different keys can
// share a bucket.
//
// For quantized keys, the query is rounded to int16 with one scale. A score is
// then a chain of FMAs over each block's exact integer sum and its scale, times
// the query's scale.
//
// The partials join the query's total in ascending order, in f64. A total's
// level moves only for a rise past kMostLevelRise, since one that followed
// every rise would pile up the errors of the powers.

#ifndef NARROWMM_ATTENTION_BUCKETS_KERNEL_H_
#define NARROWMM_ATTENTION_BUCKETS_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

constexpr int kMostBucketKeys = 256;
constexpr float kLog2E = 1.44269504f;
constexpr float kMostLevelRise = 6;
// Sizes and lists are padded to this: two vectors of the widest set.
constexpr int64_t kWidestStrip = 32;

// A row is one head of one query. Its query, its partial and its total each
// have a header, and their values in the cache lines that follow.
struct alignas(kCacheLine) QueryHeader {
  float scale;  // Of its int16, if it has those instead of f32.
};
struct alignas(kCacheLine) PartialHeader {  // f32 values.
  double weight;
  float level;
};
struct alignas(kCacheLine) TotalHeader {  // f64 values.
  double weight;
  float level;
};

// Something for each row. A member is one of the queries' heads that share a
// head of the cache. Strides count bytes.
template <typename T>
struct RowTable {
  std::byte* first;
  int64_t token_stride;
  int64_t member_stride;
};

template <typename T>
[[gnu::always_inline]] inline T* At(const RowTable<T>& table, int64_t token,
                                    int64_t member) {
  return reinterpret_cast<T*>(table.first + token * table.token_stride +
                              member * table.member_stride);
}

struct HeadFormat {
  KvType type;
  int64_t size;
};

// Where one head of each of a bucket's keys, or of its values, starts. The list
// is padded to kWidestStrip with rows that can be read.
struct ListedRows {
  const std::byte* const* rows;
  int64_t offset;
};

struct BucketHead {
  int64_t count;
  ListedRows keys;
  ListedRows values;
};

// A key that is hidden from the tokens outside a range.
struct PartlySeen {
  int32_t key;
  int32_t first_token;
  int32_t end_token;
};

// The one stride of a tile's rows spares it a register for each.
struct alignas(kCacheLine) TileRow {
  float values[kMaxHeadSize + kCacheLine / sizeof(float)];
};

// Up to so many rows read the cache as it lies, where more would repay widening
// all of a bucket to f32 first.
constexpr int kFewRows = 16;

// Rows that will be read soon. They lie anywhere, so no CPU would fetch them by
// itself, and fetching several lines at once would stall the arithmetic. So
// each loop takes a turn at it about every eight cycles.
struct Lookahead {
  static constexpr int kFractionBits = 16;

  const uintptr_t* rows;
  uint32_t bytes;  // Of each, from the start of its first cache line.
  // These count rows, and fractions of one.
  uint32_t place;
  uint32_t step;  // For each turn.
  uint32_t last;

  // Tiles of many rows have time to spare, take few turns, and fetch
  // onward from here meanwhile.
  uintptr_t stream;
};

// to[r][c] = the sum over i below `steps` of from[r][i] * (lane c of line i).
struct TileProduct {
  const float* from;  // Both point into TileRows.
  float* to;
  int rows;
  int64_t steps;
  int64_t cols;  // It writes whole vectors.
  bool accumulates;
  Lookahead* lookahead;
  // If these are set, the sums go there instead: values * kept + sum.
  PartialHeader* const* partials = nullptr;
  const float* kept = nullptr;
};

// A worker's memory for the kernels.
struct Workspace {
  TileRow* rows;  // 3 * kFewRows.
  void* halves;   // HalvesBytes.
  float* keys;    // PanelFloats of the keys.
  float* values;  // And of the values.
};

constexpr int64_t HalvesBytes(int64_t key_size) {
  return 2 * kWidestStrip * key_size * 2;
}

constexpr int64_t PanelFloats(int64_t size) {
  return (kMostBucketKeys + 1) * RoundUp(size, kWidestStrip);
}

// For quantized keys, `steps` counts their blocks, and `from` is int16. A panel
// has a line of scales for each block, and then 16 lines of pairs of codes.
struct IntegerScoreKernels {
  void (*multiply)(const float* panel, const TileProduct& product);
};

// Some tokens' rows against one head of a bucket.
struct BucketJob {
  HeadFormat key_format;
  HeadFormat value_format;
  BucketHead own;
  BucketHead next;  // To fetch. It may be empty.

  int64_t tokens;
  int64_t members;
  RowTable<QueryHeader> queries;
  RowTable<PartialHeader> partials;

  // For each token, how many keys hold all that it and those before it see.
  const int32_t* reach;
  const PartlySeen* partly_seen;
  int64_t partly_seen_count;
  RowTable<float> biases;  // Null for none.
  float soft_cap;          // 0 for none.

  Workspace workspace;
  const IntegerScoreKernels* integers;
};

// What a mask says about some keys. A token sees a key if any of its heads
// does.
struct MaskSummary {
  static constexpr int kKeys = 256;

  int32_t seen_by[kKeys];    // How many tokens.
  int32_t from_last[kKeys];  // How many there are from the first of those on.
  int32_t end[kKeys];        // One past the last of those.
  int32_t bias_bits[kKeys];  // 0 if all of them give it a bias of 0.
};

struct BucketKernels {
  // `from` is at the first token's bias for the first key.
  void (*summarize)(const MaskRows& mask, const std::byte* from, int64_t tokens,
                    int64_t keys, MaskSummary* summary);
  // Writes whole vectors of slope * row[columns[i]], or of slope * row[i].
  void (*read_biases)(KvType type, const std::byte* row, const int32_t* columns,
                      int64_t count, float slope, float* biases);
  // Makes `count` rows, `pitch` bytes apart, of the columns of transposed
  // values.
  void (*transpose)(HeadFormat format, const std::byte* from, int64_t stride,
                    int64_t count, std::byte* to, int64_t pitch);
  void (*start)(const float* query, HeadFormat keys, float scale,
                QueryHeader* started);
  void (*attend)(const BucketJob& job);
  void (*join)(const PartialHeader& partial, int64_t size, TotalHeader* total);
  void (*finish)(const TotalHeader& total, int64_t size, float* out);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_KERNEL_H_
