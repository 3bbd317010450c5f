// AVX-512 without VNNI.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AVX512_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AVX512_H_

#include "narrowmm/base/isa_enum.h"

#include "narrowmm/internal/simd/avx512-inl.h"

#include "narrowmm/internal/simd/no_dot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAvx512;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AVX512_H_
