// What the blockwise families' MatMul and ScratchBytes come down to.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_MULTIPLY_H_
#define NARROWMM_INTERNAL_BLOCKWISE_MULTIPLY_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm::internal {

// What a family brings to a product.
struct BlockUnits {
  CodecFinder plain;  // It has the kernels for plain layouts.
  // Null, or kernels for plain weights in segments of kAmxRun or more.
  const CodeKernels* amx_for_long_segments;
};

// Each validates everything, then multiplies.
absl::Status MultiplyBlockwise(Call& call, const BlockUnits& units, FloatView x,
                               const BlockWeights& weights, OutputView y,
                               const BlockOptions& options);
absl::Status MultiplyBlockwise(Call& call, const BlockUnits& units,
                               const QuantizedActivations& x,
                               const BlockWeights& weights, OutputView y,
                               const BlockOptions& options);

// Enough for activations of any format.
absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockUnits& units,
                                             const BlockWeights& weights,
                                             int64_t rows,
                                             const Context* context);
// Enough for just that call.
absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockUnits& units,
                                             const BlockWeights& weights,
                                             int64_t rows,
                                             const BlockOptions& options,
                                             const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_MULTIPLY_H_
