#ifndef NARROWMM_QUANTIZE_BLOCK_OPTIONS_H_
#define NARROWMM_QUANTIZE_BLOCK_OPTIONS_H_

#include <optional>

#include "narrowmm/base/dense_options.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm {

// For multiplying by weights that have parameters per block.
struct BlockOptions {
  Epilogue epilogue = {};
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;
  // How a floating-point x is quantized. Unless set, it is symmetric with the
  // weights' block. The block must be a multiple of 16 or hold the whole row.
  std::optional<ActivationFormat> activations = std::nullopt;
  // Leaves x unquantized, for layers whose outliers would flatten the other
  // values of their block. Each output is then one chain of fused multiply-adds
  // with the unpacked weights. `activations` must not be set. Weights that were
  // packed or imported for f32 activations do so unless `activations` is set.
  bool f32_activations = false;
};

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_BLOCK_OPTIONS_H_
