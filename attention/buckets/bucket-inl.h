// Taking one head of a bucket into the partials of some rows.

#ifndef NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/panels-inl.h"
#include "narrowmm/attention/buckets/products-inl.h"
#include "narrowmm/attention/scores-inl.h"
#include "narrowmm/internal/math/functions-inl.h"

NARROWMM_BEGIN_KERNELS

// Few rows take so many keys at a time, while they fetch the next.
constexpr int64_t kKeyGroup = 2 * kStrip;
constexpr int64_t kValueGroup = 32;
constexpr int64_t kLead = Most(kKeyGroup, kValueGroup) + 40;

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
    if (seen.first_token <= first_token && seen.end_token > last_token) {
      continue;
    }
    for (int r = 0; r < group.rows; ++r) {
      if (group.tokens[r] < seen.first_token ||
          group.tokens[r] >= seen.end_token) {
        Scores(job)[r].values[seen.key] = -__builtin_inff();
      }
    }
  }
}

// Calls body(first, count) for bundles of the rows, with a constant count. The
// CPU overlaps the rows of a bundle, where it would not overlap whole loops.
template <typename Body>
NARROWMM_INLINE void ForEachBundle(int rows, Body body) {
  int r = 0;
  for (; rows - r >= 3 && rows - r != 4; r += 3) {
    body(r, std::integral_constant<int, 3>());
  }
  for (; rows - r >= 2; r += 2) body(r, std::integral_constant<int, 2>());
  if (r < rows) body(r, std::integral_constant<int, 1>());
}

// For each lane. It skips NaN, and is at least -FLT_MAX.
template <int kRows>
NARROWMM_INLINE void FindLargest(const TileRow* scores, int64_t size,
                                 F32* largest) {
  F32 own[kRows];
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA { own[r] = Splat(-FLT_MAX); });
  for (int64_t i = 0; i < size; i += kLanes) {
    Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
      own[r] = MaxOf(Load(scores[r].values + i), own[r]);
    });
  }
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA { largest[r] = own[r]; });
}

// Turns scores into terms, and sums those in each lane. `exponents` are what
// to add to a term's bits to count it in units.
template <int kRows>
NARROWMM_INLINE void MakeTerms(const float* levels, const int32_t* exponents,
                               int64_t size, TileRow* scores, I32* units) {
  I32 own[kRows];
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA { own[r] = Splat(0); });
  for (int64_t i = 0; i < size; i += kLanes) {
    F32 terms[kRows];
    Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
      terms[r] = MaxOf(Splat(kLeastExponent),
                       Load(scores[r].values + i) - Splat(levels[r]));
    });
    Exp2InRange(terms);
    Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
      Store(scores[r].values + i, terms[r]);
      own[r] =
          own[r] + RoundToInt(FromBits(BitsOf(terms[r]) + Splat(exponents[r])));
    });
  }
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA { units[r] = own[r]; });
}

NARROWMM_INLINE int64_t SumOfUnsigned(I32 v) {
  uint32_t lanes[kLanes];
  StoreWords(lanes, v);
  int64_t sum = 0;
  for (const uint32_t lane : lanes) sum += lane;
  return sum;
}

// Updates all of the partials but their values.
inline void Weigh(const BucketJob& job, RowGroup& group) {
  CompleteScores(job, group);
  const int64_t padded = RoundUp(group.keys, kLanes);
  TileRow* const scores = Scores(job);
  F32 largest[kFewRows];
  ForEachBundle(group.rows, [&](int r, auto count) NARROWMM_LAMBDA {
    FindLargest<decltype(count)::value>(scores + r, padded, largest + r);
  });
  float levels[kFewRows];
  int32_t exponents[kFewRows];
  for (float& kept : group.kept) kept = 0;
  for (int r = 0; r < group.rows; ++r) {
    const float own = MaxLane(largest[r]);
    const float before = group.partials[r]->level;
    group.partials[r]->level = levels[r] = own > before ? own : before;
    group.kept[r] = before - levels[r];
    // A lane then sums at most 64 terms of 2^25 units, which 32 bits hold.
    const float drop = levels[r] - own;
    exponents[r] = (25 + static_cast<int32_t>(drop < 100 ? drop : 100)) << 23;
  }
  I32 units[kFewRows];
  ForEachBundle(group.rows, [&](int r, auto count) NARROWMM_LAMBDA {
    MakeTerms<decltype(count)::value>(levels + r, exponents + r, padded,
                                      scores + r, units + r);
  });
  for (int r = 0; r < group.rows; r += kLanes) {
    Store(group.kept + r, Exp2(Load(group.kept + r)));
  }
  for (int r = 0; r < group.rows; ++r) {
    const double unit = __builtin_bit_cast(float, (127 << 23) - exponents[r]);
    double& weight = group.partials[r]->weight;
    weight = weight * group.kept[r] +
             static_cast<double>(SumOfUnsigned(units[r])) * unit;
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
    if (product.partials == nullptr) continue;
    product.partials += product.rows;
    product.kept += product.rows;
  }
}

