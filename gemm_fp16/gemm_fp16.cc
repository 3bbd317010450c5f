#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/dense/float_rows.h"
#include "narrowmm/internal/os/cpu.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::FloatKernels;
using internal::FloatProduct;
using internal::PackedPanels;
using internal::RoundedBf16Kernels;

// Null for the product with bf16_activations.
using Kind = FloatProduct FloatKernels::*;

// On other cores than AMD's, widening takes the ports that the FMAs need. A
// lesser set that is forced stands for such a core.
bool WidensOnce(int64_t rows, const Context* context) {
  constexpr int64_t kLeastRows = 32;
  return rows >= kLeastRows &&
         (internal::CpuVendor() != internal::Vendor::kAmd ||
          (context != nullptr && context->isa() != BestIsa()));
}

template <typename Stored>
Kind KindOf(int64_t rows, const typename FloatWeights<Stored>::Options& options,
            const Context* context) {
  if constexpr (internal::kIsBf16<Stored>) {
    if (options.bf16_activations) return nullptr;
    return WidensOnce(rows, context) ? &FloatKernels::tall_bf16
                                     : &FloatKernels::bf16;
  }
  if (!internal::kIsFp16<Stored>) return &FloatKernels::f32;
  return WidensOnce(rows, context) ? &FloatKernels::tall_fp16
                                   : &FloatKernels::fp16;
}

absl::StatusOr<const FloatProduct*> Choose(const internal::Call& call,
                                           Kind kind) {
  if (kind == nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                              call.Choose<RoundedBf16Kernels>());
    return &kernels->product;
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels, call.Choose<FloatKernels>());
  return &(kernels->*kind);
}

internal::Tiling TilingOf(const FloatProduct& product, int64_t cols) {
  return internal::FloatTiling(product.tile_rows, cols, product.mr,
                               product.value_bytes);
}

// For sizing scratch, which runs nothing.
absl::StatusOr<internal::Tiling> TilingFor(Kind kind, int64_t cols,
                                           const Context* context) {
  if (kind == nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(
        const auto* kernels, internal::KernelsFor<RoundedBf16Kernels>(context));
    return TilingOf(kernels->product, cols);
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            internal::KernelsFor<FloatKernels>(context));
  return TilingOf(kernels->*kind, cols);
}

// Where the weights stay in L2, it is packing that waits on memory. A tile then
// fetches the rows of x that come next.
internal::FloatArgs WithNextRows(internal::FloatArgs args, FloatView x,
                                 const internal::Tile& tile) {
  const int64_t next = tile.first_row + tile.rows;
  const int64_t weight_bytes =
      internal::CeilDiv(Size(tile.cols), internal::kPanelCols) *
      args.weights.stride;
  if (next < x.rows() && tile.share == internal::kWholeShare &&
      x.stride() == x.cols() && weight_bytes <= internal::kSmallWeightBytes) {
    args.next_rows = x.row(next);
    args.next_rows_step = internal::CeilDiv(
        tile.rows * x.row_bytes() * internal::kCacheLine, weight_bytes);
  }
  return args;
}

absl::Status Multiply(Kind kind, FloatView x, const PackedPanels& panels,
                      OutputView y, const DenseOptions& options,
                      Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(const FloatProduct* product, Choose(call, kind));
  NARROWMM_ASSIGN_OR_RETURN(
      const internal::Output output,
      internal::CheckedOutput(call, {"x", x}, panels, y, options.epilogue,
                              options.channels));
  const internal::FloatArgs args = {panels.view(), x.cols(), output};
  return internal::RunDense(
      call,
      {panels, x.rows(), OutputCols(output, y), TilingOf(*product, x.cols())},
      output,
      [&](internal::Range rows, std::byte* packed, std::byte* /*staging*/) {
        product->pack(RowsOf(x, rows), packed);
      },
      [&](const internal::Tile& tile) {
        product->multiply(WithNextRows(args, x, tile), tile);
      });
}

}  // namespace

template <typename Stored>
absl::Status MatMul(FloatView x, const FloatWeights<Stored>& weights,
                    OutputView y,
                    const typename FloatWeights<Stored>::Options& options,
                    Context* context) {
  return Multiply(KindOf<Stored>(x.rows(), options, context), x,
                  Access::Packed(weights), y,
                  {options.epilogue, options.channels}, context);
}

template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const FloatWeights<Stored>& weights,
                                    const Context* context) {
  const Kind kind = KindOf<Stored>(1, {}, context);
  NARROWMM_ASSIGN_OR_RETURN(
      const auto tall,
      TilingFor(KindOf<Stored>(rows, {}, context), weights.cols(), context));
  NARROWMM_ASSIGN_OR_RETURN(const auto plain,
                            TilingFor(kind, weights.cols(), context));
  NARROWMM_ASSIGN_OR_RETURN(
      const auto rounded, TilingFor(internal::kIsBf16<Stored> ? nullptr : kind,
                                    weights.cols(), context));
  return DenseScratchBytes(Access::Packed(weights), rows,
                           {plain, tall, rounded}, context);
}

template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(
    int64_t rows, const FloatWeights<Stored>& weights,
    const typename FloatWeights<Stored>::Options& options,
    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto tiling,
                            TilingFor(KindOf<Stored>(rows, options, context),
                                      weights.cols(), context));
  return DenseScratchBytes(Access::Packed(weights), rows, options.channels,
                           tiling, context);
}

#define NARROWMM_INSTANTIATE(Weights)                                   \
  template absl::Status MatMul(FloatView, const Weights&, OutputView,   \
                               const Weights::Options&, Context*);      \
  template absl::StatusOr<size_t> ScratchBytes(int64_t, const Weights&, \
                                               const Context*);         \
  template absl::StatusOr<size_t> ScratchBytes(                         \
      int64_t, const Weights&, const Weights::Options&, const Context*)

NARROWMM_INSTANTIATE(Fp16Weights);
NARROWMM_INSTANTIATE(Bf16Weights);
NARROWMM_INSTANTIATE(F32Weights);

}  // namespace narrowmm
