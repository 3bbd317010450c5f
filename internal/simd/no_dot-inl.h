// The dot products of a set that has no instruction for them. A set that has
// defines these four names itself.
//
// Included after the set's vector operations.

#ifndef NARROWMM_INTERNAL_SIMD_NO_DOT_INL_H_
#define NARROWMM_INTERNAL_SIMD_NO_DOT_INL_H_

#include "narrowmm/internal/simd/target.h"

NARROWMM_BEGIN_KERNELS

// Adds to each lane the products of its two int16 in a and b, and wraps.
NARROWMM_INLINE I32 AddPairProducts(I32 sum, I32 a, I32 b) {
  return MultiplyAndAddPairs(sum, a, b);
}

// AddQuadProducts does the same for four bytes, and exists only where
// kHasQuadProducts. Those of b are signed, and those of a lie between
// kQuadBias - 128 and kQuadBias + 127.
[[maybe_unused]] constexpr bool kHasQuadProducts = false;
[[maybe_unused]] constexpr int kQuadBias = 0;
template <typename Vector>
Vector AddQuadProducts(Vector sum, Vector a, Vector b);

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_NO_DOT_INL_H_
