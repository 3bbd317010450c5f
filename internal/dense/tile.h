// What the dense driver hands to a kernel. docs/design.md has a picture of the
// terms, and the kernel's contract.

#ifndef NARROWMM_INTERNAL_DENSE_TILE_H_
#define NARROWMM_INTERNAL_DENSE_TILE_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/element_type.h"
#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

// Dense weights are packed in panels of this many output channels, on any CPU.
constexpr int64_t kPanelCols = 32;

// A line has one 32-bit word for each channel of a panel.
constexpr int kLineBytes = 4 * kPanelCols;

// Kernels take f32 activations this many at a time.
constexpr int kFloatRun = 4;

// Activations in f32, fp16 or bf16, for a kernel to pack.
struct FloatRows {
  const void* data;
  ElementType type;
  int64_t rows;
  int64_t cols;
  int64_t stride;
};

// Writes one micro-panel.
using PackFloatRows = void (*)(const FloatRows& x, std::byte* micro_panel);

// Weights as f32, for some k and then for each channel of a panel.
constexpr int kUnpackedCols = 128;
using UnpackedChunk = float[kUnpackedCols][kPanelCols];

// The micro-panels of a tile, none of which has more than `most` rows.
constexpr EvenSplit MicroPanelsOf(int64_t rows, int64_t most) {
  return {rows, CeilDiv(rows, most)};
}

struct Panels {
  const std::byte* data;
  int64_t stride;  // In bytes.
};

// The panel that holds channel `col`.
constexpr const std::byte* PanelOf(const Panels& panels, uint64_t col) {
  return panels.data + col / kPanelCols * panels.stride;
}

// How wide a micro-tile may be.
enum class Width : uint8_t {
  kNarrow,      // As few panels as keep the arithmetic busy.
  kAsFits,      // As many panels as leave its sums in registers.
  kFourPanels,  // For one row, even if some of its sums then spill.
};

// How a tile that has its panels to itself reads them.
struct Streams {
  Width width;
  int64_t lead_bytes;  // How far it prefetches ahead, in all of them together.
};

// Shares are fixed-point, because a division costs as much as a small tile's
// epilogue.
constexpr int kWholeShare = 1 << 16;

// One call of a dense kernel: a few rows of activations against some panels.
struct Tile {
  const std::byte* activations;  // As the family's pack step wrote them.
  int64_t first_row;
  int rows;
  Range cols;  // Output channels.
  // Several tiles may take turns with these columns. Each then fetches its
  // share of the weights that come next, so that the traffic is even.
  int turn;
  int share;  // Of kWholeShare.
  Streams streams;
};

// A result and its Epilogue, whose alpha has the weights' scale in it. For
// each product p, kernels compute
//
//   t = fma(alpha, p, bias ? bias[n] : 0)
//   if (beta != 0) t = fma(beta, y, t)
//   t = min > t ? min : t
//   y = max < t ? max : t
//
// The activation follows, and then any rounding to y's type.
struct Output {
  std::byte* y;
  int64_t element_bytes;
  int64_t stride;
  int64_t first_channel;  // That of y's first column and of the first bias.
  const float* bias;
  float alpha;
  float beta;
  float min;
  float max;
  ActivationKernel activate = nullptr;
  const RowConversions* conversions = nullptr;  // Unless y is f32.
  Rule rule = {};                               // If y is codes.
};

constexpr std::byte* PlaceIn(const Output& output, int64_t row,
                             int64_t channel) {
  return output.y + (row * output.stride + channel - output.first_channel) *
                        output.element_bytes;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_TILE_H_
