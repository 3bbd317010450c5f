// Taking one head of a bucket into the partials of some rows.

#ifndef NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/panels-inl.h"
#include "narrowmm/attention/buckets/products-inl.h"
#include "narrowmm/attention/scores-inl.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/softmax-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename T, typename Header>
NARROWMM_INLINE T* ValuesAfter(Header* header) {
  return reinterpret_cast<T*>(header + 1);
}

// Few rows take so many keys at a time, while they fetch the next.
constexpr int64_t kKeyGroup = 2 * kStrip;
constexpr int64_t kValueGroup = 32;
constexpr int64_t kLead = Most(kKeyGroup, kValueGroup) + 8;

// Up to kFewRows rows of a job, whose numbers are in the workspace.
struct RowGroup {
  int rows;
  int64_t keys;  // They see none past these.
  int32_t tokens[kFewRows];
  const QueryHeader* queries[kFewRows];
  PartialHeader* partials[kFewRows];
  const float* biases[kFewRows];
  alignas(kCacheLine) float kept[kFewRows];
};

NARROWMM_INLINE TileRow* Queries(const BucketJob& job) {
  return job.workspace.rows;
}
NARROWMM_INLINE TileRow* Scores(const BucketJob& job) {
  return job.workspace.rows + kFewRows;
}
NARROWMM_INLINE TileRow* Sums(const BucketJob& job) {
  return job.workspace.rows + 2 * kFewRows;
}

NARROWMM_INLINE void CopyVectors(const float* from, int64_t size, float* to) {
  for (int64_t i = 0; i < size; i += kStrip) {
    Store(to + i, Load(from + i));
    Store(to + i + kLanes, Load(from + i + kLanes));
    // A call of memcpy would take longer.
    LoadNothingEarlier();
  }
}

inline void Gather(const BucketJob& job, Range rows, RowGroup& group) {
  const int64_t words =
      job.key_format.size / (IsQuantized(job.key_format.type) ? 2 : 1);
  int64_t token = rows.begin / job.members;
  int64_t member = rows.begin % job.members;
  group.rows = static_cast<int>(Size(rows));
  for (int r = 0; r < group.rows; ++r) {
    group.tokens[r] = static_cast<int32_t>(token);
    group.queries[r] = At(job.queries, token, member);
    group.partials[r] = At(job.partials, token, member);
    group.biases[r] = At(job.biases, token, member);
    CopyVectors(ValuesAfter<const float>(group.queries[r]), words,
                Queries(job)[r].values);
    if (++member == job.members) member = 0, ++token;
  }
  group.keys = job.reach[group.tokens[group.rows - 1]];
}

// Brings the scores from the product to what the softmax takes, and pads them
// to whole vectors.
NARROWMM_INLINE void CompleteScores(const BucketJob& job,
                                    const RowGroup& group) {
  const int64_t padded = RoundUp(group.keys, kLanes);
  for (int r = 0; r < group.rows; ++r) {
    float* const scores = Scores(job)[r].values;
    if (IsQuantized(job.key_format.type)) {
      const F32 scale = Splat(group.queries[r]->scale);
      for (int64_t i = 0; i < padded; i += kLanes) {
        Store(scores + i, Load(scores + i) * scale);
      }
    }
    if (job.soft_cap != 0) CapScores(job.soft_cap, padded, scores);
    if (job.biases.first != nullptr) {
      AddBiases(group.biases[r], kLog2E, padded, scores);
    }
    float* const last = scores + padded - kLanes;
    Store(last, KeepFirst(Load(last), group.keys - (padded - kLanes),
                          Splat(-__builtin_inff())));
  }
  const int32_t first_token = group.tokens[0];
  const int32_t last_token = group.tokens[group.rows - 1];
  for (int64_t i = 0; i < job.partly_seen_count; ++i) {
    const PartlySeen seen = job.partly_seen[i];
    if (seen.key >= group.keys) break;
    if (seen.first_token <= first_token && seen.end_token > last_token) continue;
    for (int r = 0; r < group.rows; ++r) {
      if (group.tokens[r] < seen.first_token ||
          group.tokens[r] >= seen.end_token) {
        Scores(job)[r].values[seen.key] = -__builtin_inff();
      }
    }
  }
}

