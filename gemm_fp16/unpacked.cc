#include "narrowmm/gemm_fp16/unpacked.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/unpacked_kernel.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/float_rows.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::Least;
using internal::UnpackedKernels;

constexpr int64_t kTaskRows = internal::kUnpackedRows;
constexpr int64_t kTaskChannels = internal::kPanelCols;

template <typename Stored>
absl::Status Multiply(UnpackedKernels::Kernel<Stored> UnpackedKernels::* kernel,
                      FloatView x, MatrixView<const Stored> weights,
                      OutputView y, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"y", y}, {{"x", x}, {"weights", weights}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"x", x}, x.rows(), weights.cols()));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"y", y}, x.rows(), weights.rows()));
  NARROWMM_ASSIGN_OR_RETURN(const UnpackedKernels* kernels,
                            call.Choose<UnpackedKernels>());
  NARROWMM_ASSIGN_OR_RETURN(const internal::Output output,
                            CheckedOutput(call, y, {}));
  if (y.empty()) return absl::OkStatus();
  const int64_t slices = CeilDiv(y.cols(), kTaskChannels);
  // The transposing costs about as much as eight rows.
  const double cycles = static_cast<double>(x.rows() + 8) *
                        static_cast<double>(y.cols() * x.cols()) / 16;
  call.Run(
      call.Workers(cycles), CeilDiv(y.rows(), kTaskRows) * slices,
      [&](int /*worker*/, int64_t task) {
        const int64_t row = task / slices * kTaskRows;
        const int64_t channel = task % slices * kTaskChannels;
        const int64_t rows = Least(kTaskRows, y.rows() - row);
        const int64_t channels = Least(kTaskChannels, y.cols() - channel);
        std::byte* const place = PlaceIn(output, row, channel);
        const auto multiply = [&](float* to, int64_t stride) {
          if (x.cols() > 0) {
            return (kernels->*kernel)({internal::RowsOf(x, {row, row + rows}),
                                       channels, weights.stride(), to, stride},
                                      weights.row(channel));
          }
          for (int64_t r = 0; r < rows; ++r) {
            std::fill_n(to + r * stride, channels, 0.0f);
          }
        };
        if (output.conversions == nullptr) {
          return multiply(reinterpret_cast<float*>(place), y.stride());
        }
        alignas(internal::kCacheLine) float floats[kTaskRows * kTaskChannels];
        multiply(floats, kTaskChannels);
        output.conversions->narrow(
            {rows, channels, floats, kTaskChannels, place, y.stride()},
            output.rule);
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status MatMulUnpacked(FloatView x, MatrixView<const float> weights,
                            OutputView y, Context* context) {
  return Multiply(&UnpackedKernels::f32, x, weights, y, context);
}

absl::Status MatMulUnpacked(FloatView x, MatrixView<const Float16> weights,
                            OutputView y, Context* context) {
  return Multiply(&UnpackedKernels::fp16, x, weights, y, context);
}

absl::Status MatMulUnpacked(FloatView x, MatrixView<const BFloat16> weights,
                            OutputView y, Context* context) {
  return Multiply(&UnpackedKernels::bf16, x, weights, y, context);
}

}  // namespace narrowmm
