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

#ifndef NARROWMM_INTERNAL_BLOCKWISE_KERNEL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/isa_enum.h"
#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/dense/source_rows.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// S stays below 2^24 over this many 4-bit codes. Segments of other codes are no
// longer than kLongRun.
constexpr int64_t kLongestSegment = 512;

// The macro-kernel's integer sums start at the bits of this float. They then
// read as kSumBias + S, since no S reaches 2^22, and need no conversion.
constexpr float kSumBias = 0x1.8p23f;

// A tile of codes is packed in one or more micro-panels, one after another. A
// micro-panel holds, segment after segment, these for each row and then, run
// after run, the codes of each row. Where there are offsets, its first row is a
// row of ones.
struct Terms {
  float scale;
  int32_t start;  // What the integer sum starts at, so that it ends at S.
  float sum;      // T.
  float offset;
};

// The size of a packed row, whose `padded` codes take `digits` bytes each.
constexpr int64_t PackedRowBytes(int64_t padded, int digits, int64_t segment) {
  return padded * digits + CeilDiv(padded, segment) * int64_t{sizeof(Terms)};
}

struct BlockArgs;

// Writes a chunk of a panel as f32 parameters and a byte for each code.
using ExpandFunction = void (*)(const BlockArgs& args, const std::byte* panel,
                                Range chunk, std::byte* to);

struct BlockArgs {
  Panels weights;
  BlockLayout layout;
  int64_t cols;
  int64_t segment;  // A power of two from kShortRun up.
  bool has_offsets;
  Output output;
  ExpandFunction expand = nullptr;  // The codec's.
};

// One row of quantized activations.
struct CodeRow {
  const int8_t* codes;
  const float* scales;
  const float* offsets;  // May be null.
  int64_t block;
};

// One way to multiply by quantized activations.
struct CodeKernels {
  int mr;            // The most, with the row of ones.
  int micro_panels;  // The most in a tile.
  int digits;        // The bytes of a packed code.
  // Writes `from` as row `row` of a packed micro-panel that has `rows`.
  void (*pack_row)(const BlockArgs& args, const CodeRow& from, int row,
                   int rows, std::byte* micro_panel);
  // `tile.rows` counts no row of ones.
  void (*multiply)(const BlockArgs& args, const Tile& tile);
  bool on_amx = false;
};

// The most rows of f32 activations that a kernel takes at once.
constexpr int kFloatTileRows = 48;

// `chunk` starts at a multiple of kUnpackedCols. What follows it in `to` is
// unspecified.
using UnpackFunction = void (*)(const BlockLayout& layout,
                                const std::byte* panel, Range chunk,
                                UnpackedChunk& to);

// The kernels for one way of storing blocks.
struct CodecKernels {
  int largest_code;
  // The microkernels that read the panels as they are stored, or null where the
  // macro-kernel is the faster for that many rows.
  const CodeKernels* (*choose_direct)(int64_t rows, int64_t segment,
                                      bool has_offsets);
  ExpandFunction expand;
  // For a tile of one row of f32. It is null or returns false if it has no
  // kernel for these weights.
  bool (*multiply_float_row)(const BlockArgs& args, const Tile& tile);
  UnpackFunction unpack;
};

// What all codecs share: the products with weights that have been expanded or
// unpacked.
struct SharedBlockKernels {
  Isa isa;
  const CodeKernels& (*choose_macro_kernel)(int largest_code, int64_t segment);
  int float_mr;
  PackFloatRows pack_floats;
  void (*multiply_floats)(const BlockArgs& args, const Tile& tile,
                          UnpackFunction unpack);
};

// For any codec, in segments of kLongRun and with no offsets.
struct AmxBlockKernels {
  CodeKernels codes;
};

// How a GGUF file stores the superblock of one channel.
struct GgufFormat {
  uint32_t id;
  int bytes;
  int codes_at;
  // Its fp16 parameters, which lie side by side.
  int halves_at;
  int halves;
  // Or else the one fp16 is the top nibbles of four pairs of bytes there.
  bool half_is_scattered = false;
};

inline Float16 HalfOf(const GgufFormat& format, const std::byte* block,
                      int64_t half) {
  const std::byte* const at = block + format.halves_at;
  if (!format.half_is_scattered) return LoadUnaligned<Float16>(at + 2 * half);
  const uint64_t top = LoadUnaligned<uint64_t>(at) >> 12 & 0x000F000F000F000F;
  return {static_cast<uint16_t>(top | top >> 12 | top >> 24 | top >> 36)};
}

// The scales that a block can have, within its superblock: the first fp16
// parameter, if there is one, times what a byte from `least` to `most` stands
// for. Shifts go likewise with the second.
struct ScaleSteps {
  enum Meaning : uint8_t { kInteger, kE8M0, kE4M3 };

  int least = 1;
  int most = 1;
  Meaning meaning = kInteger;
};

// What a source in codecs/ exports, for one instruction set.
struct Codec {
  GgufFormat source;
  BlockLayout layout;
  ScaleSteps steps;
  // The 16 values that a code chooses among, or null if it is its own value.
  const int* table;
  // Writes PanelBytes.
  void (*pack)(const SourceRows& source, std::byte* panel);
  CodecKernels kernels;
};

using CodecFinder = const Codec& (*)(Isa isa);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_KERNEL_H_
