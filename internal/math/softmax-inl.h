// The two passes that every softmax begins with.

#ifndef NARROWMM_INTERNAL_MATH_SOFTMAX_INL_H_
#define NARROWMM_INTERNAL_MATH_SOFTMAX_INL_H_

#include <cfloat>
#include <cstdint>

#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// It skips NaN, and is neither -0 nor -Inf: -Inf less it must be -Inf.
NARROWMM_INLINE float Largest(const float* values, int64_t size) {
  const F32 lowest = Splat(-FLT_MAX);
  F32 largest[4] = {lowest, lowest, lowest, lowest};
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    Unrolled<4>([&](int v) NARROWMM_LAMBDA {
      largest[v] = MaxOf(Load(values + i + v * kLanes), largest[v]);
    });
  }
  F32 all = MaxOf(MaxOf(largest[0], largest[1]), MaxOf(largest[2], largest[3]));
  ForEachVector(size - i, [&](int64_t j, int64_t count) NARROWMM_LAMBDA {
    all = MaxOf(KeepFirst(Load(values + i + j, count), count, lowest), all);
  });
  return MaxLane(all) + 0.0f;
}

// The sum of exp(value - largest). With kKeep, each term goes to `terms`.
template <bool kKeep>
NARROWMM_INLINE double SumOfExps(const float* values, int64_t size,
                                 float largest, float* terms) {
  return SumInFixedOrder(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 term = Exp(KeepFirst(Load(values + i, count) - Splat(largest),
                                   count, Splat(-FLT_MAX)));
    if (kKeep) Store(terms + i, term, count);
    return term;
  });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_MATH_SOFTMAX_INL_H_