template <int kMostRows, typename Lines>
NARROWMM_INLINE void MultiplyInTiles(const Lines& lines,
                                     const TileProduct& product) {
  InTiles<kMostRows>(product, [&](const TileProduct& tile)
                                  NARROWMM_LAMBDA { Multiply(lines, tile); });
}

NARROWMM_INLINE TileProduct ScoreProduct(const BucketJob& job, int rows,
                                         Range keys, Lookahead& ahead) {
  return {Queries(job)->values,
          Scores(job)->values + keys.begin,
          rows,
          job.key_format.size,
          Size(keys),
          /*accumulates=*/false,
          &ahead};
}

// That of the last keys completes the partials.
NARROWMM_INLINE TileProduct ValueProduct(const BucketJob& job,
                                         const RowGroup& group, Range keys,
                                         Lookahead& ahead) {
  return {Scores(job)->values + keys.begin,
          Sums(job)->values,
          group.rows,
          Size(keys),
          job.value_format.size,
          /*accumulates=*/keys.begin > 0,
          &ahead,
          keys.end == group.keys ? group.partials : nullptr,
          group.kept};
}

template <int kMostRows>
void Score(const BucketJob& job, Panel<float> keys, TileProduct product) {
  if (!IsQuantized(job.key_format.type)) {
    return MultiplyInTiles<kMostRows>(keys, product);
  }
  product.steps /= kKvBlock;
  InTiles<kMostRows>(product, [&](const TileProduct& tile) NARROWMM_LAMBDA {
    job.integers->multiply(keys.first, tile);
  });
}

NARROWMM_INLINE uintptr_t* List(ListedRows listed, int64_t count,
                                uintptr_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = (reinterpret_cast<uintptr_t>(listed.rows[i]) + listed.offset) &
            ~uintptr_t{kCacheLine - 1};
  }
  return to + count;
}

// From the start of a row's first cache line to the end of its last, for the
// worst of the first few.
NARROWMM_INLINE int64_t BytesToFetch(HeadFormat format, ListedRows listed,
                                     int64_t count) {
  int64_t lead = 0;
  for (int64_t i = 0; i < Least(count, 8); ++i) {
    const auto row = reinterpret_cast<uintptr_t>(listed.rows[i]);
    lead = Most(lead, (row + listed.offset) % kCacheLine);
  }
  return RoundUp(lead + HeadBytes(format.type, format.size), kCacheLine);
}

NARROWMM_INLINE int64_t BytesToFetch(const BucketJob& job) {
  return Most(BytesToFetch(job.key_format, job.own.keys, job.own.count),
              BytesToFetch(job.value_format, job.own.values, job.own.count));
}

