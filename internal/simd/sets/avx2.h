// AVX2, with FMA, F16C and BMI.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AVX2_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AVX2_H_

#include "narrowmm/base/isa_enum.h"

#define NARROWMM_HIGHWAY_TARGET HWY_AVX2
#include "narrowmm/internal/simd/highway-inl.h"

#include "narrowmm/internal/simd/no_dot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAvx2;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AVX2_H_
