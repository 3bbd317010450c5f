// AVX-512 with the dot product of bf16. Only its own kernels are built for it.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AVX512_BF16_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AVX512_BF16_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_MORE_FEATURES ",avx512bf16"
#include "narrowmm/internal/simd/avx512-inl.h"

#include "narrowmm/internal/simd/no_dot-inl.h"

#define NARROWMM_HAS_BF16_PRODUCTS

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAvx512Bf16;

// Adds to each lane the product of its upper bf16 in a and b, and then that of
// the lower. Each step is an FMA that takes subnormal numbers for zero.
NARROWMM_INLINE F32 AddBf16Products(F32 sum, I32 a, I32 b) {
  asm(NARROWMM_X86("vdpbf16ps") : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// The upper half of each lane of a, and then of each lane of b.
NARROWMM_INLINE I32 UpperHalves(I32 a, I32 b) {
  const I32 lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Ints(_mm512_permutex2var_epi16(
      Raw(a), Raw(lanes * 0x00040004 + 0x00030001), Raw(b)));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AVX512_BF16_H_
