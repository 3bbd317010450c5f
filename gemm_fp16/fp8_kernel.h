// The packed form and the kernels of 8-bit floats. A panel holds, block after
// block, a row of kPanelCols f32 scales and then rows in which each channel has
// two consecutive numbers. Zeros pad K to whole runs, and the last panel.
//
// The arithmetic is that of kernel.h, with w = scale * number, rounded.

#ifndef NARROWMM_GEMM_FP16_FP8_KERNEL_H_
#define NARROWMM_GEMM_FP16_FP8_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// Blocks are multiples of this, or kWholeRow.
constexpr int64_t kFp8BlockStep = 16;

constexpr int64_t Fp8PanelBytes(int64_t block, int64_t cols) {
  return CeilDiv(cols, block) * kLineBytes +
         RoundUp(cols, kFloatRun) * kPanelCols;
}

// Where the scales of the block that starts at `k` lie in a panel.
constexpr int64_t Fp8BlockAt(int64_t block, int64_t k) {
  return Fp8PanelBytes(block, k);
}

// Where a number lies among its block's, in bytes.
constexpr int64_t Fp8Index(int64_t channel, int64_t k) {
  return (k - k % 2) * kPanelCols + 2 * channel + k % 2;
}

// Enough to make the decoding a few percent of the work.
constexpr int kFp8TileRows = 96;

struct Fp8Args {
  Panels weights;
  int64_t cols;
  int64_t block;
  Output output;
};

struct Fp8Kernels {
  int mr;
  PackFloatRows pack;
  void (*multiply)(const Fp8Args& args, const Tile& tile);
  void (*unpack)(int64_t block, const std::byte* panel, Range chunk,
                 UnpackedChunk& to);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_FP8_KERNEL_H_
