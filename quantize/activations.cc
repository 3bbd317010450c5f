#include "narrowmm/quantize/activations.h"

#include <cstdint>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm {
namespace {

using internal::QuantizeKernels;

// Calls body(row) for each row of a rows x cols matrix, on the context's
// threads.
template <typename Body>
void ForEachRow(int64_t rows, int64_t cols, internal::Call& call, Body body) {
  constexpr int64_t kTaskValues = int64_t{16} << 10;
  constexpr double kCyclesPerValue = 0.5;
  const int64_t task_rows = internal::CeilDiv(kTaskValues, cols + 1);
  call.Run(call.Workers(static_cast<double>(rows * cols) * kCyclesPerValue),
           internal::CeilDiv(rows, task_rows),
           [&](int /*worker*/, int64_t task) {
             const int64_t end = internal::Least((task + 1) * task_rows, rows);
             for (int64_t row = task * task_rows; row < end; ++row) body(row);
           });
}

// `offsets` is empty if the format has none.
void QuantizeRows(internal::Call& call, const QuantizeKernels& kernels,
                  MatrixView<const float> x, int64_t block,
                  MatrixView<int8_t> codes, MatrixView<float> scales,
                  MatrixView<float> offsets) {
  if (scales.empty()) return;
  ForEachRow(x.rows(), x.cols(), call, [&](int64_t row) {
    // Stays so for the empty block of an empty row.
    scales(row, 0) = 0;
    if (!offsets.empty()) offsets(row, 0) = 0;
    kernels.quantize_blocks(x.row(row), x.cols(), block, codes.row(row),
                            scales.row(row),
                            offsets.empty() ? nullptr : offsets.row(row));
  });
}

}  // namespace

absl::StatusOr<QuantizedActivations> QuantizedActivations::Quantize(
    MatrixView<const float> x, ActivationFormat format, Context* context) {
  QuantizedActivations result;
  NARROWMM_RETURN_IF_ERROR(result.Assign(x, format, context));
  return result;
}

absl::StatusOr<QuantizedActivations> QuantizedActivations::View(
    MatrixView<const int8_t> codes, int64_t block,
    MatrixView<const float> scales, MatrixView<const float> offsets) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"codes", codes}));
  NARROWMM_ASSIGN_OR_RETURN(const int64_t blocks,
                            internal::CountBlocks(codes.cols(), block));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"scales", scales}, codes.rows(), blocks));
  const bool has_offsets = offsets.rows() != 0 || offsets.cols() != 0;
  if (has_offsets) {
    NARROWMM_RETURN_IF_ERROR(
        internal::CheckShape({"offsets", offsets}, codes.rows(), blocks));
  }
  QuantizedActivations result;
  result.contents_ = {{block, has_offsets}, codes, scales, offsets};
  return result;
}

QuantizedActivations& QuantizedActivations::operator=(
    QuantizedActivations&& other) noexcept {
  contents_ = std::exchange(other.contents_, {});
  buffer_ = std::move(other.buffer_);
  return *this;
}

absl::Status QuantizedActivations::Assign(MatrixView<const float> x,
                                          ActivationFormat format,
                                          Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"x", x}));
  NARROWMM_ASSIGN_OR_RETURN(const int64_t blocks,
                            internal::CountBlocks(x.cols(), format.block));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            call.Choose<QuantizeKernels>());
  const int64_t rows = x.rows();
  const int64_t code_bytes =
      internal::RoundUp(rows * x.cols(), internal::kCacheLine);
  const int64_t parameters = rows * blocks * (format.has_offsets ? 2 : 1);
  NARROWMM_RETURN_IF_ERROR(
      buffer_.Reserve(code_bytes + parameters * sizeof(float)));

  const MatrixView<int8_t> codes(buffer_.As<int8_t>(), rows, x.cols());
  const MatrixView<float> scales(
      reinterpret_cast<float*>(buffer_.data() + code_bytes), rows, blocks);
  MatrixView<float> offsets;
  if (format.has_offsets) offsets = {scales.row(rows), rows, blocks};
  QuantizeRows(call, *kernels, x, format.block, codes, scales, offsets);
  contents_ = {format, codes, scales, offsets};
  return absl::OkStatus();
}

absl::Status QuantizeBlocks(MatrixView<const float> x, int64_t block,
                            MatrixView<int8_t> codes, MatrixView<float> scales,
                            MatrixView<float> offsets, Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"codes", codes}, x.rows(), x.cols()));
  NARROWMM_RETURN_IF_ERROR(
      QuantizedActivations::View(codes, block, scales, offsets).status());
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(
      {"codes", codes}, {{"x", x}, {"scales", scales}, {"offsets", offsets}}));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(
      {"scales", scales}, {{"x", x}, {"offsets", offsets}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"offsets", offsets}, {{"x", x}}));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            call.Choose<QuantizeKernels>());
  QuantizeRows(call, *kernels, x, block, codes, scales, offsets);
  return absl::OkStatus();
}

absl::Status Dequantize(const QuantizedActivations& in, MatrixView<float> out,
                        Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, in.rows(), in.cols()));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"out", out}, {{"codes", in.codes()},
                                             {"scales", in.scales()},
                                             {"offsets", in.offsets()}}));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            call.Choose<QuantizeKernels>());
  if (out.empty()) return absl::OkStatus();
  ForEachRow(out.rows(), out.cols(), call, [&](int64_t row) {
    kernels->dequantize_blocks(
        in.codes().row(row), in.scales().row(row),
        in.format().has_offsets ? in.offsets().row(row) : nullptr, out.cols(),
        in.format().block, out.row(row));
  });
  return absl::OkStatus();
}

}  // namespace narrowmm
