#include "narrowmm/gemm_fp16/fp8.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/fp8_kernel.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/dense/float_rows.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Fp8Kernels;

internal::Tiling TilingFor(const Fp8Kernels& kernels,
                           const Fp8Weights& weights) {
  return internal::FloatTiling(internal::kFp8TileRows, weights.cols(),
                               kernels.mr);
}

}  // namespace

absl::Status MatMul(FloatView x, const Fp8Weights& weights, OutputView y,
                    const DenseOptions& options, Context* context) {
  const internal::PackedPanels& panels = Access::Packed(weights);
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels, call.Choose<Fp8Kernels>());
  NARROWMM_ASSIGN_OR_RETURN(
      const internal::Output output,
      internal::CheckedOutput(call, {"x", x}, panels, y, options.epilogue,
                              options.channels));
  const internal::Fp8Args args = {panels.view(), x.cols(),
                                  panels.shape().details[0], output};
  return internal::RunDense(
      call,
      {panels, x.rows(), OutputCols(output, y), TilingFor(*kernels, weights)},
      output,
      [&](internal::Range rows, std::byte* packed, std::byte* /*staging*/) {
        kernels->pack(RowsOf(x, rows), packed);
      },
      [&](const internal::Tile& tile) { kernels->multiply(args, tile); });
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp8Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            internal::KernelsFor<Fp8Kernels>(context));
  return DenseScratchBytes(Access::Packed(weights), rows,
                           {TilingFor(*kernels, weights)}, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp8Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            internal::KernelsFor<Fp8Kernels>(context));
  return DenseScratchBytes(Access::Packed(weights), rows, options.channels,
                           TilingFor(*kernels, weights), context);
}

}  // namespace narrowmm
