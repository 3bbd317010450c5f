// The kernels of BlockInt8Weights. internal/blockwise/ has the packed layout
// and the arithmetic of the product.

#ifndef NARROWMM_GEMM_INT_BLOCK_KERNEL_H_
#define NARROWMM_GEMM_INT_BLOCK_KERNEL_H_

#include "narrowmm/internal/blockwise/kernel.h"

namespace narrowmm::internal {

struct BlockInt8Kernels {
  BlockKernels blocks;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_INT_BLOCK_KERNEL_H_