// The turns that AttendWithFewRows takes.
NARROWMM_INLINE int64_t CountTurns(const BucketJob& job, int rows) {
  const HeadFormat keys = job.key_format;
  const int64_t count = job.own.count;
  const int64_t vectors =
      count / kStrip * 2 *
          (IsQuantized(keys.type) ? keys.size / 2 : keys.size) +
      count * (job.value_format.size / kLanes);
  return CeilDiv(rows, kFetchingRows) * vectors / kVectorsOfTurn +
         CeilDiv(count, kStrip) * TurnsOfStrip(HeadBytes(keys.type, keys.size),
                                               AlignmentOf(keys.type));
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
  Lookahead ahead =
      Paced(begin, end - begin, BytesToFetch(job), CountTurns(job, rows));

  RowGroup group;
  Gather(job, {0, rows}, group);
  const HeadFormat keys = job.key_format;
  for (int64_t first = 0; first < own.count; first += kKeyGroup) {
    const Range some = {first, Least(first + kKeyGroup, own.count)};
    const TileProduct product = ScoreProduct(job, rows, some, ahead);
    const ListedRows listed = From(own.keys, first);
    if (keys.type != KvType::kF16) {
      Score<kFetchingRows>(
          job, PackKeys(keys, listed, Size(some), job.workspace, ahead),
          product);
      continue;
    }
    auto* const halves = static_cast<Float16*>(job.workspace.halves);
    for (int64_t i = 0; i < Size(some); i += kStrip) {
      TransposeHalves(keys, From(listed, i), halves + i * keys.size, ahead);
    }
    MultiplyInTiles<kFetchingRows>(Panel<Float16>{halves, keys.size * kStrip},
                                   product);
  }
  Weigh(job, group);
  const HeadFormat values = job.value_format;
  for (int64_t first = 0; first < own.count; first += kValueGroup) {
    const Range some = {first, Least(first + kValueGroup, own.count)};
    const TileProduct product = ValueProduct(job, group, some, ahead);
    const ListedRows listed = From(own.values, first);
    if (values.type == KvType::kF16 && values.size % kLanes == 0) {
      MultiplyInTiles<kFetchingRows>(ListedLines{listed.rows, listed.offset},
                                     product);
    } else {
      MultiplyInTiles<kFetchingRows>(
          PackValues(values, listed, Size(some), job.workspace), product);
    }
  }
}

// Widens the bucket once. Its panels then stream from L2 past each tile.
inline void AttendWithManyRows(const BucketJob& job, int64_t rows) {
  const BucketHead& own = job.own;
  // The last bucket has no next, and fetches itself in vain.
  const BucketHead& next = job.next.count > 0 ? job.next : own;
  uintptr_t upcoming[2 * kMostBucketKeys];
  List(next.values, next.count, List(next.keys, next.count, upcoming));
  const EvenSplit tiles(rows, CeilDiv(rows, kTileRows));
  const int64_t bytes = BytesToFetch(job);
  // What came early would leave L2 again, so it comes with the last tiles.
  const int64_t turns_of_tile =
      kTurnsOfLargeTile * CeilDiv(own.count + job.value_format.size, kStrip);
  const int64_t fetching =
      Least(tiles.count(),
            CeilDiv(2 * next.count * bytes, turns_of_tile * kCacheLine) + 1);
  Lookahead ahead =
      Paced(upcoming, 2 * next.count, bytes, fetching * turns_of_tile);
  const uint32_t step = ahead.step;
  ahead.step = 0;

  const Panel<float> keys =
      PackKeys(job.key_format, own.keys, own.count, job.workspace, ahead);
  const Panel<float> values =
      PackValues(job.value_format, own.values, own.count, job.workspace);
  for (int64_t t = 0; t < tiles.count(); ++t) {
    if (t + fetching == tiles.count()) ahead.step = step;
    RowGroup group;
    Gather(job, tiles[t], group);
    if (group.keys == 0) continue;
    // The rows of a block do not all fit in L2, so each product fetches what
    // the next needs of them.
    ahead.stream = reinterpret_cast<uintptr_t>(group.partials[0]);
    Score<kTileRows>(job, keys,
                     ScoreProduct(job, group.rows, {0, group.keys}, ahead));
    Weigh(job, group);
    ahead.stream = reinterpret_cast<uintptr_t>(group.queries[group.rows - 1]) +
                   job.queries.member_stride;
    Multiply(values, ValueProduct(job, group, {0, group.keys}, ahead));
  }
}

inline void AttendBucket(const BucketJob& job) {
  const int64_t rows = job.tokens * job.members;
  if (rows > kFewRows) return AttendWithManyRows(job, rows);
  AttendWithFewRows(job, static_cast<int>(rows));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_BUCKET_INL_H_
