// The packed forms of floating-point weights. Zeros pad K to whole runs, and
// the last panel.
//
// For each k in turn, an fp16 or f32 panel holds the weights of its kPanelCols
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

template <typename Stored>
constexpr bool kIsFp16 = std::is_same_v<Stored, Float16>;
template <typename Stored>
constexpr bool kIsBf16 = std::is_same_v<Stored, BFloat16>;

// What one k takes.
template <typename Stored>
constexpr int64_t kPanelRowBytes = kPanelCols * sizeof(Stored);

template <typename Stored>
constexpr int64_t FloatPanelBytes(int64_t cols) {
  return RoundUp(cols, kFloatRun) * kPanelRowBytes<Stored>;
}

// Where a weight lies in its panel, in elements.
template <typename Stored>
constexpr int64_t PanelIndex(int64_t channel, int64_t k) {
  if (!kIsBf16<Stored>) return k * kPanelCols + channel;
  return (k - k % 2) * kPanelCols + 2 * channel + k % 2;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_LAYOUT_H_
