// AVX-512 beside the matrix unit. Only tiles for the unit are built for it.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_AMX_H_
#define NARROWMM_INTERNAL_SIMD_SETS_AMX_H_

#include "narrowmm/base/isa_enum.h"

#include "narrowmm/internal/simd/avx512-inl.h"

#include "narrowmm/internal/simd/no_dot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kAmx;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_AMX_H_
