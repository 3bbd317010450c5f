// The kernel that makes BlockInt8Weights. For each block:
//
//   offset = stored((min + max) / 2), or 0 in the symmetric form
//   scale  = stored(max |weight - offset| / 127)
//   code   = clamp(round((weight - offset) * (1 / scale)), -127, 127)

#ifndef NARROWMM_GEMM_INT_FIT_KERNEL_H_
#define NARROWMM_GEMM_INT_FIT_KERNEL_H_

#include "narrowmm/internal/blockwise/fit/block.h"

namespace narrowmm::internal {

struct BlockInt8FitKernels {
  FitBlock fit;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_INT_FIT_KERNEL_H_
