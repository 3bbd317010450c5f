#include "narrowmm/rowwise/pointwise.h"

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/rowwise/pointwise_kernel.h"
#include "narrowmm/rowwise/rows.h"

namespace narrowmm {
namespace {

using internal::Call;
using internal::PointwiseKernels;

// With the kernel that choose(kernels) gives.
template <typename Choose>
absl::Status Map(const Choose& choose, internal::Coefficients coefficients,
                 MatrixView<const float> x, MatrixView<const float> up,
                 MatrixView<float> y, Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(internal::CheckInPlace({"y", y}, {"x", x}));
  NARROWMM_ASSIGN_OR_RETURN(const PointwiseKernels* kernels,
                            call.Choose<PointwiseKernels>());
  const PointwiseKernels::Kernel kernel = choose(*kernels);
  ForEachPiece(call, x, up, y, [&](const internal::ActivationArgs& piece) {
    kernel(piece, coefficients);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Apply(Function function, MatrixView<const float> x,
                   MatrixView<float> y, Context* context) {
  const auto index = static_cast<int>(function);
  if (function < Function::kExp || function > Function::kTanh) {
    return Invalid("there is no function ", index);
  }
  return Map([&](const PointwiseKernels& all) { return all.functions[index]; },
             {}, x, {}, y, context);
}

absl::Status ScaleAndShift(MatrixView<const float> x, float scale, float shift,
                           MatrixView<float> y, Context* context) {
  return Map([](const PointwiseKernels& all) { return all.scale_and_shift; },
             {{scale, shift}}, x, {}, y, context);
}

absl::Status Xielu(MatrixView<const float> x, const XieluParameters& parameters,
                   MatrixView<float> y, Context* context) {
  const auto [positive, negative, beta, epsilon] = parameters;
  return Map([](const PointwiseKernels& all) { return all.xielu; },
             {{positive, negative, beta, epsilon}}, x, {}, y, context);
}

absl::Status ClampedSwiglu(MatrixView<const float> gate,
                           MatrixView<const float> up,
                           const SwigluParameters& parameters,
                           MatrixView<float> y, Context* context) {
  const auto [limit, alpha, offset] = parameters;
  NARROWMM_RETURN_IF_ERROR(internal::CheckGated(gate, up, y));
  if (!(limit >= 0)) {
    return Invalid("the limit is ", limit, ", but must not be negative");
  }
  return Map([](const PointwiseKernels& all) { return all.swiglu; },
             {{limit, alpha, offset}}, gate, up, y, context);
}

}  // namespace narrowmm