// Turns `size` scores into terms, and returns their sum. The largest is `drop`
// below `level`.
NARROWMM_INLINE double MakeTerms(float level, float drop, int64_t size,
                                 float* scores) {
  // Each lane adds at most 64 terms of 2^25 units, which 32 bits hold.
  const int32_t shift = 25 + (drop < 100 ? static_cast<int32_t>(drop) : 100);
  I32 units = Splat(0);
#pragma GCC unroll 2
  for (int64_t i = 0; i < size; i += kLanes) {
    const F32 term = Exp2(Load(scores + i) - Splat(level));
    Store(scores + i, term);
    units = units + RoundToInt(FromBits(BitsOf(term) + Splat(shift << 23)));
  }
  uint32_t lanes[kLanes];
  StoreWords(lanes, units);
  int64_t sum = 0;
  for (const uint32_t lane : lanes) sum += lane;
  return static_cast<double>(sum) *
         __builtin_bit_cast(double, int64_t{1023 - shift} << 52);
}

// Updates all of the partials but their values.
inline void Weigh(const BucketJob& job, RowGroup& group) {
  CompleteScores(job, group);
  const int64_t padded = RoundUp(group.keys, kLanes);
  float drops[kFewRows];
  for (float& kept : group.kept) kept = 0;
  // A loop for each step lets the CPU overlap one row's end with the next.
  for (int r = 0; r < group.rows; ++r) {
    float& level = group.partials[r]->level;
    const float largest = Largest(Scores(job)[r].values, padded);
    const float before = level;
    level = largest > before ? largest : before;
    group.kept[r] = before - level;
    drops[r] = level - largest;
  }
  double weights[kFewRows];
  for (int r = 0; r < group.rows; ++r) {
    weights[r] = MakeTerms(group.partials[r]->level, drops[r], padded,
                           Scores(job)[r].values);
  }
  for (int r = 0; r < group.rows; r += kLanes) {
    Store(group.kept + r, Exp2(Load(group.kept + r)));
  }
  for (int r = 0; r < group.rows; ++r) {
    double& weight = group.partials[r]->weight;
    weight = weight * group.kept[r] + weights[r];
  }
}

inline void AddSums(const BucketJob& job, const RowGroup& group) {
  for (int r = 0; r < group.rows; ++r) {
    float* const values = ValuesAfter<float>(group.partials[r]);
    const float* const sums = Sums(job)[r].values;
    const F32 kept = Splat(group.kept[r]);
    const int64_t size = job.value_format.size;
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; i += kLanes) {
      Store(values + i, Fma(Load(values + i), kept, Load(sums + i)));
    }
  }
}

// Calls multiply(product) for tiles of up to kMostRows of the product's rows.
template <int kMostRows, typename Body>
NARROWMM_INLINE void InTiles(TileProduct product, Body multiply) {
  int left = product.rows;
  for (int tiles = CeilDiv(left, kMostRows); tiles > 0; --tiles) {
    product.rows = tiles == 1 ? left : (left + tiles - 1) / tiles;
    multiply(product);
    product.from += product.rows * kRowStride;
    product.to += product.rows * kRowStride;
    left -= product.rows;
  }
}

template <int kMostRows, typename Lines>
NARROWMM_INLINE void MultiplyAll(const Lines& lines,
                                 const TileProduct& product) {
  InTiles<kMostRows>(product, [&](const TileProduct& tile) NARROWMM_LAMBDA {
    Multiply<kMostRows>(lines, tile);
  });
}

NARROWMM_INLINE TileProduct ScoreProduct(const BucketJob& job, int rows,
                                         Range keys, Lookahead& ahead) {
  return {Queries(job)->values, Scores(job)->values + keys.begin, rows,
          job.key_format.size,  Size(keys), /*accumulates=*/false, &ahead};
}

NARROWMM_INLINE TileProduct ValueProduct(const BucketJob& job, int rows,
                                         Range keys, Lookahead& ahead) {
  return {Scores(job)->values + keys.begin, Sums(job)->values, rows, Size(keys),
          job.value_format.size, /*accumulates=*/keys.begin > 0, &ahead};
}

inline void Score(const BucketJob& job, Panel<float> keys,
                  TileProduct product) {
  if (!IsQuantized(job.key_format.type)) {
    return MultiplyAll<kTileRows>(keys, product);
  }
  product.steps /= kKvBlock;
  InTiles<kTileRows>(product, [&](const TileProduct& tile) NARROWMM_LAMBDA {
    job.integers->multiply(keys.first, tile);
  });
}

