// Blockwise weights times int8 or f32 activations.
//
// K is cut into segments that lie within one block of either operand. In each,
// with weight codes q, scale s and shift, and activation codes a, scale sa and
// offset oa, kernels take the exact integers
//
//   S = sum of (q - centre) * a        T = sum of a
//
// which f32 holds exactly too, and then, segment after segment from p = 0:
//
//   u = S * s                    kCentred
//   u = fma(-shift, T, S) * s    kZeroPoint
//   u = fma(S, s, shift * T)     kOffset
//   p = fma(u, sa, p)
//   p = fma(w, oa, p)            if there are offsets
//
// where w is u + 0 for a row whose codes are all 1. p goes to the epilogue.
//
// With f32 activations x, it is p = fma(x[k], w[k], p) for each k in turn,
// where w is what Unpack gives and zeros pad both to a whole kFloatRun.

#ifndef NARROWMM_BASE_BLOCKWISE_KERNEL_H_
#define NARROWMM_BASE_BLOCKWISE_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/blockwise/layout.h"
#include "narrowmm/base/kernel.h"

namespace narrowmm::internal {

// S stays below 2^24 over this many 4-bit codes, and over a block of 8-bit
// ones.
constexpr int64_t kLongestSegment = 512;

// A packed tile of activations holds, segment after segment, these for each row
// and then, run after run, the codes of each row. Where there are offsets, the
// tile's first row is the row of ones.
struct Terms {
  float scale;
  int32_t start;  // What the integer sum starts at, so that it ends at S.
  float sum;      // T.
  float offset;
};

struct BlockArgs {
  Panels weights;
  BlockLayout layout;
  int64_t segment;  // A power of two from kShortRun up.
  bool has_offsets;
  Output output;
};

// One row of quantized activations.
struct CodeRow {
  const int8_t* codes;
  const float* scales;
  const float* offsets;  // May be null.
  int64_t block;
};

// The most rows of f32 activations that a kernel takes at once.
constexpr int kTallTileRows = 48;

struct BlockKernels {
  int tile_rows;
  // Writes `from` as row `row` of a packed tile that has `rows`.
  void (*pack_row)(const BlockArgs& args, const CodeRow& from, int row,
                   int rows, std::byte* tile);
  // `tile.rows` counts the row of ones.
  void (*multiply)(const BlockArgs& args, const Tile& tile);

  void (*pack_floats)(const float* x, int64_t stride, int64_t rows,
                      int64_t cols, std::byte* tile);
  void (*multiply_floats)(const BlockArgs& args, const Tile& tile);

  // Null, or kernels on the matrix unit. They take codes alone, in segments of
  // kAmxRun or more.
  const BlockKernels* amx;
  bool on_amx;  // Whether these are such kernels.
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_BLOCKWISE_KERNEL_H_
