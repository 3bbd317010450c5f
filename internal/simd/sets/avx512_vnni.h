// AVX-512 with the dot products of VNNI.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AVX512_VNNI_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AVX512_VNNI_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_MORE_FEATURES ",avx512vnni"
#include "narrowmm/internal/simd/avx512-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAvx512Vnni;

[[maybe_unused]] constexpr bool kHasQuadProducts = true;
[[maybe_unused]] constexpr int kQuadBias = 128;

NARROWMM_INLINE I32 AddPairProducts(I32 sum, I32 a, I32 b) {
  asm(NARROWMM_X86("vpdpwssd") : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

NARROWMM_INLINE I32 AddQuadProducts(I32 sum, I32 a, I32 b) {
  return Ints(_mm512_dpbusd_epi32(Raw(sum), Raw(a), Raw(b)));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AVX512_VNNI_H_
