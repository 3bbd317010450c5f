// Making DenseWeights of a checkpoint's quantized layer.

#ifndef NARROWMM_FORMATS_LAYER_IMPORT_H_
#define NARROWMM_FORMATS_LAYER_IMPORT_H_

#include "absl/status/statusor.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/quantized_layer.h"

namespace narrowmm::internal {

// For a layer whose status is OK. The options only guide the choice of format.
absl::StatusOr<DenseWeights> ImportLayer(const QuantizedLayer& layer,
                                         const ImportOptions& options,
                                         Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_LAYER_IMPORT_H_
