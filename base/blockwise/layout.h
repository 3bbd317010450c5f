// The packed form of blockwise weights. A panel holds, block after block:
//
//   kPanelCols scales, as fp16 or f32
//   kPanelCols shifts (zero points or offsets), if the form has them
//   lines of kPanelCols 32-bit words, one word for each channel
//
// A word holds four consecutive 8-bit codes, or eight 4-bit codes: the first
// four in the low halves of its bytes. Codes are unsigned. Codes that stand for
// nothing pad the last block to a whole run, and the last panel to kPanelCols
// channels.

#ifndef NARROWMM_BASE_BLOCKWISE_LAYOUT_H_
#define NARROWMM_BASE_BLOCKWISE_LAYOUT_H_

#include <cstdint>

#include "narrowmm/base/kernel.h"

namespace narrowmm::internal {

// Kernels take this many k at a time, or half of it where a block is that
// short.
constexpr int kLongRun = 32;
constexpr int kShortRun = 16;

// What a code q stands for, given its block's scale s and shift.
enum class BlockForm : uint8_t {
  kCentred,    // s * (q - centre)
  kZeroPoint,  // s * (q - centre - shift)
  kOffset,     // s * (q - centre) + shift
};

struct BlockLayout {
  int64_t cols;
  int64_t block;  // A power of two from kShortRun up.
  BlockForm form;
  int code_bits;    // 4 or 8.
  int scale_bytes;  // 2 or 4.
  int shift_bytes;  // The same, or 0 for kCentred.
};

static constexpr int Centre(const BlockLayout& layout) {
  if (layout.code_bits == 8) return 128;
  return layout.form == BlockForm::kCentred ? 8 : 0;
}

static constexpr int64_t ParameterBytes(const BlockLayout& layout) {
  return kPanelCols * (layout.scale_bytes + layout.shift_bytes);
}

// What `cols` values of each channel take, their parameters included.
static constexpr int64_t PanelBytes(const BlockLayout& layout, int64_t cols) {
  const int64_t padded = RoundUp(cols, Least(layout.block, kLongRun));
  return CeilDiv(cols, layout.block) * ParameterBytes(layout) +
         padded * layout.code_bits / 8 * kPanelCols;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_BLOCKWISE_LAYOUT_H_
