// The dot products of no_dot-inl.h, for Arm's sets that have sdot.
//
// Included after the set's vector operations.

#ifndef NARROWMM_INTERNAL_SIMD_SDOT_INL_H_
#define NARROWMM_INTERNAL_SIMD_SDOT_INL_H_

#include "narrowmm/internal/simd/target.h"

NARROWMM_BEGIN_KERNELS

[[maybe_unused]] constexpr bool kHasQuadProducts = true;
[[maybe_unused]] constexpr int kQuadBias = 0;

NARROWMM_INLINE I32 AddPairProducts(I32 sum, I32 a, I32 b) {
  return MultiplyAndAddPairs(sum, a, b);
}

NARROWMM_INLINE I32 AddQuadProducts(I32 sum, I32 a, I32 b) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
  return sum;
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SDOT_INL_H_
