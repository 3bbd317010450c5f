// AVX2 with the 256-bit dot products of AVX-VNNI.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AVX_VNNI_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AVX_VNNI_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_HIGHWAY_TARGET HWY_AVX2
#include "narrowmm/internal/simd/highway-inl.h"

// AVX-512 has the same two instructions in another encoding, which lets a CPU
// without AVX-VNNI test and time these kernels.
#if defined(NARROWMM_EVEX_STANDS_IN)
#define NARROWMM_ENCODING "%{evex%} "
#else
#define NARROWMM_ENCODING "%{vex%} "
#endif

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAvxVnni;

[[maybe_unused]] constexpr bool kHasQuadProducts = true;
[[maybe_unused]] constexpr int kQuadBias = 128;

NARROWMM_INLINE I32 AddPairProducts(I32 sum, I32 a, I32 b) {
  asm(NARROWMM_ENCODING NARROWMM_X86("vpdpwssd")
      : "+x"(sum.raw)
      : "x"(a.raw), "x"(b.raw));
  return sum;
}

NARROWMM_INLINE I32 AddQuadProducts(I32 sum, I32 a, I32 b) {
  asm(NARROWMM_ENCODING NARROWMM_X86("vpdpbusd")
      : "+x"(sum.raw)
      : "x"(a.raw), "x"(b.raw));
  return sum;
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AVX_VNNI_H_
