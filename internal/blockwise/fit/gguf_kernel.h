// The kernel that quantizes weights to any GGUF type that has a codec.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_KERNEL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_KERNEL_H_

#include <cstddef>

#include "narrowmm/internal/blockwise/kernel.h"

namespace narrowmm::internal {

constexpr int kLongestSuperblock = 256;
constexpr int kTableSize = 16;

// What a codec's codes stand for, before the scale.
struct Levels {
  float least;
  float most;
  // If the codec has a table: its values in ascending order, and their codes.
  float values[kTableSize];
  float codes[kTableSize];
};

struct GgufFitKernels {
  // Writes one superblock of a panel. `weights` has a row of kPanelCols for
  // each k, and `importance` a value above 0.
  void (*fit)(const Codec& codec, const Levels& levels, const float* weights,
              const float* importance, std::byte* to);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_KERNEL_H_
