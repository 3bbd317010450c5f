// NEON with the dot product and the matrix product of signed bytes.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_NEON_I8MM_H_
#define NARROWMM_INTERNAL_SIMD_SETS_NEON_I8MM_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_HIGHWAY_TARGET HWY_NEON_WITHOUT_AES
// As in neon_dotprod.h.
#if defined(__clang__)
#define NARROWMM_FEATURES "dotprod,i8mm"
#else
#define NARROWMM_FEATURES "+dotprod+i8mm"
#endif
#include "narrowmm/internal/simd/highway-inl.h"

#include "narrowmm/internal/simd/sdot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kNeonI8mm;

// a and b each hold two rows of eight signed bytes. Adds to lane 2 * i + j the
// products of row i of a with row j of b.
NARROWMM_INLINE I32 AddMatrixProducts(I32 sum, I32 a, I32 b) {
  asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
  return sum;
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_NEON_I8MM_H_
