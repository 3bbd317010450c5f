#include "narrowmm/gemm_int/gemm_int.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/quantize/rule.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::AmxIntKernels;
using internal::Call;
using internal::IntArgs;
using internal::Range;
using internal::RowKernels;
using internal::Rule;
using internal::Tiling;

template <typename Int>
Tiling ChooseTiling(int64_t cols, const internal::IntKernelSet<Int>& kernels) {
  return {kernels.tile_rows,           kernels.tile_rows,
          kernels.row_bytes(cols),     sizeof(internal::IntTileHeader),
          cols * int64_t{sizeof(Int)}, kernels.on_amx};
}

// Rows that fit one vector tile wait on the weights, not on the products.
template <typename Int>
internal::IntKernelSet<Int> ChooseUnit(
    const internal::IntKernelSet<Int>& vectors, const AmxIntKernels* amx,
    int64_t rows, int64_t cols) {
  if constexpr (sizeof(Int) == 1) {
    const bool fits =
        cols >= internal::kAmxRun && cols <= internal::kLongestByteSum;
    if (amx != nullptr && fits && rows > vectors.tile_rows) return amx->bytes;
  }
  return vectors;
}

template <typename Int>
absl::StatusOr<Tiling> TilingFor(int64_t rows, const IntWeights<Int>& weights,
                                 const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(
      const auto* kernels, internal::KernelsFor<internal::IntKernels>(context));
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx,
                            internal::KernelsFor<AmxIntKernels>(context));
  const int64_t cols = weights.cols();
  return ChooseTiling(
      cols, ChooseUnit(internal::SetFor<Int>(*kernels), amx, rows, cols));
}

// Multiplies the activations whose row m has rows.Scale(kernels, m) and
// rows.Codes(kernels, m, scale, staging). Of `args`, the caller has set what
// concerns the activations and the output.
template <typename Int, typename Rows>
absl::Status Run(Call& call, const IntWeights<Int>& weights, IntArgs& args,
                 int64_t count, Range cols, const Rows& rows,
                 Activation activation = Activation::kNone) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels, RowKernels<Int>::Choose(call));
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx, call.Choose<AmxIntKernels>());
  const internal::PackedPanels& panels = Access::Packed(weights);
  args.weights = panels.view();
  args.cols = panels.cols();
  args.channels = Size(cols);
  const auto unit = ChooseUnit(*kernels.set, amx, count, args.cols);
  return internal::RunDense(
      call, {panels, count, cols, ChooseTiling(args.cols, unit)}, args.output,
      activation,
      [&](Range tile, std::byte* packed, std::byte* staging) {
        const int height = static_cast<int>(Size(tile));
        // The scales come first: each is a long chain, and these overlap.
        float* const scales =
            reinterpret_cast<internal::IntTileHeader*>(packed)->scales;
        for (int r = 0; r < height; ++r) {
          scales[r] = rows.Scale(kernels, tile.begin + r);
        }
        for (int r = 0; r < height; ++r) {
          const Int* const codes =
              rows.Codes(kernels, tile.begin + r, scales[r],
                         reinterpret_cast<Int*>(staging));
          unit.pack_row(args, codes, r, height, packed);
        }
      },
      [&](const internal::Tile& tile) { unit.multiply(args, tile); });
}

template <typename X, typename Int, typename Rows>
absl::Status RunToFloats(Call& call, MatrixView<const X> x, int32_t zero_point,
                         const IntWeights<Int>& weights, MatrixView<float> y,
                         const IntOptions& options, const Rows& rows) {
  IntArgs args = {};
  args.unsigned_codes = std::is_unsigned_v<X>;
  args.zero_point = zero_point;
  NARROWMM_ASSIGN_OR_RETURN(
      args.output,
      internal::CheckedOutput(call, {"x", x}, Access::Packed(weights), y,
                              options.epilogue, options.channels));
  return Run(call, weights, args, y.rows(), OutputCols(args.output, y), rows,
             options.epilogue.activation);
}

