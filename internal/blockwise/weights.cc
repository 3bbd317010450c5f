#include "narrowmm/internal/blockwise/weights.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/dense/importer.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/unpack.h"
#include "narrowmm/internal/runtime/kernel_sets.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

namespace {

// Compact layouts are those of version 2, and their header names the GGUF type.
constexpr uint32_t kCompactVersion = 2;
// That of the plain layouts that only checkpoints need.
constexpr uint32_t kCheckpointVersion = 4;
// In the detail that has the form.
constexpr int64_t kHasOrder = 256;

// Whether version 1 has it.
bool IsFirstLayout(const BlockLayout& layout, bool has_order) {
  return !has_order && layout.shift_bytes != 1 &&
         (layout.code_bits == 4 ||
          (layout.block <= kLongRun && layout.form != BlockForm::kZeroPoint));
}

PackedType TypeOf(int code_bits) {
  return code_bits == 4 ? PackedType::kInt4 : PackedType::kBlockInt8;
}

PackedShape PlainShape(int64_t rows, int64_t cols, const BlockLayout& layout,
                       bool has_order = false) {
  return {rows,
          cols,
          {layout.block,
           static_cast<int>(layout.form) + (has_order ? kHasOrder : 0),
           layout.scale_bytes | layout.shift_bytes << 8}};
}

bool HasOrder(const PackedBytes& packed) {
  return (packed.shape().details[1] & kHasOrder) != 0;
}

absl::StatusOr<BlockLayout> ReadPlainLayout(const PackedBytes& packed,
                                            int code_bits) {
  const auto [block, form_and_order, widths] = packed.shape().details;
  const int64_t form = form_and_order & ~kHasOrder;
  const int64_t scale_bytes = widths & 255;
  const int64_t shift_bytes = widths >> 8;
  const auto is = [&](BlockForm known) {
    return form == static_cast<int64_t>(known);
  };
  const bool shifts_fit =
      shift_bytes == 2 || shift_bytes == 4
          ? is(BlockForm::kOffset) || is(BlockForm::kZeroPoint)
      : shift_bytes == 1 ? is(BlockForm::kZeroPoint)
                         : shift_bytes == 0 && is(BlockForm::kCentred);
  if (CheckPlainBlock(4, block).ok() && shifts_fit &&
      (scale_bytes == 2 || scale_bytes == 4)) {
    const BlockLayout layout = PlainLayout(
        code_bits, static_cast<BlockForm>(form), block,
        static_cast<int>(scale_bytes), static_cast<int>(shift_bytes));
    if (IsFirstLayout(layout, HasOrder(packed)) ==
        (packed.kind().version == 1)) {
      return layout;
    }
  }
  return Damaged("block format");
}

absl::StatusOr<CodecFinder> ReadCompactCodec(
    const PackedShape& shape, absl::Span<const CodecFinder> codecs) {
  for (const CodecFinder find : codecs) {
    const Codec& codec = find(Isa::kBaseline);
    if (codec.source.id != shape.details[0]) continue;
    if (shape.cols % codec.layout.superblock != 0 ||
        (shape.details[1] | shape.details[2]) != 0) {
      return Damaged("block format");
    }
    return find;
  }
  return Invalid("the packed weights have the block type ", shape.details[0],
                 ", which is damaged or from a later release");
}

PackedKind KindOf(const Codec& codec, PackedType type) {
  return {type, IsPlain(codec.layout) ? 1 : kCompactVersion};
}

PackedShape ShapeOf(const Codec& codec, int64_t rows, int64_t cols) {
  return IsPlain(codec.layout) ? PlainShape(rows, cols, codec.layout)
                               : PackedShape{rows, cols, {codec.source.id}};
}

constexpr uint16_t kInfinity = 0x7C00;

bool IsNan(Float16 half) { return (half.bits & 0x7FFF) > kInfinity; }

// Exporters write such a block for a row that is never used: 0 / 0 gave its
// scale. It stands for zeros.
bool IsNanOverZeros(const GgufFormat& format, const std::byte* block) {
  for (int at = 0; at < format.bytes; at += 2) {
    auto pair = LoadUnaligned<Float16>(block + at);
    if (format.half_is_scattered && at >= format.halves_at) {
      if ((pair.bits & 0xFFF) != 0) return false;
      pair = HalfOf(format, block, 0);
    }
    const bool is_parameter =
        at >= format.halves_at &&
        (format.half_is_scattered || at < format.halves_at + 2 * format.halves);
    if (pair.bits != 0 && !(is_parameter && IsNan(pair))) return false;
  }
  return true;
}

absl::Status CheckHalves(const Codec& codec, const SourceRows& source) {
  const GgufFormat format = codec.source;
  const int64_t blocks = source.cols / codec.layout.superblock;
  for (int64_t r = 0; r < source.rows; ++r) {
    for (int64_t h = 0; h < format.halves; ++h) {
      const std::byte* block = source.data + r * source.row_bytes;
      for (int64_t b = 0; b < blocks; ++b, block += format.bytes) {
        const Float16 half = HalfOf(format, block, h);
        if ((half.bits & kInfinity) != kInfinity ||
            IsNanOverZeros(format, block)) {
          continue;
        }
        return Invalid("the ", h == 0 ? "scale" : "offset", " of row ",
                       source.first_row + r, ", block ", b, " is ",
                       ToFloat(half));
      }
    }
  }
  return absl::OkStatus();
}

// Packs rows that CheckHalves has passed, with 0 for each NaN.
void PackChecked(const Codec& codec, const SourceRows& source,
                 std::byte* panel) {
  codec.pack(source, panel);
  const int64_t count = codec.source.halves * kPanelCols;
  for (int64_t k = 0; k < source.cols; k += codec.layout.superblock) {
    auto* const halves = reinterpret_cast<Float16*>(panel);
    for (int64_t i = 0; i < count; ++i) {
      halves[i].bits = IsNan(halves[i]) ? 0 : halves[i].bits;
    }
    panel += SuperblockBytes(codec.layout);
  }
}

}  // namespace

