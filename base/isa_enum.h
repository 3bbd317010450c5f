// The enumeration alone, so that a source of kernels need not parse Abseil.
// Include base/isa.h.

#ifndef NARROWMM_BASE_ISA_ENUM_H_
#define NARROWMM_BASE_ISA_ENUM_H_

#include "narrowmm/base/platform.h"

namespace narrowmm {

// Later releases may add values.
enum class Isa {
  kBaseline,                // Runs anywhere: SSE2 on x86-64, NEON on AArch64.
  kAvx2,                    // With FMA, F16C, BMI1 and BMI2.
  kAvx512,                  // F, BW, DQ and VL.
  kAvx512Vnni,              // The same with VNNI.
  kAmx,                     // The same with AMX-INT8, on Linux.
  kAvxVnni,                 // kAvx2 with AVX-VNNI, the 256-bit dot product.
  kNeonDotprod,             // NEON with the dot product.
  kAvx512Bf16,              // kAvx512Vnni with AMD's bf16 dot product.
  kNeonI8mm,                // kNeonDotprod with the matrix product of bytes.
  kNeonDot = kNeonDotprod,  // For short, as is "neon_dot" for its name.
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_ISA_ENUM_H_