// Activations that are quantized already. `scales` has a row for each of
// theirs, if need be through a stride of 0.
template <typename Int, typename X>
struct CodeRows {
  float Scale(const RowKernels<Int>& /*kernels*/, int64_t m) const {
    return scales.empty() ? 0 : scales(m, 0);
  }
  const Int* Codes(const RowKernels<Int>& /*kernels*/, int64_t m,
                   float /*scale*/, Int* /*staging*/) const {
    return reinterpret_cast<const Int*>(codes.row(m));
  }

  MatrixView<const X> codes;
  MatrixView<const float> scales;
};

// f32 activations, quantized by `rule` or else by a scale for each row.
template <typename Int>
struct ValueRows {
  float Scale(const RowKernels<Int>& kernels, int64_t m) const {
    return rule != nullptr ? rule->scale
                           : kernels.set->choose_scale(x.row(m), x.cols());
  }
  const Int* Codes(const RowKernels<Int>& kernels, int64_t m, float scale,
                   Int* staging) const {
    if (rule != nullptr) {
      kernels.quantize(x.row(m), staging, x.cols(), *rule, false);
    } else {
      kernels.Quantize(x.row(m), x.cols(), scale, staging);
    }
    return staging;
  }

  const MatrixView<const float>& x;
  const Rule* rule;
};

template <typename Int>
absl::Status MultiplyValues(MatrixView<const float> x,
                            const IntWeights<Int>& weights, MatrixView<float> y,
                            const IntOptions& options, Context* context) {
  Call call(context, Call::kProduct);
  Rule rule = {};
  if (options.activations.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(rule,
                              internal::CheckedRule<Int>(*options.activations));
  }
  return RunToFloats(
      call, x, rule.zero_point, weights, y, options,
      ValueRows<Int>{x, options.activations.has_value() ? &rule : nullptr});
}

template <typename X, typename Int>
absl::Status MultiplyCodes(MatrixView<const X> x,
                           const IntWeights<Int>& weights, MatrixView<float> y,
                           const IntOptions& options, Context* context) {
  Call call(context, Call::kProduct);
  NARROWMM_ASSIGN_OR_RETURN(
      const Rule rule, internal::CheckedRule<X>(options.activations.value_or(
                           Quantization::FromScale(1))));
  return RunToFloats(call, x, rule.zero_point, weights, y, options,
                     CodeRows<Int, X>{x, {&rule.scale, x.rows(), 1, 0}});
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
  Call call(context, Call::kProduct);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckedRule<X>(Quantization::FromScale(1, options.zero_point))
          .status());
  NARROWMM_ASSIGN_OR_RETURN(
      const Range cols,
      internal::CheckProduct(call, {"x", x}, Access::Packed(weights), {"y", y},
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
  return Run(call, weights, args, y.rows(), cols, CodeRows<Int, X>{x, {}});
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
  if (x.format().has_offsets || x.scales().cols() > 1) {
    return internal::Invalid("x has ",
                             x.format().has_offsets ? "offsets" : "blocks",
                             ", but these weights need one scale for each row");
  }
  Call call(context, Call::kProduct);
  const internal::Operand scales("x's scales", x.scales());
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"y", y}, {scales}));
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch({scales}));
  return RunToFloats(call, x.codes(), 0, weights, y, options,
                     CodeRows<int8_t, int8_t>{x.codes(), x.scales()});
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
  NARROWMM_ASSIGN_OR_RETURN(const Tiling few, TilingFor(1, weights, context));
  NARROWMM_ASSIGN_OR_RETURN(const Tiling all,
                            TilingFor(rows, weights, context));
  return DenseScratchBytes(Access::Packed(weights), rows, {few, all}, context);
}

template <typename Int>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const IntWeights<Int>& weights,
                                    const IntOptions& options,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Tiling tiling,
                            TilingFor(rows, weights, context));
  return DenseScratchBytes(Access::Packed(weights), rows, options.channels,
                           tiling, context);
}

template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int8Weights&,
                                             const Context*);
template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int16Weights&,
                                             const Context*);
template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int8Weights&,
                                             const IntOptions&, const Context*);
template absl::StatusOr<size_t> ScratchBytes(int64_t, const Int16Weights&,
                                             const IntOptions&, const Context*);

}  // namespace narrowmm
