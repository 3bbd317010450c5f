#include "narrowmm/quantize/quantize.h"

#include <cstdint>

#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/validate.h"
#include "narrowmm/quantize/kernel.h"
#include "narrowmm/quantize/rule.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::QuantizeKernels;
using internal::Rule;

// Runs the kernel that `member` names over the matrix, in pieces of rows.
template <typename In, typename Out>
absl::Status Transform(const MatrixView<const In>& in,
                       const MatrixView<Out>& out,
                       internal::Elementwise<In, Out> QuantizeKernels::* member,
                       const absl::StatusOr<Rule>& rule, Context* context) {
  // An input this large has pushed the output's start out of the cache by the
  // time that its end is written.
  constexpr int64_t kLeastStreamedValues = int64_t{8} << 20;
  constexpr int64_t kTaskValues = int64_t{64} << 10;
  constexpr double kCyclesPerValue = 0.25;

  if (!rule.ok()) return rule.status();
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"out", out}, {{"in", in}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, in.rows(), in.cols()));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            internal::ChooseKernels<QuantizeKernels>(context));
  if (in.empty()) return absl::OkStatus();

  const int64_t values = in.rows() * in.cols();
  const bool stream = values >= kLeastStreamedValues;
  const bool gapless = in.stride() == in.cols() && out.stride() == out.cols();
  const auto kernel = kernels->*member;
  if (gapless && values <= kTaskValues) {
    kernel(in.data(), out.data(), values, *rule, false);
    return absl::OkStatus();
  }
  internal::Call(context).Run(
      internal::CountWorkers(context,
                             static_cast<double>(values) * kCyclesPerValue),
      CeilDiv(values, kTaskValues), [&](int /*worker*/, int64_t task) {
        int64_t i = task * kTaskValues;
        const int64_t end = internal::Least(i + kTaskValues, values);
        if (gapless) {
          return kernel(in.data() + i, out.data() + i, end - i, *rule, stream);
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
  return Transform(in, out, &QuantizeKernels::to_int8,
                   internal::CheckedRule<int8_t>(quantization), context);
}

absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<uint8_t>& out,
                      Context* context) {
  return Transform(in, out, &QuantizeKernels::to_uint8,
                   internal::CheckedRule<uint8_t>(quantization), context);
}

absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<int16_t>& out,
                      Context* context) {
  return Transform(in, out, &QuantizeKernels::to_int16,
                   internal::CheckedRule<int16_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const int8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_int8,
                   internal::CheckedRule<int8_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const uint8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_uint8,
                   internal::CheckedRule<uint8_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const int16_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context) {
  return Transform(in, out, &QuantizeKernels::from_int16,
                   internal::CheckedRule<int16_t>(quantization), context);
}

absl::Status Convert(const MatrixView<const float>& in,
                     const MatrixView<Float16>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::to_float16, Rule{}, context);
}

absl::Status Convert(const MatrixView<const Float16>& in,
                     const MatrixView<float>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::from_float16, Rule{}, context);
}

absl::Status Convert(const MatrixView<const BFloat16>& in,
                     const MatrixView<float>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::from_bfloat16, Rule{}, context);
}

}  // namespace narrowmm
