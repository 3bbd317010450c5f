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

#include "narrowmm/internal/simd/sdot-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr Isa kThisSet = Isa::kNeonDotprod;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_SETS_NEON_DOTPROD_H_
