// What a family's kernel for quantizing weights is given.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_BLOCK_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_BLOCK_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/layout.h"

namespace narrowmm::internal {

// One block of a panel, before it is quantized.
struct FloatBlock {
  const float* weights;  // `size` rows of kPanelCols.
  int64_t size;
  // For each channel: 1 if its parameters stay f32, 0 if they round to fp16.
  const float* is_wide;
  // Null, or what each row's squared error counts for: above 0, and at most 1.
  const float* importance;
};

// Writes the block's header and lines.
using FitBlock = void (*)(const FloatBlock& from, const BlockLayout& layout,
                          std::byte* to);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_BLOCK_H_
