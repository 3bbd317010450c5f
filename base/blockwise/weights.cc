#include "narrowmm/base/blockwise/weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "narrowmm/base/dense.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/owned_matrix.h"
#include "narrowmm/base/source_weights.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/validate.h"

namespace narrowmm::internal {
namespace {

PackedType TypeOf(int code_bits) {
  return code_bits == 4 ? PackedType::kInt4 : PackedType::kBlockInt8;
}

absl::Status CheckBlock(int code_bits, int64_t block) {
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

const char* ShiftName(BlockForm form) {
  return form == BlockForm::kZeroPoint ? "zero point" : "offset";
}

// Stores the first `rows` of a column side by side. Returns whether all fit.
bool StoreParameters(MatrixView<const float> values, int64_t col, int64_t rows,
                     int bytes, std::byte* to) {
  bool exact = true;
  for (int64_t r = 0; r < rows; ++r) {
    if (bytes == sizeof(float)) {
      reinterpret_cast<float*>(to)[r] = values(r, col);
    } else {
      exact &= NarrowExactly(values(r, col), reinterpret_cast<Float16*>(to)[r]);
    }
  }
  return exact;
}

float LoadParameter(const std::byte* from, int bytes) {
  return bytes == sizeof(float) ? LoadUnaligned<float>(from)
                                : ToFloat(LoadUnaligned<Float16>(from));
}

// Where one channel's part of a block lies, in bytes from the block's start.
struct ChannelOffsets {
  ChannelOffsets(const BlockLayout& layout, int64_t row)
      : scale(row % kPanelCols * layout.scale_bytes),
        shift(kPanelCols * layout.scale_bytes +
              row % kPanelCols * layout.shift_bytes),
        words(ParameterBytes(layout) + row % kPanelCols * 4) {}

  int64_t scale;
  int64_t shift;
  int64_t words;
};

// `codes` is readable to the next multiple of eight.
template <int kBits>
void StoreCodes(const uint8_t* codes, int64_t count, std::byte* to) {
  constexpr int kPerWord = 32 / kBits;
  const auto store = [&](int64_t k) {
    auto word = LoadUnaligned<uint32_t>(codes + k);
    word ^=
        kBits == 4 ? LoadUnaligned<uint32_t>(codes + k + 4) << 4 : 0x80808080;
    std::memcpy(to + k / kPerWord * kLineBytes, &word, sizeof(word));
  };
  // The usual blocks are too short for a loop's own cost not to show.
  if (count == kLongRun) {
    for (int k = 0; k < kLongRun; k += kPerWord) store(k);
  } else {
    for (int64_t k = 0; k < count; k += kPerWord) store(k);
  }
}

int LoadCode(const std::byte* words, int64_t k, int bits) {
  if (bits == 8) return std::to_integer<int>(words[k / 4 * kLineBytes + k % 4]);
  return std::to_integer<int>(words[k / 8 * kLineBytes + k % 4]) >> (k & 4) &
         15;
}

// A few rows as a reader gives them. They are stored together, because they
// share the cache lines of their panel.
class RowBatch {
 public:
  static constexpr int64_t kRows = kCacheLine / 4;

  static absl::StatusOr<RowBatch> Allocate(int64_t rows, int64_t cols,
                                           BlockFormat format) {
    RowBatch batch;
    rows = Least(rows, kRows);
    // An odd number of lines keeps the rows out of each other's cache sets.
    const int64_t stride = (CeilDiv(cols, kCacheLine) | 1) * kCacheLine;
    NARROWMM_ASSIGN_OR_RETURN(const int64_t blocks,
                              CountBlocks(cols, format.block));
    NARROWMM_ASSIGN_OR_RETURN(batch.codes_,
                              OwnedMatrix<uint8_t>::Allocate(rows, stride));
    NARROWMM_ASSIGN_OR_RETURN(batch.scales_,
                              OwnedMatrix<float>::Allocate(rows, blocks));
    NARROWMM_ASSIGN_OR_RETURN(
        batch.shifts_,
        OwnedMatrix<float>::Allocate(
            rows, format.form == BlockForm::kCentred ? 0 : blocks));
    std::memset(batch.codes_.view().data(), 0, rows * stride);
    batch.cols_ = cols;
    batch.format_ = format;
    return batch;
  }

  absl::Status Read(BlockRowReader read, Range rows) {
    for (int64_t r = 0, index = rows.begin; index < rows.end; ++r, ++index) {
      const auto codes = absl::MakeSpan(codes_.view().row(r), cols_);
      const auto scales =
          absl::MakeSpan(scales_.view().row(r), scales_.view().cols());
      const auto shifts =
          absl::MakeSpan(shifts_.view().row(r), shifts_.view().cols());
      read(index, codes, scales, shifts);
      NARROWMM_RETURN_IF_ERROR(CheckFinite("scale", scales, index));
      NARROWMM_RETURN_IF_ERROR(
          CheckFinite(ShiftName(format_.form), shifts, index));
      if (format_.code_bits == 4) {
        NARROWMM_RETURN_IF_ERROR(CheckNibbles(codes.data(), index));
      }
    }
    return absl::OkStatus();
  }

  // Returns the layout that the rows need, which may be wider than that of
  // `to`.
  template <int kBits>
  BlockLayout StoreInto(BlockWeights& to, Range rows) const {
    const BlockLayout layout = to.layout;
    const ChannelOffsets at(layout, rows.begin);
    const int64_t block_bytes = PanelBytes(layout, layout.block);
    const MatrixView<const uint8_t> codes = codes_.view();
    BlockLayout needed = layout;
    std::byte* const panel = to.panels.MutablePanelOf(rows.begin);
    for (int64_t b = 0, k = 0; k < layout.cols; ++b, k += layout.block) {
      std::byte* const block = panel + b * block_bytes;
      if (!StoreParameters(scales_.view(), b, Size(rows), layout.scale_bytes,
                           block + at.scale)) {
        needed.scale_bytes = sizeof(float);
      }
      if (layout.shift_bytes != 0 &&
          !StoreParameters(shifts_.view(), b, Size(rows), layout.shift_bytes,
                           block + at.shift)) {
        needed.shift_bytes = sizeof(float);
      }
      const int64_t count = Least(layout.block, layout.cols - k);
      for (int64_t r = 0; r < Size(rows); ++r) {
        StoreCodes<kBits>(&codes(r, k), count, block + at.words + 4 * r);
      }
    }
    return needed;
  }

 private:
  static absl::Status CheckFinite(const char* name,
                                  absl::Span<const float> values,
                                  int64_t index) {
    for (size_t b = 0; b < values.size(); ++b) {
      if (!std::isfinite(values[b])) {
        return Invalid("the ", name, " of row ", index, ", block ", b, " is ",
                       values[b]);
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckNibbles(const uint8_t* codes, int64_t index) const {
    uint64_t seen = 0;
    for (int64_t k = 0; k < cols_; k += 8) {
      seen |= LoadUnaligned<uint64_t>(codes + k);
    }
    if ((seen & 0xF0F0F0F0F0F0F0F0) == 0) return absl::OkStatus();
    const uint8_t* const bad = std::find_if(
        codes, codes + cols_, [](uint8_t code) { return code > 15; });
    return Invalid("the code at row ", index, ", column ", bad - codes, " is ",
                   int{*bad}, ", more than 15");
  }

  OwnedMatrix<uint8_t> codes_;
  OwnedMatrix<float> scales_;
  OwnedMatrix<float> shifts_;
  int64_t cols_ = 0;
  BlockFormat format_ = {};
};

}  // namespace

absl::StatusOr<BlockWeights> BlockWeights::Allocate(int64_t rows, int64_t cols,
                                                    BlockFormat format,
                                                    int scale_bytes,
                                                    int shift_bytes) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes("weights", rows, cols));
  NARROWMM_RETURN_IF_ERROR(CheckBlock(format.code_bits, format.block));
  if (format.form == BlockForm::kCentred) shift_bytes = 0;
  BlockWeights weights;
  weights.layout = {cols,        format.block, format.form, format.code_bits,
                    scale_bytes, shift_bytes};
  const PackedShape shape = {rows,
                             cols,
                             {format.block, static_cast<int>(format.form),
                              scale_bytes | shift_bytes << 8}};
  NARROWMM_ASSIGN_OR_RETURN(
      weights.panels, PackedPanels::Allocate(TypeOf(format.code_bits), shape,
                                             PanelBytes(weights.layout, cols)));
  return weights;
}

absl::StatusOr<BlockWeights> BlockWeights::View(absl::string_view bytes,
                                                int code_bits) {
  NARROWMM_ASSIGN_OR_RETURN(PackedBytes packed,
                            PackedBytes::View(bytes, TypeOf(code_bits)));
  const int64_t cols = packed.shape().cols;
  const auto [block, form, widths] = packed.shape().details;
  const int64_t scale_bytes = widths & 255;
  const int64_t shift_bytes = widths >> 8;
  const auto is = [stored = form](BlockForm known) {
    return stored == static_cast<int64_t>(known);
  };
  const bool has_shifts =
      is(BlockForm::kOffset) || (is(BlockForm::kZeroPoint) && code_bits == 4);
  if (!CheckBlock(code_bits, block).ok() ||
      (scale_bytes != 2 && scale_bytes != 4) ||
      (has_shifts ? shift_bytes != 2 && shift_bytes != 4
                  : !is(BlockForm::kCentred) || shift_bytes != 0)) {
    return Damaged("block format");
  }
  BlockWeights weights;
  weights.layout = {cols,
                    block,
                    static_cast<BlockForm>(form),
                    code_bits,
                    static_cast<int>(scale_bytes),
                    static_cast<int>(shift_bytes)};
  NARROWMM_ASSIGN_OR_RETURN(
      weights.panels,
      PackedPanels::Adopt(std::move(packed), PanelBytes(weights.layout, cols)));
  return weights;
}

absl::StatusOr<BlockWeights> BlockWeights::FromRows(int64_t rows, int64_t cols,
                                                    BlockFormat format,
                                                    BlockRowReader read) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes("weights", rows, cols));
  if (rows == 0 || cols == 0) return Allocate(rows, cols, format, 2, 2);
  // The first rows nearly always settle the widths, so they get a small trial.
  NARROWMM_ASSIGN_OR_RETURN(
      BlockWeights weights,
      Allocate(Least(rows, RowBatch::kRows), cols, format, 2, 2));
  NARROWMM_ASSIGN_OR_RETURN(RowBatch batch,
                            RowBatch::Allocate(rows, cols, format));
  for (int64_t index = 0; index < rows;) {
    const Range next = {index, Least(index + RowBatch::kRows, rows)};
    NARROWMM_RETURN_IF_ERROR(batch.Read(read, next));
    const BlockLayout needed = format.code_bits == 4
                                   ? batch.StoreInto<4>(weights, next)
                                   : batch.StoreInto<8>(weights, next);
    if (ParameterBytes(needed) == ParameterBytes(weights.layout) &&
        weights.panels.rows() == rows) {
      index = next.end;
      continue;
    }
    weights = {};  // So that two copies are never held.
    NARROWMM_ASSIGN_OR_RETURN(
        weights,
        Allocate(rows, cols, format, needed.scale_bytes, needed.shift_bytes));
    index = 0;
  }
  return weights;
}

template <typename Code>
absl::StatusOr<BlockWeights> BlockWeights::FromCodes(
    MatrixView<const Code> codes, BlockFormat format,
    MatrixView<const float> scales, MatrixView<const float> shifts) {
  NARROWMM_RETURN_IF_ERROR(CheckBlock(format.code_bits, format.block));
  NARROWMM_RETURN_IF_ERROR(CheckMatrix({"codes", codes}));
  NARROWMM_ASSIGN_OR_RETURN(const int64_t blocks,
                            CountBlocks(codes.cols(), format.block));
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"scales", scales}, codes.rows(), blocks));
  if (format.form != BlockForm::kCentred) {
    const char* name =
        format.form == BlockForm::kOffset ? "offsets" : "zero points";
    NARROWMM_RETURN_IF_ERROR(CheckShape({name, shifts}, codes.rows(), blocks));
  } else if (!shifts.empty()) {
    return Invalid("symmetric weights take no zero points or offsets");
  }
  return FromRows(
      codes.rows(), codes.cols(), format,
      [&](int64_t row, absl::Span<uint8_t> row_codes,
          absl::Span<float> row_scales, absl::Span<float> row_shifts) {
        std::copy_n(codes.row(row), codes.cols(), row_codes.begin());
        std::copy_n(scales.row(row), row_scales.size(), row_scales.begin());
        std::copy_n(shifts.row(row), row_shifts.size(), row_shifts.begin());
      });
}

