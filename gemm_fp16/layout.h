// The packed forms of 16-bit weights. Zeros pad K to whole runs, and the last
// panel.
//
// For each k in turn, an fp16 panel holds the weights of its kPanelCols
// channels. A bf16 panel is lines of words, each with two consecutive weights
// of a channel, so that a shift or a mask widens them.

#ifndef NARROWMM_GEMM_FP16_LAYOUT_H_
#define NARROWMM_GEMM_FP16_LAYOUT_H_

#include <cstdint>
#include <type_traits>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// What one k takes.
constexpr int64_t kHalfRowBytes = kPanelCols * sizeof(Float16);

constexpr int64_t HalfPanelBytes(int64_t cols) {
  return RoundUp(cols, kFloatRun) * kHalfRowBytes;
}

// Where a weight lies in its panel, in elements.
template <typename Half>
constexpr int64_t HalfIndex(int64_t channel, int64_t k) {
  if (std::is_same_v<Half, Float16>) return k * kPanelCols + channel;
  return (k - k % 2) * kPanelCols + 2 * channel + k % 2;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_LAYOUT_H_
