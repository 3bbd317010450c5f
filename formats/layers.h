// Finding the quantized layers among a checkpoint's tensors.

#ifndef NARROWMM_FORMATS_LAYERS_H_
#define NARROWMM_FORMATS_LAYERS_H_

#include <vector>

#include "narrowmm/formats/quantization_config.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

// Whether a tensor of a safetensors file may hold a layer's codes.
bool MayHoldCodes(const Tensor& tensor);

struct Gathering {
  QuantizationConfig config;
  // Otherwise a layer may have further tensors in a shard that was not read.
  bool is_whole_model = true;
  // Leaves each layer's own tensors in the list too.
  bool keeps_parts = false;
};

// Replaces each layer's tensors with one, NAME.weight, that has a `layer`. What
// is wrong with a layer goes into its status, and its tensors then stay too.
void GatherLayers(const Gathering& gathering, std::vector<Tensor>& tensors);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_LAYERS_H_
