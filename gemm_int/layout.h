// The packed form of int8 and int16 weights. A panel holds an IntPanelHeader
// and then lines of kPanelCols 32-bit words, one for each channel. A word holds
// four consecutive int8 codes, or two int16. Zeros pad K to whole runs, and the
// last panel.

#ifndef NARROWMM_GEMM_INT_LAYOUT_H_
#define NARROWMM_GEMM_INT_LAYOUT_H_

#include <cstdint>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// Beyond this, an int16 sum could overflow 64 bits.
constexpr int64_t kMaxIntCols = int64_t{1} << 31;

// Kernels take this many lines at a time.
constexpr int kRunLines = 4;
template <typename Int>
constexpr int kIntRun = kRunLines * 4 / sizeof(Int);

struct alignas(kCacheLine) IntPanelHeader {
  float scales[kPanelCols];
  // The two halves of the sum of each channel's codes, for removing a zero
  // point.
  int32_t low_sums[kPanelCols];
  int32_t high_sums[kPanelCols];
  // The largest sum of squared codes among the channels.
  int64_t squared_norm;
  // Zeros, but in int8 weights of kZeroPointVersion.
  int8_t zero_points[kPanelCols];
};
static_assert(sizeof(IntPanelHeader) == 448);

// Only weights that have a zero point take this version of the format, whose
// first detail is then 1.
constexpr uint32_t kZeroPointVersion = 2;

template <typename Int>
static constexpr int64_t IntPanelBytes(int64_t cols) {
  return int64_t{sizeof(IntPanelHeader)} +
         CeilDiv(cols, kIntRun<Int>) * kRunLines * kLineBytes;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_INT_LAYOUT_H_
