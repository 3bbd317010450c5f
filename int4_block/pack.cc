// Making Int4Weights, and reading them back.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::BlockForm;
using internal::BlockFormat;
using internal::BlockWeights;
using internal::Int4Kernels;
using internal::kPanelCols;

static_assert(static_cast<BlockForm>(Int4Form::kSymmetric) ==
                  BlockForm::kCentred &&
              static_cast<BlockForm>(Int4Form::kZeroPoint) ==
                  BlockForm::kZeroPoint &&
              static_cast<BlockForm>(Int4Form::kOffset) == BlockForm::kOffset);

absl::StatusOr<BlockFormat> CheckedFormat(Int4Format format) {
  if (format.form < Int4Form::kSymmetric || format.form > Int4Form::kOffset) {
    return internal::Invalid("there is no int4 form ",
                             static_cast<int>(format.form));
  }
  return BlockFormat{4, static_cast<BlockForm>(format.form), format.block};
}

// Lays one block of a panel out with a column for each channel.
template <typename T>
void Transpose(MatrixView<const T> from, float* to) {
  for (int64_t k = 0; k < from.cols(); ++k) {
    for (int64_t n = 0; n < kPanelCols; ++n) {
      *to++ = n < from.rows() ? internal::Widened(from(n, k)) : 0;
    }
  }
}

template <typename T>
absl::StatusOr<BlockWeights> QuantizeBlocks(MatrixView<const T> weights,
                                            Int4Format int4_format,
                                            Context* context) {
  constexpr double kCyclesPerWeight = 5;
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat format,
                            CheckedFormat(int4_format));
  NARROWMM_ASSIGN_OR_RETURN(const Int4Kernels* kernels,
                            call.Choose<Int4Kernels>());
  NARROWMM_ASSIGN_OR_RETURN(const float largest,
                            internal::CheckWeights(weights, 0x1p120f));
  const bool fits_fp16 =
      largest == 0 || (largest >= 0x1p-11f && largest <= 0x1p15f);
  const int bytes = fits_fp16 ? 2 : 4;
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  NARROWMM_ASSIGN_OR_RETURN(
      BlockWeights packed,
      BlockWeights::Allocate(rows, cols, format, bytes,
                             format.form == BlockForm::kOffset ? bytes : 2));
  if (weights.empty()) return packed;

  const int workers =
      call.Workers(static_cast<double>(rows * cols) * kCyclesPerWeight);
  const int64_t staged = internal::Least(format.block, cols) * kPanelCols;
  NARROWMM_ASSIGN_OR_RETURN(
      const auto staging,
      internal::Buffer::Allocate(workers * staged * sizeof(float)));
  call.Run(workers, packed.panels.count(), [&](int worker, int64_t panel) {
    const int64_t first = panel * kPanelCols;
    const auto channels =
        weights.Rows(first, internal::Least(kPanelCols, rows - first));
    float* const block = staging.template As<float>() + worker * staged;
    for (int64_t k = 0; k < cols; k += format.block) {
      const int64_t size = internal::Least(format.block, cols - k);
      Transpose(channels.Cols(k, size), block);
      kernels->quantize_block(
          block, size, packed.layout,
          packed.panels.MutablePanelOf(first) + PanelBytes(packed.layout, k));
    }
  });
  return packed;
}

}  // namespace

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const float> weights, Int4Format format, Context* context) {
  return Access::Wrap<Int4Weights>(QuantizeBlocks(weights, format, context));
}

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const Float16> weights, Int4Format format, Context* context) {
  return Access::Wrap<Int4Weights>(QuantizeBlocks(weights, format, context));
}

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const BFloat16> weights, Int4Format format, Context* context) {
  return Access::Wrap<Int4Weights>(QuantizeBlocks(weights, format, context));
}

absl::StatusOr<Int4Weights> Int4Weights::FromCodes(
    MatrixView<const uint8_t> codes, Int4Format format,
    MatrixView<const float> scales, MatrixView<const float> shifts) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat checked, CheckedFormat(format));
  return Access::Wrap<Int4Weights>(
      BlockWeights::FromCodes(codes, checked, scales, shifts));
}

absl::StatusOr<Int4Weights> Int4Weights::FromRows(int64_t rows, int64_t cols,
                                                  Int4Format format,
                                                  RowReader read) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat checked, CheckedFormat(format));
  return Access::Wrap<Int4Weights>(
      BlockWeights::FromRows(rows, cols, checked, read));
}

absl::StatusOr<Int4Weights> Int4Weights::View(absl::string_view bytes) {
  return Access::Wrap<Int4Weights>(BlockWeights::View(
      bytes, 4, internal::VectorKernels<Int4Kernels>().blocks));
}

Int4Format Int4Weights::format() const {
  return {packed_.layout.block, static_cast<Int4Form>(packed_.layout.form)};
}

absl::Status Int4Weights::Unpack(MatrixView<float> out,
                                 int64_t first_row) const {
  return packed_.Unpack(internal::VectorKernels<Int4Kernels>().blocks, out,
                        first_row);
}

absl::StatusOr<Int4Weights> Int4Weights::Select(
    absl::Span<const int64_t> channels) const {
  return Access::Wrap<Int4Weights>(
      packed_.Select(internal::VectorKernels<Int4Kernels>().blocks, channels));
}

}  // namespace narrowmm
