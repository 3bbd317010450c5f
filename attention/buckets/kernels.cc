// The kernels of kernel.h, compiled once for each instruction set.

#include <cfloat>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/bucket-inl.h"
#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/panels-inl.h"
#include "narrowmm/attention/scores-inl.h"
#include "narrowmm/internal/math/functions-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename T>
NARROWMM_INLINE void SummarizeToken(const MaskRows& mask, const T* row,
                                    int32_t token, int32_t tokens, int64_t keys,
                                    MaskSummary* summary) {
  const int64_t heads = mask.heads;
  const int64_t head_stride = mask.head_stride / int64_t{sizeof(T)};
  ForEachVector(keys, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    I32 seen = Splat(0);
    F32 bias = Splat(0.0f);
    for (int64_t head = 0; head < heads; ++head) {
      bias = Load(row + head * head_stride + i, count);
      seen = seen | BitsOf(IfHidden(bias, Splat(0.0f), FromBits(Splat(-1))));
    }
    const auto raise = [&](int32_t* most, int32_t value) NARROWMM_LAMBDA {
      Store(most + i, MaxOf(Load(most + i), seen & Splat(value)));
    };
    raise(summary->from_last, tokens - token);
    raise(summary->end, token + 1);
    Store(summary->seen_by + i, Load(summary->seen_by + i) - seen);
    Store(summary->bias_bits + i, Load(summary->bias_bits + i) |
                                      (heads > 1 ? seen : seen & BitsOf(bias)));
  });
}

inline void Summarize(const MaskRows& mask, const std::byte* from,
                      int64_t tokens, int64_t keys, MaskSummary* summary) {
  *summary = {};
  for (int32_t token = 0; token < tokens; ++token, from += mask.stride) {
    const auto ahead = reinterpret_cast<uintptr_t>(from) + 8 * mask.stride;
    for (int64_t i = 0; i < keys * AlignmentOf(mask.type); i += kCacheLine) {
      if (token + 8 < tokens) PrefetchToL2(ahead + i);
    }
    WithElements(mask.type, from, [&](const auto* row) NARROWMM_LAMBDA {
      SummarizeToken(mask, row, token, static_cast<int32_t>(tokens), keys,
                     summary);
    });
  }
}

template <typename T>
NARROWMM_INLINE void GatherBiases(const T* row, const int32_t* columns,
                                  int64_t count, float slope, float* biases) {
  T gathered[kMostBucketKeys];
  if (columns != nullptr) {
    for (int64_t i = 0; i < count; ++i) gathered[i] = row[columns[i]];
    row = gathered;
  }
  ScaleBiases(row, count, slope, biases);
}

inline void ReadBiases(KvType type, const std::byte* from,
                       const int32_t* columns, int64_t count, float slope,
                       float* biases) {
  WithElements(type, from, [&](const auto* row) NARROWMM_LAMBDA {
    GatherBiases(row, columns, count, slope, biases);
  });
}

inline void Start(const float* query, HeadFormat keys, float scale,
                  QueryHeader* started) {
  if (!IsQuantized(keys.type)) {
    ForEachVector(keys.size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      Store(ValuesAfter<float>(started) + i,
            Load(query + i, count) * Splat(scale));
    });
    return;
  }
  const float largest = LargestMagnitude(query, keys.size);
  const float multiplier = INT16_MAX / largest;
  // A query that is not finite, or is next to nothing, gets codes of zero. The
  // first then has a scale that turns each score into NaN.
  const bool has_codes = multiplier > 0 && multiplier <= FLT_MAX;
  started->scale = largest / INT16_MAX * scale;
  for (int64_t i = 0; i < keys.size; i += kLanes) {
    Store(
        ValuesAfter<int16_t>(started) + i,
        has_codes ? RoundToInt(Load(query + i) * Splat(multiplier)) : Splat(0));
  }
}

// The compiler vectorizes the loops in f64, here and in Finish.
inline void Join(const PartialHeader& partial, int64_t size,
                 TotalHeader* total) {
  const float rise = partial.level - total->level;
  const bool moves = rise > kMostLevelRise;
  float factor[kLanes];
  Store(factor, Exp2(Splat(moves ? -rise : rise)));
  const double kept = moves ? factor[0] : 1;
  const double added = moves ? 1 : factor[0];
  const float* const values = ValuesAfter<const float>(&partial);
  double* const sums = ValuesAfter<double>(total);
  for (int64_t i = 0; i < size; ++i) {
    sums[i] = sums[i] * kept + values[i] * added;
  }
  total->weight = total->weight * kept + partial.weight * added;
  if (moves) total->level = partial.level;
}

inline void Finish(const TotalHeader& total, int64_t size, float* out) {
  const double scale = total.weight == 0 ? 0 : 1 / total.weight;
  const double* const sums = ValuesAfter<const double>(&total);
  for (int64_t i = 0; i < size; ++i) {
    // A hidden key may have changed the sign of a zero.
    out[i] = static_cast<float>(sums[i] * scale + 0.0);
  }
}

constexpr BucketKernels kKernels = {
    Summarize, ReadBiases, TransposeValues, Start, AttendBucket, Join, Finish};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(BucketKernels);
