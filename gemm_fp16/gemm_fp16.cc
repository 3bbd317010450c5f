#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/call.h"
#include "narrowmm/base/dense.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/layout.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Fp16Kernels;

using internal::FloatTiling;

}  // namespace

absl::Status MatMul(MatrixView<const float> x, const Fp16Weights& weights,
                    MatrixView<float> y, const DenseOptions& options,
                    Context* context) {
  const internal::PackedPanels& panels = Access::Packed(weights);
  NARROWMM_ASSIGN_OR_RETURN(const Fp16Kernels* kernels,
                            internal::ChooseKernels<Fp16Kernels>(context));
  NARROWMM_ASSIGN_OR_RETURN(
      const internal::Output output,
      internal::CheckedOutput({"x", x}, panels, y, options.epilogue,
                              options.channels));
  const internal::Fp16Args args = {panels.view(), x.cols(), output};
  return internal::RunDense(
      {panels, x.rows(), OutputCols(output, y),
       FloatTiling(kernels->tile_rows, x.cols())},
      context,
      [&](internal::Range rows, std::byte* packed, std::byte* /*staging*/) {
        kernels->pack_tile(x.row(rows.begin), x.stride(), Size(rows), x.cols(),
                           packed);
      },
      [&](const internal::Tile& tile) { kernels->multiply(args, tile); });
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp16Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Fp16Kernels* kernels,
                            internal::ChooseKernels<Fp16Kernels>(context));
  return internal::DenseScratchBytes(
      Access::Packed(weights), rows,
      {FloatTiling(kernels->tile_rows, weights.cols())}, context);
}

}  // namespace narrowmm
