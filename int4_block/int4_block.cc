#include "narrowmm/int4_block/int4_block.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/blockwise/multiply.h"
#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/quantize/block_source.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Int4Kernels;

absl::Status Multiply(const internal::BlockSource& x,
                      const Int4Weights& weights, MatrixView<float> y,
                      const Int4Options& options, Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Int4Kernels* kernels,
                            internal::ChooseKernels<Int4Kernels>(context));
  return internal::MultiplyBlockwise(x, Access::Packed(weights), y,
                                     options.epilogue, options.channels,
                                     kernels->blocks, context);
}

}  // namespace

absl::Status MatMul(MatrixView<const float> x, const Int4Weights& weights,
                    MatrixView<float> y, const Int4Options& options,
                    Context* context) {
  const ActivationFormat format =
      options.activations.value_or(ActivationFormat{weights.format().block});
  NARROWMM_ASSIGN_OR_RETURN(const internal::BlockSource source,
                            internal::AsBlockSource(x, format, context));
  return Multiply(source, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int4Weights& weights,
                    MatrixView<float> y, const Int4Options& options,
                    Context* context) {
  return Multiply(internal::AsBlockSource(x), weights, y, options, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Int4Kernels* kernels,
                            internal::ChooseKernels<Int4Kernels>(context));
  return internal::BlockwiseScratchBytes(Access::Packed(weights), rows,
                                         kernels->blocks, context);
}

}  // namespace narrowmm
