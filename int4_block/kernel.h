// The int4 kernels. base/blockwise/ has the packed layout and the arithmetic of
// the product.

#ifndef NARROWMM_INT4_BLOCK_KERNEL_H_
#define NARROWMM_INT4_BLOCK_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/blockwise/kernel.h"

namespace narrowmm::internal {

struct Int4Kernels {
  BlockKernels blocks;

  // Writes one block of a panel from `size` rows of kPanelCols weights.
  void (*quantize_block)(const float* weights, int64_t size,
                         const BlockLayout& layout, std::byte* block);

  static const Int4Kernels kBaseline, kAvx2, kAvx512, kAvx512Vnni, kAmx,
      kNeonDot;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INT4_BLOCK_KERNEL_H_
