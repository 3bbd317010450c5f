#include "narrowmm/gemm_int/gemm_int.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/dense/float_rows.h"
#include "narrowmm/internal/runtime/call.h"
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

// The staging holds a row's codes, and then that row as f32.
template <typename Int>
int64_t CodeBytes(int64_t cols) {
  return internal::RoundUp(cols * int64_t{sizeof(Int)}, internal::kCacheLine);
}

template <typename Int>
Tiling ChooseTiling(int64_t cols, const internal::IntKernelSet<Int>& kernels) {
  return {kernels.tile_rows,
          kernels.tile_rows,
          kernels.row_bytes(cols),
          sizeof(internal::IntTileHeader),
          CodeBytes<Int>(cols) + cols * int64_t{sizeof(float)},
          kernels.on_amx};
}

bool HasZeroPoints(const internal::PackedPanels& panels) {
  return panels.version() == internal::kZeroPointVersion;
}

// Rows that fit one vector tile wait on the weights, not on the products.
template <typename Int>
internal::IntKernelSet<Int> ChooseUnit(
    const internal::IntKernelSet<Int>& vectors, const AmxIntKernels* amx,
    int64_t rows, const internal::PackedPanels& panels) {
  if constexpr (sizeof(Int) == 1) {
    const bool fits =
        panels.cols() >= internal::kAmxRun &&
        panels.cols() <= internal::LongestByteSum(HasZeroPoints(panels));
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
  return ChooseTiling(weights.cols(),
                      ChooseUnit(internal::SetFor<Int>(*kernels), amx, rows,
                                 Access::Packed(weights)));
}

// The sum of row `row` of the activations, less its zero point.
template <typename Int>
int64_t SumOfRow(const IntArgs& args, const Int* codes, int64_t row) {
  const auto sum = [&](const auto* typed) {
    // Short sums of 32 bits are what the compiler vectorizes well.
    constexpr int64_t kChunk = 1 << 15;
    int64_t total = 0;
    for (int64_t k = 0; k < args.cols; k += kChunk) {
      total += std::accumulate(
          typed + k, typed + std::min(k + kChunk, args.cols), int32_t{0});
    }
    return total;
  };
  const int64_t zero = args.row_zero_points != nullptr
                           ? args.row_zero_points[row]
                           : args.zero_point;
  return (args.unsigned_codes ? sum(reinterpret_cast<const uint8_t*>(codes))
                              : sum(codes)) -
         zero * args.cols;
}

// Multiplies the activations whose row m has rows.Scale(kernels, m, staging)
// and rows.Codes(kernels, m, scale, staging). Of `args`, the caller has set
// what concerns the activations and the output.
template <typename Int, typename Rows>
absl::Status Run(Call& call, const IntWeights<Int>& weights, IntArgs& args,
                 int64_t count, Range cols, const Rows& rows) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels, RowKernels<Int>::Choose(call));
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx, call.Choose<AmxIntKernels>());
  const internal::PackedPanels& panels = Access::Packed(weights);
  args.weights = panels.view();
  args.cols = panels.cols();
  args.channels = Size(cols);
  args.weights_have_zero_points = HasZeroPoints(panels);
  const auto unit = ChooseUnit(*kernels.set, amx, count, panels);
  return internal::RunDense(
      call, {panels, count, cols, ChooseTiling(args.cols, unit)}, args.output,
      [&](Range tile, std::byte* packed, std::byte* staging) {
        const int height = static_cast<int>(Size(tile));
        // The scales come first: each is a long chain, and these overlap.
        auto& header = *reinterpret_cast<internal::IntTileHeader*>(packed);
        float* const scales = header.scales;
        for (int r = 0; r < height; ++r) {
          scales[r] = rows.Scale(kernels, tile.begin + r, staging);
        }
        for (int r = 0; r < height; ++r) {
          const Int* const codes =
              rows.Codes(kernels, tile.begin + r, scales[r], staging);
          unit.pack_row(args, codes, r, height, packed);
          if (args.weights_have_zero_points) {
            header.sums[r] = SumOfRow(args, codes, tile.begin + r);
          }
        }
      },
      [&](const internal::Tile& tile) { unit.multiply(args, tile); });
}

template <typename Code, typename Int, typename Rows>
absl::Status RunScaled(Call& call, const internal::Operand& x,
                       int32_t zero_point, const IntWeights<Int>& weights,
                       OutputView y, const IntOptions& options,
                       const Rows& rows) {
  IntArgs args = {};
  args.unsigned_codes = std::is_unsigned_v<Code>;
  args.zero_point = zero_point;
  NARROWMM_ASSIGN_OR_RETURN(
      args.output, internal::CheckedOutput(call, x, Access::Packed(weights), y,
                                           options.epilogue, options.channels));
  return Run(call, weights, args, y.rows(), OutputCols(args.output, y), rows);
}

// Activations that are quantized already. `scales` has a row for each of
// theirs, if need be through a stride of 0.
template <typename Int, typename X>
struct CodeRows {
  float Scale(const RowKernels<Int>& /*kernels*/, int64_t m,
              std::byte* /*staging*/) const {
    return scales.empty() ? 0 : scales(m, 0);
  }
  const Int* Codes(const RowKernels<Int>& /*kernels*/, int64_t m,
                   float /*scale*/, std::byte* /*staging*/) const {
    return reinterpret_cast<const Int*>(codes.row(m));
  }

  MatrixView<const X> codes;
  MatrixView<const float> scales;
};

