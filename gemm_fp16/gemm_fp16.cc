#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::FloatTiling;
using internal::HalfKernels;
using internal::PackedPanels;

using Kind = internal::HalfProduct HalfKernels::*;

// Where the weights stay in L2, it is packing that waits on memory. A tile then
// fetches the rows of x that come next.
internal::HalfArgs WithNextRows(internal::HalfArgs args,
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
  internal::Call call(context, internal::Call::kProduct);
  NARROWMM_ASSIGN_OR_RETURN(const HalfKernels* kernels,
                            call.Choose<HalfKernels>());
  NARROWMM_ASSIGN_OR_RETURN(
      const internal::Output output,
      internal::CheckedOutput(call, {"x", x}, panels, y, options.epilogue,
                              options.channels));
  const internal::HalfProduct product = kernels->*kind;
  const internal::HalfArgs args = {panels.view(), x.cols(), output};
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
  NARROWMM_ASSIGN_OR_RETURN(const HalfKernels* kernels,
                            internal::KernelsFor<HalfKernels>(context));
  const internal::Tiling tiling =
      FloatTiling((kernels->*kind).tile_rows, panels.cols());
  return options == nullptr ? DenseScratchBytes(panels, rows, {tiling}, context)
                            : DenseScratchBytes(panels, rows, options->channels,
                                                tiling, context);
}

}  // namespace

absl::Status MatMul(MatrixView<const float> x, const Fp16Weights& weights,
                    MatrixView<float> y, const DenseOptions& options,
                    Context* context) {
  return Multiply(&HalfKernels::fp16, x, Access::Packed(weights), y, options,
                  context);
}

absl::Status MatMul(MatrixView<const float> x, const Bf16Weights& weights,
                    MatrixView<float> y, const DenseOptions& options,
                    Context* context) {
  return Multiply(&HalfKernels::bf16, x, Access::Packed(weights), y, options,
                  context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp16Weights& weights,
                                    const Context* context) {
  return Scratch(&HalfKernels::fp16, rows, Access::Packed(weights), nullptr,
                 context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Bf16Weights& weights,
                                    const Context* context) {
  return Scratch(&HalfKernels::bf16, rows, Access::Packed(weights), nullptr,
                 context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp16Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context) {
  return Scratch(&HalfKernels::fp16, rows, Access::Packed(weights), &options,
                 context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Bf16Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context) {
  return Scratch(&HalfKernels::bf16, rows, Access::Packed(weights), &options,
                 context);
}

}  // namespace narrowmm
