#include "narrowmm/quantize/quantize.h"

#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/quantize/kernel.h"
#include "narrowmm/quantize/rule.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::QuantizeKernels;
using internal::Rule;

// Conversions between floating-point types have no use for one.
constexpr Quantization kNone = Quantization::FromScale(1);

template <typename In, typename Out>
absl::StatusOr<Rule> RuleFor(const Quantization& quantization) {
  if constexpr (std::is_integral_v<In>) {
    return internal::CheckedRule<In>(quantization);
  } else if constexpr (std::is_integral_v<Out>) {
    return internal::CheckedRule<Out>(quantization);
  } else {
    return Rule{};
  }
}

// Runs the kernel that `member` names over the matrix, in pieces of rows.
template <typename In, typename Out>
absl::Status Transform(const MatrixView<const In>& in,
                       const MatrixView<Out>& out,
                       internal::Elementwise<In, Out> QuantizeKernels::* member,
                       const Quantization& quantization, Context* context) {
  // An input this large has pushed the output's start out of the cache by the
  // time that its end is written.
  constexpr int64_t kLeastStreamedValues = int64_t{8} << 20;
  constexpr int64_t kTaskValues = int64_t{64} << 10;
  constexpr double kCyclesPerValue = 0.25;

  internal::Call call(context);
  const absl::StatusOr<Rule> rule = RuleFor<In, Out>(quantization);
  if (!rule.ok()) return rule.status();
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"out", out}, {{"in", in}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, in.rows(), in.cols()));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            call.Choose<QuantizeKernels>());
  if (in.empty()) return absl::OkStatus();

  const int64_t values = in.rows() * in.cols();
  const bool stream = values >= kLeastStreamedValues;
  const bool gapless = in.stride() == in.cols() && out.stride() == out.cols();
  const auto kernel = kernels->*member;
  if (gapless && values <= kTaskValues) {
    kernel(in.data(), out.data(), values, *rule, false);
    return absl::OkStatus();
  }
  call.Run(call.Workers(static_cast<double>(values) * kCyclesPerValue),
           CeilDiv(values, kTaskValues), [&](int /*worker*/, int64_t task) {
             int64_t i = task * kTaskValues;
             const int64_t end = internal::Least(i + kTaskValues, values);
             if (gapless) {
               return kernel(in.data() + i, out.data() + i, end - i, *rule,
                             stream);
             }
             for (int64_t row = i / in.cols(), col = i % in.cols(); i < end;
                  ++row, col = 0) {
               const int64_t count = internal::Least(in.cols() - col, end - i);
               kernel(&in(row, col), &out(row, col), count, *rule, stream);
               i += count;
             }
           });
  return absl::OkStatus();
}

}  // namespace

absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<int8_t>& out,
                      Context* context) {
  return Transform(in, out, &QuantizeKernels::to_int8, quantization, context);
}

absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<uint8_t>& out,
                      Context* context) {
  return Transform(in, out, &QuantizeKernels::to_uint8, quantization, context);
}

absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<int16_t>& out,
                      Context* context) {
  return Transform(in, out, &QuantizeKernels::to_int16, quantization, context);
}

absl::Status Dequantize(const MatrixView<const int8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_int8, quantization, context);
}

absl::Status Dequantize(const MatrixView<const uint8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_uint8, quantization,
                   context);
}

absl::Status Dequantize(const MatrixView<const int16_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_int16, quantization,
                   context);
}

absl::Status Convert(const MatrixView<const float>& in,
                     const MatrixView<Float16>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::to_float16, kNone, context);
}

absl::Status Convert(const MatrixView<const Float16>& in,
                     const MatrixView<float>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::from_float16, kNone, context);
}

absl::Status Convert(const MatrixView<const BFloat16>& in,
                     const MatrixView<float>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::from_bfloat16, kNone, context);
}

}  // namespace narrowmm