NARROWMM_INLINE uintptr_t* List(ListedRows listed, int64_t count,
                                uintptr_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = reinterpret_cast<uintptr_t>(listed.rows[i]) + listed.offset;
  }
  return to + count;
}

// Each row that is read pays for one to be fetched.
NARROWMM_INLINE Lookahead LookAt(const BucketJob& job, const uintptr_t* begin,
                                 const uintptr_t* end, int64_t rows) {
  const HeadFormat keys = job.key_format;
  const HeadFormat values = job.value_format;
  return {begin, end,
          Most(HeadBytes(keys.type, keys.size),
               HeadBytes(values.type, values.size)),
          rows * CeilDiv(keys.size + values.size, 2 * kLanes), 0};
}

// Goes through the keys and then the values in small groups, which stay in L1.
inline void AttendWithFewRows(const BucketJob& job, int rows) {
  const BucketHead& own = job.own;
  uintptr_t upcoming[2 * kMostBucketKeys + kLead];
  uintptr_t* end = List(own.keys, own.count, upcoming);
  end = List(own.values, own.count, end);
  // The job before has fetched as many of these.
  const uintptr_t* const begin = upcoming + Least(kLead, own.count);
  end = List(job.next.keys, Least(kLead, job.next.count), end);
  Lookahead ahead = LookAt(job, begin, end, rows);

  RowGroup group;
  Gather(job, {0, rows}, group);
  const HeadFormat keys = job.key_format;
  for (int64_t first = 0; first < own.count; first += kKeyGroup) {
    const Range some = {first, Least(first + kKeyGroup, own.count)};
    const TileProduct product = ScoreProduct(job, rows, some, ahead);
    if (keys.type != KvType::kF16) {
      Score(job,
            PackKeys(keys, From(own.keys, first), Size(some), job.workspace),
            product);
      continue;
    }
    auto* const halves = static_cast<Float16*>(job.workspace.halves);
    for (int64_t i = 0; i < Size(some); i += kStrip) {
      TransposeHalves(keys, From(own.keys, first + i), halves + i * keys.size);
    }
    MultiplyAll<kDirectRows>(Panel<Float16>{halves, keys.size * kStrip},
                             product);
  }
  Weigh(job, group);
  const HeadFormat values = job.value_format;
  for (int64_t first = 0; first < own.count; first += kValueGroup) {
    const Range some = {first, Least(first + kValueGroup, own.count)};
    const TileProduct product = ValueProduct(job, rows, some, ahead);
    const ListedRows listed = From(own.values, first);
    if (values.type == KvType::kF16 && values.size % kLanes == 0) {
      MultiplyAll<kDirectRows>(ListedLines{listed.rows, listed.offset}, product);
    } else {
      MultiplyAll<kTileRows>(
          PackValues(values, listed, Size(some), job.workspace), product);
    }
  }
  AddSums(job, group);
}

// Widens the bucket once. Its panels then stream from L2 past each tile.
inline void AttendWithManyRows(const BucketJob& job, int64_t rows) {
  uintptr_t upcoming[2 * kMostBucketKeys];
  uintptr_t* end = List(job.next.keys, job.next.count, upcoming);
  end = List(job.next.values, job.next.count, end);
  Lookahead ahead = LookAt(job, upcoming, end, rows);

  const BucketHead& own = job.own;
  const Panel<float> keys =
      PackKeys(job.key_format, own.keys, own.count, job.workspace);
  const Panel<float> values =
      PackValues(job.value_format, own.values, own.count, job.workspace);
  const EvenSplit tiles(rows, CeilDiv(rows, kTileRows));
  for (int64_t t = 0; t < tiles.count(); ++t) {
    RowGroup group;
    Gather(job, tiles[t], group);
    if (group.keys == 0) continue;
    Score(job, keys, ScoreProduct(job, group.rows, {0, group.keys}, ahead));
    Weigh(job, group);
    Multiply<kTileRows>(values,
                        ValueProduct(job, group.rows, {0, group.keys}, ahead));
    AddSums(job, group);
  }
}

inline void AttendBucket(const BucketJob& job) {
  const int64_t rows = job.tokens * job.members;
  if (rows > kFewRows) return AttendWithManyRows(job, rows);
  AttendWithFewRows(job, static_cast<int>(rows));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_
