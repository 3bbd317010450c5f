// Making Fp8Weights, and reading them back.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/base/casts.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/fp8.h"
#include "narrowmm/gemm_fp16/fp8_kernel.h"
#include "narrowmm/gemm_fp16/import.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/dense/unpack.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/kernel_sets.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::CeilDiv;
using internal::Fp8Index;
using internal::Fp8PanelBytes;
using internal::kLineBytes;
using internal::kPanelCols;
using internal::Least;
using internal::PackedPanels;
using internal::Range;
using internal::SourceRows;

constexpr internal::PackedKind kKind = {PackedType::kFp8};
constexpr float kLargestNumber = 448;
// Each pass over a panel's rows takes this many k, which then stay in L1.
constexpr int64_t kPiece = 128;

bool IsBlock(int64_t block) {
  return block > 0 && block <= kWholeRow &&
         block % internal::kFp8BlockStep == 0;
}

absl::Status CheckNumbers(const SourceRows& source) {
  const auto is_nan = [](std::byte code) {
    return (static_cast<int>(code) & 0x7F) == 0x7F;
  };
  for (int64_t r = 0; r < source.rows; ++r) {
    const std::byte* const row = source.data + r * source.row_bytes;
    // With no early exit, the loop is vectorized.
    uint8_t found = 0;
    for (int64_t k = 0; k < source.cols; ++k) found |= is_nan(row[k]) ? 1 : 0;
    if (found == 0) continue;
    return Invalid("the weight at row ", source.first_row + r, ", column ",
                   std::find_if(row, row + source.cols, is_nan) - row,
                   " is nan");
  }
  return absl::OkStatus();
}

// Writes a whole panel, with scale(row, block) for each of its blocks.
template <typename Scale>
void PackPanel(const SourceRows source, int64_t block, Scale scale,
               std::byte* panel) {
  std::memset(panel, 0, Fp8PanelBytes(block, source.cols));
  for (int64_t first = 0; first < source.cols; first += block) {
    std::byte* const header = panel + internal::Fp8BlockAt(block, first);
    for (int64_t r = 0; r < source.rows; ++r) {
      reinterpret_cast<float*>(header)[r] =
          scale(source.first_row + r, first / block);
    }
    const int64_t size = Least(block, source.cols - first);
    for (int64_t start = 0; start < size; start += kPiece) {
      for (int64_t r = 0; r < source.rows; ++r) {
        const std::byte* const row = source.data + r * source.row_bytes + first;
        std::byte* const to = header + kLineBytes + Fp8Index(r, 0);
        const int64_t end = Least(start + kPiece, size);
        int64_t k = start;
        for (; k + 2 <= end; k += 2) {
          std::memcpy(to + k * kPanelCols, row + k, 2);
        }
        if (k < end) to[k * kPanelCols] = row[k];
      }
    }
  }
}

std::byte NearestNumber(float value) {
  const float size = std::min(std::abs(value), kLargestNumber);
  const auto bits = absl::bit_cast<uint32_t>(size);
  // The sum's last bit is worth one step of the subnormal numbers.
  const uint32_t code =
      size < 0x1p-6f ? absl::bit_cast<uint32_t>(size + 0x1p14f) & 15
                     : ((bits + 0x7FFFF + (bits >> 20 & 1)) >> 20) - (120 << 3);
  return static_cast<std::byte>(code | (std::signbit(value) ? 0x80 : 0));
}

void QuantizePanel(const internal::SourceWeights& weights, Range rows,
                   std::byte* panel) {
  float values[kPiece * kPanelCols] = {};
  const auto for_each = [&](auto use) {
    for (int64_t k = 0; k < weights.cols(); k += kPiece) {
      const Range cols = {k, Least(k + kPiece, weights.cols())};
      weights.Read(rows, cols, values, 1, kPanelCols);
      for (int64_t i = 0; i < Size(cols); ++i) {
        for (int64_t n = 0; n < kPanelCols; ++n) {
          use(k + i, n, values[i * kPanelCols + n]);
        }
      }
    }
  };
  float scales[kPanelCols] = {};
  for_each([&](int64_t /*k*/, int64_t n, float value) {
    scales[n] = std::max(scales[n], std::abs(value));
  });
  for (float& scale : scales) {
    scale = std::max(scale / kLargestNumber, 0x1p-126f);
  }
  for_each([&](int64_t k, int64_t n, float value) {
    panel[kLineBytes + Fp8Index(n, k)] = NearestNumber(value / scales[n]);
  });
  std::memcpy(panel, scales, Size(rows) * sizeof(float));
}

// Calls pack(rows, panel) for each panel of new weights.
template <typename Pack>
absl::StatusOr<Fp8Weights> PackEachPanel(int64_t rows, int64_t cols,
                                         int64_t block, internal::Call& call,
                                         Pack pack) {
  NARROWMM_RETURN_IF_ERROR(call.Choose<internal::Fp8Kernels>().status());
  absl::StatusOr<PackedPanels> panels = PackedPanels::Allocate(
      kKind, {rows, cols, {block}}, Fp8PanelBytes(block, cols));
  if (panels.ok() && rows != 0 && cols != 0) {
    call.Run(call.Workers(static_cast<double>(rows * cols)), panels->count(),
             [&](int /*worker*/, int64_t panel) {
               const int64_t n = panel * kPanelCols;
               pack(Range{n, Least(n + kPanelCols, rows)},
                    panels->MutablePanelOf(n));
             });
  }
  return Access::Wrap<Fp8Weights>(std::move(panels));
}

