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
      [&](internal::Range rows, std::byte* packed, std::byte* /*staging*/) {
        kernels->pack_tile(x.row(rows.begin), x.stride(), Size(rows), x.cols(),
                           packed);
      },
      [&](const internal::Tile& tile) { product.multiply(args, tile); });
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
