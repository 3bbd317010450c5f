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
template <typename From, typename To>
absl::Status Transform(
    const MatrixView<const From>& from, const MatrixView<To>& to,
    internal::Elementwise<From, To> QuantizeKernels::* member,
    const absl::StatusOr<Rule>& rule, Context* context) {
  // An input this large has pushed the output's start out of the cache by the
  // time that its end is written.
  constexpr int64_t kLeastStreamedValues = int64_t{8} << 20;
  constexpr int64_t kTaskValues = int64_t{64} << 10;
  constexpr double kCyclesPerValue = 0.25;

  if (!rule.ok()) return rule.status();
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"to", to}, {{"from", from}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"to", to}, from.rows(), from.cols()));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            internal::ChooseKernels<QuantizeKernels>(context));
  if (from.empty()) return absl::OkStatus();

  const int64_t values = from.rows() * from.cols();
  const bool stream = values >= kLeastStreamedValues;
  const bool gapless = from.stride() == from.cols() && to.stride() == to.cols();
  const auto kernel = kernels->*member;
  if (gapless && values <= kTaskValues) {
    kernel(from.data(), to.data(), values, *rule, false);
    return absl::OkStatus();
  }
  internal::Call(context).Run(
      internal::CountWorkers(context,
                             static_cast<double>(values) * kCyclesPerValue),
      CeilDiv(values, kTaskValues), [&](int /*worker*/, int64_t task) {
        int64_t i = task * kTaskValues;
        const int64_t end = internal::Least(i + kTaskValues, values);
        if (gapless) {
          return kernel(from.data() + i, to.data() + i, end - i, *rule, stream);
        }
        for (int64_t row = i / from.cols(), col = i % from.cols(); i < end;
             ++row, col = 0) {
          const int64_t count = internal::Least(from.cols() - col, end - i);
          kernel(&from(row, col), &to(row, col), count, *rule, stream);
          i += count;
        }
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<int8_t>& to,
                      Context* context) {
  return Transform(from, to, &QuantizeKernels::to_int8,
                   internal::CheckedRule<int8_t>(quantization), context);
}

absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<uint8_t>& to,
                      Context* context) {
  return Transform(from, to, &QuantizeKernels::to_uint8,
                   internal::CheckedRule<uint8_t>(quantization), context);
}

absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<int16_t>& to,
                      Context* context) {
  return Transform(from, to, &QuantizeKernels::to_int16,
                   internal::CheckedRule<int16_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const int8_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context) {
  return Transform(from, to, &QuantizeKernels::from_int8,
                   internal::CheckedRule<int8_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const uint8_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context) {
  return Transform(from, to, &QuantizeKernels::from_uint8,
                   internal::CheckedRule<uint8_t>(quantization), context);
}

absl::Status Dequantize(const MatrixView<const int16_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context) {
  return Transform(from, to, &QuantizeKernels::from_int16,
                   internal::CheckedRule<int16_t>(quantization), context);
}

absl::Status Convert(const MatrixView<const float>& from,
                     const MatrixView<Float16>& to, Context* context) {
  return Transform(from, to, &QuantizeKernels::to_float16, Rule{}, context);
}

absl::Status Convert(const MatrixView<const Float16>& from,
                     const MatrixView<float>& to, Context* context) {
  return Transform(from, to, &QuantizeKernels::from_float16, Rule{}, context);
}

absl::Status Convert(const MatrixView<const BFloat16>& from,
                     const MatrixView<float>& to, Context* context) {
  return Transform(from, to, &QuantizeKernels::from_bfloat16, Rule{}, context);
}

}  // namespace narrowmm