absl::Status CheckPlainBlock(int code_bits, int64_t block) {
  const int64_t longest = code_bits == 4 ? 512 : 32;
  if (block >= kShortRun && (block & (block - 1)) == 0 &&
      (block <= longest || (code_bits == 4 && block == kWholeRow))) {
    return absl::OkStatus();
  }
  return Invalid("int", code_bits, " weights cannot have a block of ", block,
                 ": it must be ",
                 code_bits == 4 ? "16, 32, 64, 128, 256, 512 or the whole row"
                                : "16 or 32");
}

absl::StatusOr<BlockWeights> BlockWeights::Allocate(int64_t rows, int64_t cols,
                                                    BlockFormat format,
                                                    int scale_bytes,
                                                    int shift_bytes) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes("weights", rows, cols));
  NARROWMM_RETURN_IF_ERROR(CheckPlainBlock(
      format.is_checkpoint ? 4 : format.code_bits, format.block));
  BlockWeights weights;
  weights.layout =
      PlainLayout(format.code_bits, format.form, format.block, scale_bytes,
                  format.form == BlockForm::kCentred ? 0
                  : format.is_checkpoint             ? 1
                                                     : shift_bytes);
  const bool has_order = !format.order.empty();
  const PackedKind kind = {
      TypeOf(format.code_bits),
      IsFirstLayout(weights.layout, has_order) ? 1 : kCheckpointVersion,
      {format.scale}};
  NARROWMM_ASSIGN_OR_RETURN(
      weights.panels,
      PackedPanels::Allocate(
          kind, PlainShape(rows, cols, weights.layout, has_order),
          PanelBytes(weights.layout, cols),
          {reinterpret_cast<const char*>(format.order.data()),
           format.order.size() * sizeof(uint32_t)}));
  return weights;
}

