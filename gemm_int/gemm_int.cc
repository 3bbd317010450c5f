#include "narrowmm/gemm_int/gemm_int.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "narrowmm/base/dense.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows.h"
#include "narrowmm/quantize/rule.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::IntArgs;
using internal::Range;
using internal::RowKernels;
using internal::Rule;

template <typename Int>
struct ScaledRow {
  const Int* codes;
  float scale;
};

template <typename Int>
internal::Tiling ChooseTiling(int64_t cols,
                              const internal::IntKernelSet<Int>& kernels) {
  return {kernels.tile_rows, kernels.row_bytes(cols),
          sizeof(internal::IntTileHeader), cols * int64_t{sizeof(Int)}};
}

// Multiplies, with row(kernels, m, staging) giving each row of activations. Of
// `args`, the caller has set what concerns the activations and the output.
template <typename Int, typename Row>
absl::Status Run(const IntWeights<Int>& weights, IntArgs args, int64_t rows,
                 Range cols, Context* context, Row row) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels,
                            RowKernels<Int>::Choose(context));
  const internal::PackedPanels& panels = Access::Packed(weights);
  args.weights = panels.view();
  args.cols = panels.cols();
  return internal::RunDense(
      {panels, rows, cols, ChooseTiling(args.cols, *kernels.set)}, context,
      [&](Range tile, std::byte* packed, std::byte* staging) {
        const int height = static_cast<int>(Size(tile));
        for (int r = 0; r < height; ++r) {
          const ScaledRow<Int> scaled =
              row(kernels, tile.begin + r, reinterpret_cast<Int*>(staging));
          kernels.set->pack_row(args, scaled.codes, scaled.scale, r, height,
                                packed);
        }
      },
      [&](const internal::Tile& tile) { kernels.set->multiply(args, tile); });
}

template <typename X, typename Int, typename Row>
absl::Status RunToFloats(MatrixView<const X> x, int32_t zero_point,
                         const IntWeights<Int>& weights, MatrixView<float> y,
                         const IntOptions& options, Context* context, Row row) {
  IntArgs args = {};
  args.unsigned_codes = std::is_unsigned_v<X>;
  args.zero_point = zero_point;
  NARROWMM_ASSIGN_OR_RETURN(
      args.output, internal::CheckedOutput({"x", x}, Access::Packed(weights), y,
                                           options.epilogue, options.channels));
  return Run(weights, args, y.rows(), OutputCols(args.output, y), context, row);
}

template <typename Int, typename X>
auto RowsOfCodes(MatrixView<const X> x, float scale) {
  return [=](const RowKernels<Int>& /*kernels*/, int64_t m, Int* /*staging*/) {
    return ScaledRow<Int>{reinterpret_cast<const Int*>(x.row(m)), scale};
  };
}

template <typename Int>
absl::Status MultiplyValues(MatrixView<const float> x,
                            const IntWeights<Int>& weights, MatrixView<float> y,
                            const IntOptions& options, Context* context) {
  Rule rule = {};
  if (options.activations.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(rule,
                              internal::CheckedRule<Int>(*options.activations));
  }
  return RunToFloats(
      x, rule.zero_point, weights, y, options, context,
      [&](const RowKernels<Int>& kernels, int64_t m, Int* codes) {
        if (options.activations.has_value()) {
          kernels.quantize(x.row(m), codes, x.cols(), rule, false);
          return ScaledRow<Int>{codes, rule.scale};
        }
        const float scale = kernels.set->choose_scale(x.row(m), x.cols());
        kernels.Quantize(x.row(m), x.cols(), scale, codes);
        return ScaledRow<Int>{codes, scale};
      });
}

template <typename X, typename Int>
absl::Status MultiplyCodes(MatrixView<const X> x,
                           const IntWeights<Int>& weights, MatrixView<float> y,
                           const IntOptions& options, Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(
      const Rule rule, internal::CheckedRule<X>(options.activations.value_or(
                           Quantization::FromScale(1))));
  return RunToFloats(x, rule.zero_point, weights, y, options, context,
                     RowsOfCodes<Int>(x, rule.scale));
}

// The largest K at which no values of the two types can overflow an int32.
template <typename X, typename Int>
int64_t LongestInt32Sum(int64_t zero_point) {
  const int64_t largest_x =
      std::max(std::numeric_limits<X>::max() - zero_point,
               zero_point - std::numeric_limits<X>::min());
  return INT32_MAX / (largest_x * -int64_t{std::numeric_limits<Int>::min()});
}

template <typename X, typename Int, typename Sum>
absl::Status SumCodes(MatrixView<const X> x, const IntWeights<Int>& weights,
                      MatrixView<Sum> y, const RawSumOptions& options,
                      Context* context) {
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckedRule<X>(Quantization::FromScale(1, options.zero_point))
          .status());
  NARROWMM_ASSIGN_OR_RETURN(
      const Range cols,
      internal::CheckProduct({"x", x}, Access::Packed(weights), {"y", y},
                             options.channels));
  IntArgs args = {};
  args.unsigned_codes = std::is_unsigned_v<X>;
  args.zero_point = options.zero_point;
  args.output.stride = y.stride();
  args.output.first_channel = cols.begin;
  if constexpr (std::is_same_v<Sum, int32_t>) {
    const int64_t longest = LongestInt32Sum<X, Int>(options.zero_point);
    if (x.cols() > longest) {
      return internal::Invalid(
          "y is int32, which may overflow at K = ", x.cols(), " (the limit is ",
          longest, "); use int64");
    }
    args.sums32 = y.data();
  } else {
    args.sums64 = y.data();
  }
  return Run(weights, args, y.rows(), cols, context, RowsOfCodes<Int>(x, 1));
}

}  // namespace

absl::Status MatMul(MatrixView<const float> x, const Int8Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  return MultiplyValues(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const float> x, const Int16Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  return MultiplyValues(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int8Weights& weights,
                    MatrixView<float> y, const IntOptions& options,
                    Context* context) {
  if (x.format().asymmetric || x.scales().cols() > 1) {
    return internal::Invalid("x has ",
                             x.format().asymmetric ? "offsets" : "blocks",
                             ", but these weights need one scale for each row");
  }
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"y", y}, {{"x's scales", x.scales()}}));
  return RunToFloats(x.codes(), 0, weights, y, options, context,
                     [&](const RowKernels<int8_t>& /*kernels*/, int64_t m,
                         int8_t* /*staging*/) {
                       return ScaledRow<int8_t>{
                           x.codes().row(m),
                           x.cols() == 0 ? 0 : x.scales()(m, 0)};
                     });
}

absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options,
                    Context* context) {
  return SumCodes(x, weights, y, options, context);
}

template <typename Int>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const IntWeights<Int>& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels,
                            RowKernels<Int>::Choose(context));
  return internal::DenseScratchBytes(Access::Packed(weights), rows,
                                     ChooseTiling(weights.cols(), *kernels.set),
                                     context);
}

template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int8Weights&,
                                             const Context*);
template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int16Weights&,
                                             const Context*);

}  // namespace narrowmm
