#include "narrowmm/int4_block/int4_block.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/multiply.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::AmxInt4Kernels;
using internal::BlockUnits;
using internal::Int4Kernels;

BlockUnits UnitsOf(const Int4Kernels* kernels, const AmxInt4Kernels* amx) {
  return {&kernels->blocks, amx != nullptr ? &amx->codes : nullptr};
}

absl::StatusOr<BlockUnits> UnitsFor(const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            internal::KernelsFor<Int4Kernels>(context));
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx,
                            internal::KernelsFor<AmxInt4Kernels>(context));
  return UnitsOf(kernels, amx);
}

template <typename X>
absl::Status Multiply(const X& x, const Int4Weights& weights,
                      MatrixView<float> y, const BlockOptions& options,
                      Context* context) {
  internal::Call call(context, internal::Call::kProduct);
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels, call.Choose<Int4Kernels>());
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx, call.Choose<AmxInt4Kernels>());
  return MultiplyBlockwise(call, UnitsOf(kernels, amx), x,
                           Access::Packed(weights), y, options);
}

}  // namespace

absl::Status MatMul(MatrixView<const float> x, const Int4Weights& weights,
                    MatrixView<float> y, const BlockOptions& options,
                    Context* context) {
  return Multiply(x, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int4Weights& weights,
                    MatrixView<float> y, const BlockOptions& options,
                    Context* context) {
  return Multiply(x, weights, y, options, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockUnits units, UnitsFor(context));
  return BlockwiseScratchBytes(units, Access::Packed(weights), rows, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const BlockOptions& options,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockUnits units, UnitsFor(context));
  return BlockwiseScratchBytes(units, Access::Packed(weights), rows, options,
                               context);
}

}  // namespace narrowmm
