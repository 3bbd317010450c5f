// Making plain BlockWeights of codes and parameters that a caller supplies.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

namespace {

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
    } else if (bytes == 1) {
      reinterpret_cast<int8_t*>(to)[r] = static_cast<int8_t>(values(r, col));
    } else {
      exact &= NarrowExactly(values(r, col), reinterpret_cast<Float16*>(to)[r]);
    }
  }
  return exact;
}

// Where one channel's part of a block lies, in bytes from the block's start.
struct ChannelOffsets {
  ChannelOffsets(const BlockLayout& layout, int64_t row)
      : scale(row % kPanelCols * layout.scale_bytes),
        shift(kPanelCols * layout.scale_bytes +
              row % kPanelCols * layout.shift_bytes),
        words(HeaderBytes(layout) + row % kPanelCols * 4) {}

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
      const FloatMode mode;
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
    // Only here, so that the reader runs in the mode that its caller set.
    const FloatMode mode;
    const BlockLayout layout = to.layout;
    const ChannelOffsets at(layout, rows.begin);
    const int64_t block_bytes = SuperblockBytes(layout);
    const MatrixView<const uint8_t> codes = codes_.view();
    BlockLayout needed = layout;
    std::byte* const panel = to.panels.MutablePanelOf(rows.begin);
    for (int64_t b = 0, k = 0; k < cols_; ++b, k += layout.block) {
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
      const int64_t count = Least(layout.block, cols_ - k);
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
    if (needed.scale_bytes == weights.layout.scale_bytes &&
        needed.shift_bytes == weights.layout.shift_bytes &&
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
  NARROWMM_RETURN_IF_ERROR(CheckPlainBlock(format.code_bits, format.block));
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

}  // namespace narrowmm::internal
