#include "narrowmm/rowwise/rowwise.h"

#include <cfloat>
#include <cstdint>
#include <optional>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/math/activation.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/rowwise/kernel.h"
#include "narrowmm/rowwise/rows.h"

namespace narrowmm {
namespace {

using internal::Call;
using internal::CheckInPlace;
using internal::CheckOperands;
using internal::Operand;
using internal::RowwiseKernels;

absl::Status CheckNorm(const Operand& x, const Operand& y,
                       const NormOptions& options) {
  const Operand gains("gains", options.gains);
  const Operand bias("bias", options.bias);
  NARROWMM_RETURN_IF_ERROR(CheckInPlace(y, x));
  NARROWMM_RETURN_IF_ERROR(CheckOptional(gains, x.cols, "columns"));
  NARROWMM_RETURN_IF_ERROR(CheckOptional(bias, x.cols, "columns"));
  NARROWMM_RETURN_IF_ERROR(CheckOperands(y, {gains, bias}));
  if (!(options.epsilon >= 0 && options.epsilon <= FLT_MAX)) {
    return Invalid("epsilon is ", options.epsilon,
                   ", but must be finite and not negative");
  }
  if (!options.residual.has_value()) {
    return options.sum.has_value() ? Invalid("there is a sum, but no residual")
                                   : absl::OkStatus();
  }
  const Operand residual("residual", *options.residual);
  NARROWMM_RETURN_IF_ERROR(CheckShape(residual, x.rows, x.cols));
  NARROWMM_RETURN_IF_ERROR(CheckInPlace(y, residual));
  if (!options.sum.has_value()) return absl::OkStatus();
  const Operand sum("sum", *options.sum);
  NARROWMM_RETURN_IF_ERROR(CheckInPlace(sum, x));
  NARROWMM_RETURN_IF_ERROR(CheckInPlace(sum, residual));
  return CheckOperands(sum, {y, gains, bias});
}

const float* DataOrNull(absl::Span<const float> values) {
  return values.empty() ? nullptr : values.data();
}

absl::Status Normalize(RowwiseKernels::Norm RowwiseKernels::* norm,
                       MatrixView<const float> x, MatrixView<float> y,
                       const NormOptions& options, Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(CheckNorm({"x", x}, {"y", y}, options));
  NARROWMM_ASSIGN_OR_RETURN(const RowwiseKernels* kernels,
                            call.Choose<RowwiseKernels>());
  const internal::NormArgs args = {x.cols(), DataOrNull(options.gains),
                                   DataOrNull(options.bias), options.epsilon};
  const MatrixView<float> sum = options.sum.value_or(y);
  ForEachRow(call, y, [&](int64_t r) {
    const float* row = x.row(r);
    if (options.residual.has_value()) {
      kernels->add(row, options.residual->row(r), sum.row(r), x.cols());
      row = sum.row(r);
    }
    (kernels->*norm)(args, row, y.row(r));
  });
  return absl::OkStatus();
}

absl::Status RunSoftmax(RowwiseKernels::Softmax RowwiseKernels::* softmax,
                        MatrixView<const float> x, MatrixView<float> y,
                        Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(CheckInPlace({"y", y}, {"x", x}));
  NARROWMM_ASSIGN_OR_RETURN(const RowwiseKernels* kernels,
                            call.Choose<RowwiseKernels>());
  ForEachRow(call, y, [&](int64_t r) {
    (kernels->*softmax)(x.row(r), y.row(r), x.cols());
  });
  return absl::OkStatus();
}

// `factors` is empty, or has the shape of x.
absl::Status RunActivation(Call& call, Activation activation,
                           MatrixView<const float> x,
                           MatrixView<const float> factors,
                           MatrixView<float> y) {
  NARROWMM_ASSIGN_OR_RETURN(const internal::ActivationKernel kernel,
                            ChooseActivation(call, activation));
  ForEachPiece(call, x, factors, y, kernel);
  return absl::OkStatus();
}

}  // namespace

absl::Status RmsNorm(MatrixView<const float> x, MatrixView<float> y,
                     const NormOptions& options, Context* context) {
  return Normalize(&RowwiseKernels::rms_norm, x, y, options, context);
}

absl::Status LayerNorm(MatrixView<const float> x, MatrixView<float> y,
                       const NormOptions& options, Context* context) {
  return Normalize(&RowwiseKernels::layer_norm, x, y, options, context);
}

absl::Status L2Norm(MatrixView<const float> x, MatrixView<float> y,
                    const NormOptions& options, Context* context) {
  return Normalize(&RowwiseKernels::l2_norm, x, y, options, context);
}

absl::Status Softmax(MatrixView<const float> x, MatrixView<float> y,
                     Context* context) {
  return RunSoftmax(&RowwiseKernels::softmax, x, y, context);
}

absl::Status LogSoftmax(MatrixView<const float> x, MatrixView<float> y,
                        Context* context) {
  return RunSoftmax(&RowwiseKernels::log_softmax, x, y, context);
}

absl::Status Activate(Activation activation, MatrixView<const float> x,
                      MatrixView<float> y, Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(CheckInPlace({"y", y}, {"x", x}));
  return RunActivation(call, activation, x, {}, y);
}

absl::Status ActivateGated(Activation activation, MatrixView<const float> gate,
                           MatrixView<const float> up, MatrixView<float> y,
                           Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(internal::CheckGated(gate, up, y));
  return RunActivation(call, activation, gate, up, y);
}

}  // namespace narrowmm
