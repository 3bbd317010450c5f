// The sizes that Intel's matrix unit, AMX, is used at.

#ifndef NARROWMM_INTERNAL_SIMD_AMX_H_
#define NARROWMM_INTERNAL_SIMD_AMX_H_

namespace narrowmm::internal {

// The largest MR, and the codes in a run.
constexpr int kAmxRows = 32;
constexpr int kAmxRun = 64;

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_SIMD_AMX_H_
