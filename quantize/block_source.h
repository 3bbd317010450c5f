// Activations as the blockwise driver takes them.

#ifndef NARROWMM_QUANTIZE_BLOCK_SOURCE_H_
#define NARROWMM_QUANTIZE_BLOCK_SOURCE_H_

#include "absl/status/statusor.h"
#include "narrowmm/base/blockwise/multiply.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm::internal {

absl::StatusOr<BlockSource> AsBlockSource(MatrixView<const float> x,
                                          ActivationFormat format,
                                          const Context* context);

BlockSource AsBlockSource(const QuantizedActivations& x);

}  // namespace narrowmm::internal

#endif  // NARROWMM_QUANTIZE_BLOCK_SOURCE_H_
