#include "narrowmm/quantize/quantize.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "absl/base/casts.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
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

constexpr int64_t kTaskValues = int64_t{64} << 10;

// Shares the matrix among threads, as calls of body(row, column, count). If it
// is `gapless`, a run may go on past the end of its row.
template <typename T, typename Body>
void ForEachRun(internal::Call& call, const MatrixView<T>& matrix, bool gapless,
                const Body& body) {
  constexpr double kCyclesPerValue = 0.25;
  const int64_t cols = matrix.cols();
  const int64_t values = matrix.rows() * cols;
  call.Run(call.Workers(static_cast<double>(values) * kCyclesPerValue),
           CeilDiv(values, kTaskValues), [&](int /*worker*/, int64_t task) {
             int64_t i = task * kTaskValues;
             const int64_t end = internal::Least(i + kTaskValues, values);
             if (gapless) return body(0, i, end - i);
             for (int64_t row = i / cols, col = i % cols; i < end;
                  ++row, col = 0) {
               const int64_t count = internal::Least(cols - col, end - i);
               body(row, col, count);
               i += count;
             }
           });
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
  ForEachRun(call, in, gapless, [&](int64_t row, int64_t col, int64_t count) {
    kernel(&in(row, col), &out(row, col), count, *rule, stream);
  });
  return absl::OkStatus();
}

void Raise(std::atomic<int32_t>& most, int32_t value) {
  for (int32_t seen = most;
       seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

absl::StatusOr<Quantization> DynamicRule(const MatrixView<const float>& in,
                                         Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"in", in}));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            call.Choose<QuantizeKernels>());
  std::atomic<int32_t> below_bits{0};
  std::atomic<int32_t> above_bits{0};
  ForEachRun(call, in, in.stride() == in.cols(),
             [&](int64_t row, int64_t col, int64_t count) {
               const internal::Reach reach =
                   kernels->reach(&in(row, col), count);
               Raise(below_bits, reach.below);
               Raise(above_bits, reach.above);
             });
  const auto below = absl::bit_cast<float>(below_bits.load());
  const auto above = absl::bit_cast<float>(above_bits.load());
  const float scale = (above + below) / 255;
  if (!std::isfinite(scale)) {
    return Invalid("in has values from ", -below, " to ", above,
                   ", a range that gives no finite scale");
  }
  if (scale == 0) return Quantization::Onnx(1);
  return Quantization::Onnx(
      scale, static_cast<int32_t>(std::rint(std::min(below / scale, 255.0f))));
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

absl::StatusOr<Quantization> QuantizeDynamic(const MatrixView<const float>& in,
                                             const MatrixView<uint8_t>& out,
                                             Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Quantization rule, DynamicRule(in, context));
  NARROWMM_RETURN_IF_ERROR(Quantize(in, rule, out, context));
  return rule;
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

absl::Status Convert(const MatrixView<const float>& in,
                     const MatrixView<BFloat16>& out, Context* context) {
  return Transform(in, out, &QuantizeKernels::to_bfloat16, kNone, context);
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
