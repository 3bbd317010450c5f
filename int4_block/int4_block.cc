#include "narrowmm/int4_block/int4_block.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/blockwise/multiply.h"
#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/quantize/block_matmul.h"

namespace narrowmm {

using internal::Access;
using internal::ChooseKernels;
using internal::Int4Kernels;

absl::Status MatMul(MatrixView<const float> x, const Int4Weights& weights,
                    MatrixView<float> y, const BlockOptions& options,
                    Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<Int4Kernels>(context));
  return BlockMatMul(x, Access::Packed(weights), y, options, kernels->blocks,
                     context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int4Weights& weights,
                    MatrixView<float> y, const BlockOptions& options,
                    Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<Int4Kernels>(context));
  return BlockMatMul(x, Access::Packed(weights), y, options, kernels->blocks,
                     context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<Int4Kernels>(context));
  return BlockwiseScratchBytes(Access::Packed(weights), rows, kernels->blocks,
                               context);
}

}  // namespace narrowmm
