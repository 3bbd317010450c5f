// The int4 kernels. internal/blockwise/ has the packed layout and the
// arithmetic of the product.

#ifndef NARROWMM_INT4_BLOCK_KERNEL_H_
#define NARROWMM_INT4_BLOCK_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/kernel.h"

namespace narrowmm::internal {

struct Int4Kernels {
  BlockKernels blocks;

  // Writes one block of a panel from `size` rows of kPanelCols weights.
  void (*quantize_block)(const float* weights, int64_t size,
                         const BlockLayout& layout, std::byte* block);
};

struct AmxInt4Kernels {
  CodeKernels codes;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INT4_BLOCK_KERNEL_H_
