// The packed form of blockwise weights. A panel holds, superblock after
// superblock:
//
//   a header: rows of kPanelCols parameters, one for each channel
//   lines of kPanelCols 32-bit words, one word for each channel
//
// Codes are unsigned. Codes that stand for nothing pad the last superblock to a
// whole run, and the last panel to kPanelCols channels. codecs/ has what each
// header and word holds.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_LAYOUT_H_
#define NARROWMM_INTERNAL_BLOCKWISE_LAYOUT_H_

#include <cstdint>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"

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
  // kCentred in an expanded chunk, whose shifts are exactly -kSumBias * s.
  kFused,
};

struct BlockLayout {
  int64_t superblock;  // The k under one header: one block or several.
  int64_t block;  // The k under one scale: a power of two from kShortRun up.
  BlockForm form;
  int code_bits;
  int centre;
  int header_bytes;  // For each channel.
  // A plain header is a row of scales and, if the form has them, one of shifts.
  // Each is fp16 or f32, and zero points may be int8. Both sizes are 0 for any
  // other header.
  int scale_bytes = 0;
  int shift_bytes = 0;
  // Whether a short run's quads each have two codes of its first half, and then
  // two of its second. Activations are packed to match.
  bool is_interleaved = false;
};

// The k of a run's code, both counted from the start of the run.
constexpr int64_t ColumnOfCode(const BlockLayout& layout, int64_t code) {
  if (!layout.is_interleaved) return code;
  return code / kShortRun * kShortRun + code / 2 % 2 * 8 + code / 4 % 4 * 2 +
         code % 2;
}

// The superblock of a staged layout, whose codes take no whole number of bits.
constexpr int kStagedCols = 256;

// All of it counts as the header.
constexpr BlockLayout StagedLayout(int64_t block, int lines, int centre,
                                   bool is_interleaved) {
  return {kStagedCols,
          block,
          BlockForm::kCentred,
          /*code_bits=*/0,
          centre,
          /*header_bytes=*/2 + 4 * lines,
          /*scale_bytes=*/0,
          /*shift_bytes=*/0,
          is_interleaved};
}

constexpr bool IsStaged(const BlockLayout& layout) {
  return layout.code_bits == 0;
}

// `code_bits` is 4 or 8.
constexpr BlockLayout PlainLayout(int code_bits, BlockForm form, int64_t block,
                                  int scale_bytes, int shift_bytes) {
  const int centre = code_bits == 8 ? 128 : form == BlockForm::kCentred ? 8 : 0;
  return {block,       block,      form,
          code_bits,   centre,     scale_bytes + shift_bytes,
          scale_bytes, shift_bytes};
}

constexpr bool IsPlain(const BlockLayout& layout) {
  return layout.scale_bytes != 0;
}

constexpr int64_t HeaderBytes(const BlockLayout& layout) {
  return kPanelCols * layout.header_bytes;
}

// What the lines of `cols` codes take.
constexpr int64_t CodeBytes(const BlockLayout& layout, int64_t cols) {
  return cols * layout.code_bits * (kPanelCols / 8);
}

constexpr int64_t SuperblockBytes(const BlockLayout& layout) {
  return HeaderBytes(layout) + CodeBytes(layout, layout.superblock);
}

constexpr int64_t PanelBytes(const BlockLayout& layout, int64_t cols) {
  return CeilDiv(cols, layout.superblock) * HeaderBytes(layout) +
         CodeBytes(layout, RoundUp(cols, Least(layout.superblock, kLongRun)));
}

// Where in a panel, in bytes, the run that starts at some k lies.
struct RunPlace {
  int64_t header;
  int64_t lines;
  int64_t block;  // Among those of its superblock.
};

constexpr RunPlace PlaceOf(const BlockLayout& layout, int64_t k) {
  const int64_t header =
      (k >> __builtin_ctzll(layout.superblock)) * SuperblockBytes(layout);
  const int64_t within = k & (layout.superblock - 1);
  return {header, header + HeaderBytes(layout) + CodeBytes(layout, within),
          within >> __builtin_ctzll(layout.block)};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_LAYOUT_H_
