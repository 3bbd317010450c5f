#include "narrowmm/gemm_fp16/unpacked.h"

#include <algorithm>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/unpacked_kernel.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::Least;
using internal::UnpackedKernels;

// A task has enough rows to repay the transposing, and few enough for L2.
constexpr int64_t kTaskRows = 96;
constexpr int64_t kTaskChannels = 32;

template <typename Stored>
absl::Status Multiply(UnpackedKernels::Kernel<Stored> UnpackedKernels::* kernel,
                      MatrixView<const float> x,
                      MatrixView<const Stored> weights, MatrixView<float> y,
                      Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"y", y}, {{"x", x}, {"weights", weights}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"x", x}, x.rows(), weights.cols()));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"y", y}, x.rows(), weights.rows()));
  NARROWMM_ASSIGN_OR_RETURN(const UnpackedKernels* kernels,
                            call.Choose<UnpackedKernels>());
  if (y.empty()) return absl::OkStatus();
  const int64_t slices = CeilDiv(y.cols(), kTaskChannels);
  // The transposing costs about as much as eight rows.
  const double cycles = static_cast<double>(x.rows() + 8) *
                        static_cast<double>(y.cols() * x.cols()) / 16;
  call.Run(call.Workers(cycles), CeilDiv(y.rows(), kTaskRows) * slices,
           [&](int /*worker*/, int64_t task) {
             const int64_t row = task / slices * kTaskRows;
             const int64_t channel = task % slices * kTaskChannels;
             const int64_t rows = Least(kTaskRows, y.rows() - row);
             const int64_t channels = Least(kTaskChannels, y.cols() - channel);
             if (x.cols() > 0) {
               return (kernels->*kernel)(
                   {rows, channels, x.cols(), x.row(row), x.stride(),
                    weights.stride(), &y(row, channel), y.stride()},
                   weights.row(channel));
             }
             for (int64_t r = row; r < row + rows; ++r) {
               std::fill_n(&y(r, channel), channels, 0.0f);
             }
           });
  return absl::OkStatus();
}

}  // namespace

absl::Status MatMulUnpacked(MatrixView<const float> x,
                            MatrixView<const float> weights,
                            MatrixView<float> y, Context* context) {
  return Multiply(&UnpackedKernels::f32, x, weights, y, context);
}

absl::Status MatMulUnpacked(MatrixView<const float> x,
                            MatrixView<const Float16> weights,
                            MatrixView<float> y, Context* context) {
  return Multiply(&UnpackedKernels::fp16, x, weights, y, context);
}

absl::Status MatMulUnpacked(MatrixView<const float> x,
                            MatrixView<const BFloat16> weights,
                            MatrixView<float> y, Context* context) {
  return Multiply(&UnpackedKernels::bf16, x, weights, y, context);
}

}  // namespace narrowmm
