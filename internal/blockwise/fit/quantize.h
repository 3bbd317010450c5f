// Making plain BlockWeights of floating-point ones.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_QUANTIZE_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_QUANTIZE_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/internal/blockwise/fit/block.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

// `importance` is empty, or has a value for each column.
absl::StatusOr<BlockWeights> QuantizeWeights(
    Call& call, const SourceWeights& weights, BlockFormat format, FitBlock fit,
    absl::Span<const float> importance = {});

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_QUANTIZE_H_