absl::StatusOr<Fp8Weights> Quantize(const internal::SourceWeights& weights,
                                    Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(weights.Check(0x1p120f).status());
  return PackEachPanel(weights.rows(), weights.cols(), kWholeRow, call,
                       [&](Range rows, std::byte* panel) {
                         QuantizePanel(weights, rows, panel);
                       });
}

absl::Status CheckScales(const Fp8Scales& scales, int64_t rows, int64_t cols) {
  if (scales.tile_rows < 1 || scales.tile_cols < 1 ||
      (scales.tile_cols < cols && !IsBlock(scales.tile_cols))) {
    return Invalid("8-bit floats cannot have a scale for each tile of ",
                   scales.tile_rows, "x", scales.tile_cols,
                   ": its width must be a multiple of ",
                   internal::kFp8BlockStep, " or the whole row");
  }
  const MatrixView<const float> values = scales.values;
  NARROWMM_RETURN_IF_ERROR(internal::CheckShape(
      {"scales", values}, CeilDiv(rows, Least(scales.tile_rows, kWholeRow)),
      CeilDiv(cols, Least(scales.tile_cols, kWholeRow))));
  for (int64_t r = 0; r < values.rows() && !values.empty(); ++r) {
    for (int64_t c = 0; c < values.cols(); ++c) {
      if (std::abs(values(r, c)) <= 0x1p119f) continue;
      return Invalid("the scale at row ", r, ", column ", c, " is ",
                     values(r, c));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Fp8Weights> Fp8Weights::Pack(MatrixView<const float> weights,
                                            WeightOrder order,
                                            Context* context) {
  return Quantize({weights, order}, context);
}

absl::StatusOr<Fp8Weights> Fp8Weights::Pack(MatrixView<const Float16> weights,
                                            WeightOrder order,
                                            Context* context) {
  return Quantize({weights, order}, context);
}

absl::StatusOr<Fp8Weights> Fp8Weights::Pack(MatrixView<const BFloat16> weights,
                                            WeightOrder order,
                                            Context* context) {
  return Quantize({weights, order}, context);
}

absl::StatusOr<Fp8Weights> Fp8Weights::FromCodes(
    MatrixView<const uint8_t> codes, const Fp8Scales& scales,
    Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"codes", codes}));
  NARROWMM_RETURN_IF_ERROR(CheckScales(scales, codes.rows(), codes.cols()));
  const auto source = [&](Range rows) {
    return SourceRows{reinterpret_cast<const std::byte*>(codes.row(rows.begin)),
                      codes.stride(), rows.begin, Size(rows), codes.cols()};
  };
  if (!codes.empty()) {
    NARROWMM_RETURN_IF_ERROR(CheckNumbers(source({0, codes.rows()})));
  }
  const int64_t block =
      scales.tile_cols < codes.cols() ? scales.tile_cols : kWholeRow;
  const auto scale = [&](int64_t row, int64_t index) {
    return scales.values(row / scales.tile_rows, index);
  };
  return PackEachPanel(codes.rows(), codes.cols(), block, call,
                       [&](Range rows, std::byte* panel) {
                         PackPanel(source(rows), block, scale, panel);
                       });
}

absl::StatusOr<Fp8Weights> Fp8Weights::View(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(auto packed,
                            internal::PackedBytes::View(bytes, kKind.type));
  const internal::PackedShape shape = packed.shape();
  if (!IsBlock(shape.details[0]) ||
      (shape.details[1] | shape.details[2]) != 0) {
    return internal::Damaged("block format");
  }
  return Access::Wrap<Fp8Weights>(PackedPanels::Adopt(
      std::move(packed), Fp8PanelBytes(shape.details[0], shape.cols)));
}

absl::Status Fp8Weights::Unpack(MatrixView<float> out,
                                int64_t first_row) const {
  const auto unpack =
      internal::FindTable<internal::Fp8Kernels>(internal::BestVectorIsa())
          .kernels->unpack;
  return UnpackByChunks(
      packed_, out, first_row,
      [&](const std::byte* panel, Range chunk, internal::UnpackedChunk& to) {
        unpack(packed_.shape().details[0], panel, chunk, to);
      });
}

absl::StatusOr<Fp8Weights> Fp8Weights::Select(
    absl::Span<const int64_t> channels) const {
  // A default matrix has no block.
  const int64_t block = std::max<int64_t>(packed_.shape().details[0], 1);
  return Access::Wrap<Fp8Weights>(
      SelectChannels(packed_,
                     {Fp8PanelBytes(block, cols()),
                      {{4, kLineBytes}, {2, block * kPanelCols}}},
                     channels));
}

internal::PanelImporter internal::Fp8Importer(int64_t rows, int64_t cols) {
  return {kKind,
          {rows, cols, {kWholeRow}},
          Fp8PanelBytes(kWholeRow, cols),
          CheckNumbers,
          [](const SourceRows& source, std::byte* panel) {
            PackPanel(
                source, kWholeRow, [](int64_t, int64_t) { return 1.0f; },
                panel);
          }};
}

}  // namespace narrowmm
