// The packed form of fp16 weights. For each k in turn, a panel holds the
// weights of its kPanelCols channels. Zeros pad K to whole runs, and the last
// panel.

#ifndef NARROWMM_GEMM_FP16_LAYOUT_H_
#define NARROWMM_GEMM_FP16_LAYOUT_H_

#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/kernel.h"

namespace narrowmm::internal {

constexpr int kFp16LineBytes = kPanelCols * sizeof(Float16);

static constexpr int64_t Fp16PanelBytes(int64_t cols) {
  return RoundUp(cols, kFloatRun) * kFp16LineBytes;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_LAYOUT_H_
