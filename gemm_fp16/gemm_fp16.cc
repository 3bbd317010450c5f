#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::FloatKernels;
using internal::FloatTiling;
using internal::PackedPanels;

using Kind = internal::FloatProduct FloatKernels::*;

template <typename Stored>
constexpr Kind kProductOf = internal::kIsFp16<Stored>   ? &FloatKernels::fp16
                            : internal::kIsBf16<Stored> ? &FloatKernels::bf16
                                                        : &FloatKernels::f32;

// Where the weights stay in L2, it is packing that waits on memory. A tile then
// fetches the rows of x that come next.
internal::FloatArgs WithNextRows(internal::FloatArgs args,
                                 MatrixView<const float> x,
                                 const internal::Tile& tile) {
  const int64_t next = tile.first_row + tile.rows;
  const int64_t weight_bytes =
      internal::CeilDiv(Size(tile.cols), internal::kPanelCols) *
      args.weights.stride;
  if (next < x.rows() && tile.share == internal::kWholeShare &&
      x.stride() == x.cols() && weight_bytes <= internal::kSmallWeightBytes) {
    args.next_rows = x.row(next);
    args.next_rows_step = internal::CeilDiv(
        tile.rows * x.cols() * int64_t{sizeof(float)} * internal::kCacheLine,
        weight_bytes);
  }
  return args;
}

absl::Status Multiply(Kind kind, MatrixView<const float> x,
                      const PackedPanels& panels, MatrixView<float> y,
                      const DenseOptions& options, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(const FloatKernels* kernels,
                            call.Choose<FloatKernels>());
  NARROWMM_ASSIGN_OR_RETURN(
      const internal::Output output,
      internal::CheckedOutput(call, {"x", x}, panels, y, options.epilogue,
                              options.channels));
  const internal::FloatProduct product = kernels->*kind;
  const internal::FloatArgs args = {panels.view(), x.cols(), output};
  return internal::RunDense(
      call,
      {panels, x.rows(), OutputCols(output, y),
       FloatTiling(product.tile_rows, x.cols())},
      output, options.epilogue.activation,
      [&](internal::Range rows, std::byte* packed, std::byte* /*staging*/) {
        kernels->pack_tile(x.row(rows.begin), x.stride(), Size(rows), x.cols(),
                           packed);
      },
      [&](const internal::Tile& tile) {
        product.multiply(WithNextRows(args, x, tile), tile);
      });
}

// Without `options`, for any call of up to that many rows.
absl::StatusOr<size_t> Scratch(Kind kind, int64_t rows,
                               const PackedPanels& panels,
                               const DenseOptions* options,
                               const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const FloatKernels* kernels,
                            internal::KernelsFor<FloatKernels>(context));
  const internal::Tiling tiling =
      FloatTiling((kernels->*kind).tile_rows, panels.cols());
  return options == nullptr ? DenseScratchBytes(panels, rows, {tiling}, context)
                            : DenseScratchBytes(panels, rows, options->channels,
                                                tiling, context);
}

}  // namespace

template <typename Stored>
absl::Status MatMul(MatrixView<const float> x,
                    const FloatWeights<Stored>& weights, MatrixView<float> y,
                    const DenseOptions& options, Context* context) {
  return Multiply(kProductOf<Stored>, x, Access::Packed(weights), y, options,
                  context);
}

template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const FloatWeights<Stored>& weights,
                                    const Context* context) {
  return Scratch(kProductOf<Stored>, rows, Access::Packed(weights), nullptr,
                 context);
}

template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const FloatWeights<Stored>& weights,
                                    const DenseOptions& options,
                                    const Context* context) {
  return Scratch(kProductOf<Stored>, rows, Access::Packed(weights), &options,
                 context);
}

#define NARROWMM_INSTANTIATE(Weights)                                   \
  template absl::Status MatMul(MatrixView<const float>, const Weights&, \
                               MatrixView<float>, const DenseOptions&,  \
                               Context*);                               \
  template absl::StatusOr<size_t> ScratchBytes(int64_t, const Weights&, \
                                               const Context*);         \
  template absl::StatusOr<size_t> ScratchBytes(                         \
      int64_t, const Weights&, const DenseOptions&, const Context*)

NARROWMM_INSTANTIATE(Fp16Weights);
NARROWMM_INSTANTIATE(Bf16Weights);
NARROWMM_INSTANTIATE(F32Weights);

}  // namespace narrowmm
