// What happens to scores before the softmax: the soft cap, and the mask.

#ifndef NARROWMM_ATTENTION_SCORES_INL_H_
#define NARROWMM_ATTENTION_SCORES_INL_H_

#include <cfloat>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// Calls body(elements) with a pointer of that type, which is not quantized.
template <typename Body>
NARROWMM_INLINE void WithElements(KvType type, const std::byte* elements,
                                  Body body) {
  if (type == KvType::kF16) {
    body(reinterpret_cast<const Float16*>(elements));
  } else if (type == KvType::kBf16) {
    body(reinterpret_cast<const BFloat16*>(elements));
  } else {
    body(reinterpret_cast<const float*>(elements));
  }
}

NARROWMM_INLINE F32 IfHidden(F32 bias, F32 yes, F32 no) {
  return IfLess(bias, Splat(-FLT_MAX), yes, no);
}

// Writes whole vectors.
template <typename T>
NARROWMM_INLINE void ScaleBiases(const T* from, int64_t size, float slope,
                                 float* to) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 bias = Load(from + i, count);
    Store(to + i, IfHidden(bias, bias, bias * Splat(slope)));
  });
}

// scores += factor * biases. A hidden key gets -Inf, even if its score is NaN.
NARROWMM_INLINE void AddBiases(const float* biases, float factor, int64_t size,
                               float* scores) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 bias = Load(biases + i, count);
    const F32 sum = Fma(bias, Splat(factor), Load(scores + i, count));
    Store(scores + i, IfHidden(bias, bias, sum), count);
  });
}

NARROWMM_INLINE void CapScores(float cap, int64_t size, float* scores) {
  const F32 inverse = Splat(1 / cap);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(scores + i, Splat(cap) * Tanh(Load(scores + i, count) * inverse),
          count);
  });
}

NARROWMM_INLINE bool AllFinite(const float* values, int64_t size) {
  return LargestMagnitude(values, size) <= FLT_MAX;
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_SCORES_INL_H_
