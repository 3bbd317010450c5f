// The Highway targets that the portable kernels are compiled for, whatever the
// consumer's -march. Include it before any Highway header.

#ifndef NARROWMM_BASE_HIGHWAY_TARGETS_H_
#define NARROWMM_BASE_HIGHWAY_TARGETS_H_

#include "narrowmm/base/kernel.h"

#undef HWY_BASELINE_TARGETS
#undef HWY_DISABLED_TARGETS
#undef HWY_COMPILE_ONLY_STATIC

#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SSE2
#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_AVX2))
#define HWY_DISABLE_PCLMUL_AES
#elif NARROWMM_HAS_NEON_DOT
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#define HWY_DISABLED_TARGETS (~(HWY_NEON_WITHOUT_AES | HWY_NEON_BF16))
#elif defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#define HWY_DISABLED_TARGETS (~HWY_NEON_WITHOUT_AES)
#else
#error "narrowmm builds for x86-64 and AArch64."
#endif

// foreach_target.h includes the including source again for each target.
#define HWY_TARGET_INCLUDE __BASE_FILE__

#endif  // NARROWMM_BASE_HIGHWAY_TARGETS_H_
