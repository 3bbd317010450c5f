#ifndef NARROWMM_QUANTIZE_MATMUL_OPTIONS_H_
#define NARROWMM_QUANTIZE_MATMUL_OPTIONS_H_

#include <optional>

#include "narrowmm/base/dense_options.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/quantization.h"

namespace narrowmm {

// The options of every family, for weights whose format is known only at run
// time. Setting one that their format does not have is an error.
struct MatMulOptions {
  Epilogue epilogue = {};
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;

  // For blockwise formats: see BlockOptions::activations. Here a block of 0
  // stands for that of the weights.
  std::optional<ActivationFormat> activations = std::nullopt;
  // See BlockOptions::f32_activations. Floating-point formats never quantize x,
  // so they take it too.
  bool f32_activations = false;

  // For int8 with whole rows, and int16: see IntOptions::activations.
  std::optional<Quantization> quantization = std::nullopt;

  // For bf16: see Bf16Options::bf16_activations.
  bool bf16_activations = false;
};

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_MATMUL_OPTIONS_H_
