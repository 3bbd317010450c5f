// Making BlockWeights in a GGUF type of floating-point ones.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/dense/source_weights.h"

namespace narrowmm::internal {

// `type` is the class that has the codec. `importance` is empty, or has a value
// for each column.
absl::StatusOr<BlockWeights> QuantizeToCodec(CodecFinder codec, PackedType type,
                                             const SourceWeights& weights,
                                             absl::Span<const float> importance,
                                             Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_GGUF_H_
