#include "narrowmm/attention/buckets/bucket.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "narrowmm/internal/math/doubles.h"

namespace narrowmm::internal {
namespace {

using Runs = absl::Span<const IndexedKey* const>;

template <typename Body>
void ForEachCopy(Runs runs, const Body& body) {
  for (const IndexedKey* const run : runs) {
    for (const IndexedKey& key : absl::MakeSpan(run, run->copies)) body(key);
  }
}

// Before the slope.
float BiasOf(const Sequence& sequence, const IndexedKey& key, int64_t token,
             int64_t head) {
  if (token < key.first_token || token >= key.end_token) return kHidden;
  return key.is_plain ? 0 : sequence.Bias(token, head, key.column);
}

// The logarithm of the sum of exp(bias), which is exact in any order: the terms
// are whole numbers.
float BiasOfCopies(const Sequence& sequence, Runs runs, int64_t token,
                   int64_t head) {
  constexpr double kUnit = 0x1p-31;
  constexpr double kE = 2.718281828459045;
  const float slope = sequence.arguments().SlopeOf(head);
  const auto for_each_bias = [&](const auto& body) {
    ForEachCopy(runs, [&](const IndexedKey& key) {
      const float bias = BiasOf(sequence, key, token, head);
      if (bias != kHidden) body(bias * slope);
    });
  };
  float largest = kHidden;
  for_each_bias([&](float bias) {
    if (bias > largest || std::isnan(bias)) largest = bias;
  });
  if (!std::isfinite(largest)) return largest;
  int64_t units = 0;
  for_each_bias([&](float bias) {
    const double drop = double{largest} - bias;
    if (drop >= 24) return;
    units += std::llround((drop == 0 ? 1 : Power(kE, -drop)) / kUnit);
  });
  return static_cast<float>(largest + Log(static_cast<double>(units) * kUnit));
}

// From the first of the block's tokens that may see the key to the last. For a
// block that sees alike, it is exact.
Range ViewersOf(const Sequence& sequence, const RowBlock& block,
                const IndexedKey& key) {
  const Range tokens =
      Intersection(block.tokens, {key.first_token, key.end_token});
  if (key.is_plain || Size(tokens) <= 0 || !SeesAlike(sequence, block)) {
    return tokens;
  }
  const int64_t head =
      block.heads.begin * sequence.arguments().group + block.members.begin;
  return sequence.Bias(tokens.begin, head, key.column) != kHidden ? tokens
                                                                  : Range{0, 0};
}

}  // namespace

bool Bucket::Fill(const Sequence& sequence, const RowBlock& block,
                  const KeyCut& cut, MergedKeys& merged) {
  const KvRows key_rows = sequence.cache().keys;
  const KvRows value_rows = sequence.cache().values;
  const Range tokens = block.tokens;
  std::fill_n(reach, Size(tokens), 0);
  partly_seen_count = repeated_count = 0;
  needs_biases = false;
  int64_t end_rank = KeyIndex::kEnd;
  int32_t size = 0;
  int32_t first_run = 0;
  while (merged.IsBelow(end_rank) && size < kMostBucketKeys) {
    const int run_count = merged.Take(runs + first_run);
    const IndexedKey& key = *runs[first_run];
    Range viewers = tokens;
    if (run_count == 1 && key.copies == 1) {
      viewers = ViewersOf(sequence, block, key);
      if (Size(viewers) <= 0) continue;
      needs_biases |= !key.is_plain;
    } else {
      bool is_seen = false;
      ForEachCopy(
          Runs(runs + first_run, run_count), [&](const IndexedKey& copy) {
            is_seen = is_seen || Size(ViewersOf(sequence, block, copy)) > 0;
          });
      if (!is_seen) continue;
      needs_biases = true;
      repeated[repeated_count++] = {size, first_run, first_run + run_count};
      first_run += run_count;
    }
    if (size == 0) {
      end_rank = cut.BucketEnd(key.rank);
      span = cut.SpanOf(key.rank);
    }
    if (Size(viewers) < Size(tokens)) {
      partly_seen[partly_seen_count++] = {
          size, static_cast<int32_t>(viewers.begin - tokens.begin),
          static_cast<int32_t>(viewers.end - tokens.begin)};
    }
    keys[size] = sequence.Address(key_rows, key.row);
    values[size] =
        value_rows.transposed ? nullptr : sequence.Address(value_rows, key.row);
    columns[size] = key.column;
    reach[viewers.begin - tokens.begin] = ++size;
  }
  count = size;
  for (int64_t t = 1; t < Size(tokens); ++t) {
    reach[t] = std::max(reach[t], reach[t - 1]);
  }
  for (int64_t i = size; i < RoundUp(size, kWidestStrip); ++i) {
    keys[i] = keys[0];
    values[i] = values[0];
  }
  // Each row may be in a page of its own, and here the CPU walks many at once.
  for (int i = 0; i < size; ++i) {
    __builtin_prefetch(keys[i], 0, 2);
    __builtin_prefetch(values[i], 0, 2);
  }
  return !merged.IsBelow(end_rank) || SeesAlike(sequence, block);
}

RowTable<float> Bucket::WriteBiases(const Sequence& sequence,
                                    const RowBlock& block, int64_t head,
                                    float* to) const {
  const AttentionArguments& arguments = sequence.arguments();
  const MaskRows& mask = sequence.mask();
  const bool by_head = BiasesDifferByHead(sequence);
  const int64_t members = by_head ? Size(block.members) : 1;
  const int64_t first_head = head * arguments.group + block.members.begin;
  const bool are_adjacent =
      !sequence.is_by_content() && columns[count - 1] - columns[0] == count - 1;
  constexpr int64_t kRowBytes = kMostBucketKeys * sizeof(float);
  const RowTable<float> table = {reinterpret_cast<std::byte*>(to),
                                 members * kRowBytes, by_head ? kRowBytes : 0};
  alignas(kCacheLine) float unscaled[kMostBucketKeys] = {};
  for (int64_t token = block.tokens.begin; token < block.tokens.end; ++token) {
    for (int64_t own = first_head; own < first_head + members;
         ++own, to += kMostBucketKeys) {
      if (mask.data != nullptr && (own == first_head || mask.heads > 1)) {
        sequence.kernels().read_biases(
            mask.type,
            sequence.MaskAt(token, own, are_adjacent ? columns[0] : 0),
            are_adjacent ? nullptr : columns, count, 1, unscaled);
      }
      sequence.kernels().read_biases(
          KvType::kF32, reinterpret_cast<const std::byte*>(unscaled), nullptr,
          count, arguments.SlopeOf(own), to);
      if (arguments.options.lengths.size() > 1) {
        const int64_t end = sequence.visibility().KeysOf(token).end;
        for (int i = 0; i < count; ++i) {
          to[i] = columns[i] < end ? to[i] : kHidden;
        }
      }
      for (const Repeated& key : absl::MakeSpan(repeated, repeated_count)) {
        to[key.key] = BiasOfCopies(
            sequence, Runs(runs + key.first_run, key.end_run - key.first_run),
            token, own);
      }
    }
  }
  return table;
}

}  // namespace narrowmm::internal