absl::StatusOr<BlockWeights> BlockWeights::AllocateFor(CodecFinder codec,
                                                       PackedType type,
                                                       int64_t rows,
                                                       int64_t cols,
                                                       float scale) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes("weights", rows, cols));
  const Codec& found = codec(Isa::kBaseline);
  PackedKind kind = KindOf(found, type);
  kind.modifiers.scale = scale;
  NARROWMM_ASSIGN_OR_RETURN(
      PackedPanels panels,
      PackedPanels::Allocate(kind, ShapeOf(found, rows, cols),
                             PanelBytes(found.layout, cols)));
  return BlockWeights{std::move(panels), found.layout,
                      IsPlain(found.layout) ? nullptr : codec};
}

absl::StatusOr<BlockWeights> BlockWeights::View(
    absl::string_view bytes, int code_bits,
    absl::Span<const CodecFinder> codecs) {
  NARROWMM_ASSIGN_OR_RETURN(PackedBytes packed,
                            PackedBytes::View(bytes, TypeOf(code_bits)));
  const PackedShape shape = packed.shape();
  BlockWeights weights;
  if (packed.kind().version == kCompactVersion) {
    NARROWMM_ASSIGN_OR_RETURN(weights.compact, ReadCompactCodec(shape, codecs));
    weights.layout = weights.compact(Isa::kBaseline).layout;
  } else {
    NARROWMM_ASSIGN_OR_RETURN(weights.layout,
                              ReadPlainLayout(packed, code_bits));
  }
  const int64_t ordered = HasOrder(packed) ? shape.cols : 0;
  NARROWMM_ASSIGN_OR_RETURN(
      weights.panels,
      PackedPanels::Adopt(std::move(packed),
                          PanelBytes(weights.layout, shape.cols),
                          ordered * int64_t{sizeof(uint32_t)}));
  const uint32_t* const order = weights.order();
  if (std::any_of(order, order + ordered,
                  [&](uint32_t col) { return col >= shape.cols; })) {
    return Damaged("order of columns");
  }
  return weights;
}

PanelImporter BlockWeights::Importer(const Codec& codec, PackedType type,
                                     int64_t rows, int64_t cols) {
  return {
      KindOf(codec, type), ShapeOf(codec, rows, cols),
      PanelBytes(codec.layout, cols),
      [&codec](const SourceRows& source) { return CheckHalves(codec, source); },
      [&codec](const SourceRows& source, std::byte* panel) {
        PackChecked(codec, source, panel);
      }};
}

absl::Status BlockWeights::Unpack(CodecFinder plain, MatrixView<float> out,
                                  int64_t first_row) const {
  const auto unpack = Kernels(plain, BestVectorIsa()).unpack;
  return UnpackByChunks(
      panels, out, first_row,
      [&](const std::byte* panel, Range chunk, UnpackedChunk& to) {
        unpack(layout, panel, chunk, to);
      },
      order());
}

absl::StatusOr<BlockWeights> BlockWeights::Select(
    absl::Span<const int64_t> channels) const {
  PanelPattern pattern = {
      PanelBytes(layout, panels.cols()),
      {{layout.scale_bytes, layout.scale_bytes * kPanelCols},
       {layout.shift_bytes, layout.shift_bytes * kPanelCols},
       {4, CodeBytes(layout, layout.superblock)}}};
  if (!IsPlain(layout)) {
    const int64_t halves = compact(Isa::kBaseline).source.halves;
    pattern.rows[0] = {2, 2 * halves * kPanelCols};
    pattern.rows[1] = {IsStaged(layout) ? 4 : 1,
                       HeaderBytes(layout) - pattern.rows[0].bytes};
  }
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels selected,
                            SelectChannels(panels, pattern, channels));
  return BlockWeights{std::move(selected), layout, compact};
}

}  // namespace narrowmm::internal