// Values, quantized by `rule` or else by a scale for each row.
template <typename Int>
struct ValueRows {
  float Scale(const RowKernels<Int>& kernels, int64_t m,
              std::byte* staging) const {
    if (rule != nullptr) return rule->scale;
    return kernels.set->choose_scale(Floats(kernels, m, staging), x.cols());
  }
  const Int* Codes(const RowKernels<Int>& kernels, int64_t m, float scale,
                   std::byte* staging) const {
    const float* const values = Floats(kernels, m, staging);
    auto* const codes = reinterpret_cast<Int*>(staging);
    if (rule != nullptr) {
      kernels.quantize(values, codes, x.cols(), *rule, false);
    } else {
      kernels.Quantize(values, x.cols(), scale, codes);
    }
    return codes;
  }
  const float* Floats(const RowKernels<Int>& kernels, int64_t m,
                      std::byte* staging) const {
    return FloatsOf(
        *kernels.conversions, x, m, x.cols(),
        reinterpret_cast<float*>(staging + CodeBytes<Int>(x.cols())));
  }

  const FloatView& x;
  const Rule* rule;
};

template <typename Int>
absl::Status MultiplyValues(FloatView x, const IntWeights<Int>& weights,
                            OutputView y, const IntOptions& options,
                            Context* context) {
  Call call(context, Call::kShareable);
  Rule rule = {};
  if (options.activations.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(rule,
                              internal::CheckedRule<Int>(*options.activations));
  }
  return RunScaled<Int>(
      call, {"x", x}, rule.zero_point, weights, y, options,
      ValueRows<Int>{x, options.activations.has_value() ? &rule : nullptr});
}

template <typename X, typename Int>
absl::Status MultiplyCodes(MatrixView<const X> x,
                           const IntWeights<Int>& weights, OutputView y,
                           const IntOptions& options, Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(
      const Rule rule, internal::CheckedRule<X>(options.activations.value_or(
                           Quantization::FromScale(1))));
  return RunScaled<X>(call, {"x", x}, rule.zero_point, weights, y, options,
                      CodeRows<Int, X>{x, {&rule.scale, x.rows(), 1, 0}});
}

// The largest K at which no values of the two types can overflow an int32.
template <typename X, typename Int>
int64_t LongestInt32Sum(const RawSumOptions& options,
                        bool weights_have_zero_points) {
  const auto reach = [](int64_t zero_point) {
    return std::max(std::numeric_limits<X>::max() - zero_point,
                    zero_point - std::numeric_limits<X>::min());
  };
  int64_t largest_x =
      options.row_zero_points.empty() ? reach(options.zero_point) : 1;
  for (const int32_t zero : options.row_zero_points) {
    largest_x = std::max(largest_x, reach(zero));
  }
  const int64_t largest_weight =
      weights_have_zero_points ? UINT8_MAX
                               : -int64_t{std::numeric_limits<Int>::min()};
  return INT32_MAX / (largest_x * largest_weight);
}

template <typename X>
absl::Status CheckZeroPoints(const Call& call, const RawSumOptions& options,
                             const internal::Operand& y) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckZeroPoint<X>(options.zero_point));
  if (options.row_zero_points.empty()) return absl::OkStatus();
  if (options.zero_point != 0) {
    return Invalid("zero_point and row_zero_points are both set");
  }
  const internal::Operand zeros("row_zero_points", options.row_zero_points);
  NARROWMM_RETURN_IF_ERROR(internal::CheckOptional(zeros, y.rows, "rows"));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(y, {zeros}));
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch({zeros}));
  for (const int32_t zero : options.row_zero_points) {
    NARROWMM_RETURN_IF_ERROR(internal::CheckZeroPoint<X>(zero));
  }
  return absl::OkStatus();
}

template <typename X, typename Int, typename Sum>
absl::Status SumCodes(MatrixView<const X> x, const IntWeights<Int>& weights,
                      MatrixView<Sum> y, const RawSumOptions& options,
                      Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(
      const Range cols,
      internal::CheckProduct(call, {"x", x}, Access::Packed(weights), {"y", y},
                             options.channels));
  NARROWMM_RETURN_IF_ERROR(CheckZeroPoints<X>(call, options, {"y", y}));
  IntArgs args = {};
  args.unsigned_codes = std::is_unsigned_v<X>;
  args.zero_point = options.zero_point;
  if (!options.row_zero_points.empty()) {
    args.row_zero_points = options.row_zero_points.data();
    args.zero_point = args.row_zero_points[0];
  }
  args.output.stride = y.stride();
  args.output.first_channel = cols.begin;
  if constexpr (std::is_same_v<Sum, int32_t>) {
    const int64_t longest = LongestInt32Sum<X, Int>(
        options, HasZeroPoints(Access::Packed(weights)));
    if (x.cols() > longest) {
      return Invalid("y is int32, which may overflow at K = ", x.cols(),
                     " (the limit is ", longest, "); use int64");
    }
    args.sums32 = y.data();
  } else {
    args.sums64 = y.data();
  }
  return Run(call, weights, args, y.rows(), cols, CodeRows<Int, X>{x, {}});
}

}  // namespace

absl::Status MatMul(FloatView x, const Int8Weights& weights, OutputView y,
                    const IntOptions& options, Context* context) {
  return MultiplyValues(x, weights, y, options, context);
}

absl::Status MatMul(FloatView x, const Int16Weights& weights, OutputView y,
                    const IntOptions& options, Context* context) {
  return MultiplyValues(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options, Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options, Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    OutputView y, const IntOptions& options, Context* context) {
  return MultiplyCodes(x, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options, Context* context) {
  if (x.format().has_offsets || x.scales().cols() > 1) {
    return Invalid("x has ", x.format().has_offsets ? "offsets" : "blocks",
                   ", but these weights need one scale for each row");
  }
  Call call(context, Call::kShareable);
  const internal::Operand scales("x's scales", x.scales());
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"y", y}, {scales}));
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch({scales}));
  return RunScaled<int8_t>(call, {"x", x.codes()}, 0, weights, y, options,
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
