#include "narrowmm/int4_block/int4_block.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/multiply.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::AmxInt4Kernels;
using internal::BlockUnits;

BlockUnits UnitsOf(const AmxInt4Kernels* amx) {
  return {internal::FindCodec<internal::Q4SymmetricCodec>,
          amx != nullptr ? &amx->codes : nullptr};
}

absl::StatusOr<BlockUnits> UnitsFor(const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx,
                            internal::KernelsFor<AmxInt4Kernels>(context));
  return UnitsOf(amx);
}

template <typename X>
absl::Status Multiply(const X& x, const Int4Weights& weights, OutputView y,
                      const BlockOptions& options, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx, call.Choose<AmxInt4Kernels>());
  return MultiplyBlockwise(call, UnitsOf(amx), x, Access::Packed(weights), y,
                           options);
}

}  // namespace

absl::Status MatMul(FloatView x, const Int4Weights& weights, OutputView y,
                    const BlockOptions& options, Context* context) {
  return Multiply(x, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const Int4Weights& weights,
                    OutputView y, const BlockOptions& options,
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
