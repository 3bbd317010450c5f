// The loop of a kernel that takes each value by itself, a vector at a time.

#ifndef NARROWMM_INTERNAL_MATH_MAP_INL_H_
#define NARROWMM_INTERNAL_MATH_MAP_INL_H_

#include <cstdint>

#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// y = function(x, the same of the factors), or function(x) if kOperands is 1.
template <int kOperands, typename Function>
NARROWMM_INLINE void Map(const ActivationArgs args, Function function) {
  for (int64_t r = 0; r < args.rows; ++r) {
    const float* const x = args.x + r * args.x_stride;
    float* const y = args.y + r * args.y_stride;
    ForEachVector(args.cols, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      if constexpr (kOperands == 1) {
        Store(y + i, function(Load(x + i, count)), count);
      } else {
        const float* const factors = args.factors + r * args.factors_stride;
        Store(y + i, function(Load(x + i, count), Load(factors + i, count)),
              count);
      }
    });
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_MATH_MAP_INL_H_