template absl::StatusOr<BlockWeights> BlockWeights::FromCodes(
    MatrixView<const uint8_t>, BlockFormat, MatrixView<const float>,
    MatrixView<const float>);
template absl::StatusOr<BlockWeights> BlockWeights::FromCodes(
    MatrixView<const int8_t>, BlockFormat, MatrixView<const float>,
    MatrixView<const float>);

absl::Status BlockWeights::Unpack(MatrixView<float> out,
                                  int64_t first_row) const {
  NARROWMM_RETURN_IF_ERROR(CheckUnpack(panels, first_row, {"out", out}));
  if (out.empty()) return absl::OkStatus();
  const int64_t block_bytes = PanelBytes(layout, layout.block);
  for (int64_t r = 0; r < out.rows(); ++r) {
    const ChannelOffsets at(layout, first_row + r);
    for (int64_t b = 0, k = 0; k < layout.cols; ++b, k += layout.block) {
      const std::byte* const block =
          panels.PanelOf(first_row + r) + b * block_bytes;
      const float scale = LoadParameter(block + at.scale, layout.scale_bytes);
      const float shift =
          layout.shift_bytes == 0
              ? 0
              : LoadParameter(block + at.shift, layout.shift_bytes);
      for (int64_t i = 0; i < Least(layout.block, layout.cols - k); ++i) {
        const auto code = static_cast<float>(
            LoadCode(block + at.words, i, layout.code_bits) - Centre(layout));
        out(r, k + i) = layout.form == BlockForm::kOffset
                            ? scale * code + shift
                            : scale * (code - shift);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::internal
