// What every CPU has: SSE2 or NEON.

#ifndef NARROWMM_INTERNAL_SIMD_SETS_BASELINE_H_
#define NARROWMM_INTERNAL_SIMD_SETS_BASELINE_H_

#include "narrowmm/base/isa_enum.h"

#if defined(__x86_64__)
#define NARROWMM_HIGHWAY_TARGET HWY_SSE2
#else
#define NARROWMM_HIGHWAY_TARGET HWY_NEON_WITHOUT_AES
#endif
#include "narrowmm/internal/simd/highway-inl.h"

#include "narrowmm/internal/simd/no_dot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kBaseline;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_BASELINE_H_
