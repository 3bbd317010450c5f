// NEON with the dot product of signed bytes.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_NEON_DOTPROD_H_
#define NARROWMM_INTERNAL_SIMD_SETS_NEON_DOTPROD_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_HIGHWAY_TARGET HWY_NEON_WITHOUT_AES
// This adds to the consumer's -mcpu. The intrinsic would need an "arch=", which
// replaces it.
#if defined(__clang__)
#define NARROWMM_FEATURES "dotprod"
#else
#define NARROWMM_FEATURES "+dotprod"
#endif
#include "narrowmm/internal/simd/highway-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kNeonDotprod;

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

#endif  // NARROWMM_INTERNAL_SIMD_SETS_NEON_DOTPROD_H_
