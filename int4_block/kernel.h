// The int4 kernels. internal/blockwise/ has the packed layout and the
// arithmetic of the product.

#ifndef NARROWMM_INT4_BLOCK_KERNEL_H_
#define NARROWMM_INT4_BLOCK_KERNEL_H_

#include "narrowmm/internal/blockwise/fit/block.h"
#include "narrowmm/internal/blockwise/kernel.h"

namespace narrowmm::internal {

struct Int4FitKernels {
  FitBlock fit;
};

struct AmxInt4Kernels {
  CodeKernels codes;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INT4_BLOCK_KERNEL_H_
