// The sizes that Intel's matrix unit, AMX, is used at.

#ifndef NARROWMM_INTERNAL_SIMD_AMX_H_
#define NARROWMM_INTERNAL_SIMD_AMX_H_

#include <cstdint>

namespace narrowmm::internal {

// The largest MR, and the codes in a run.
constexpr int kAmxRows = 32;
constexpr int kAmxRun = 64;

// The operand of ldtilecfg.
struct alignas(64) MatrixShapes {
  uint8_t palette[16];  // The first is 0 where the unit is not in use.
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_SIMD_AMX_H_
