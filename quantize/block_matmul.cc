#include "narrowmm/quantize/block_matmul.h"

#include "narrowmm/base/blockwise/multiply.h"
#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

absl::Status BlockMatMul(MatrixView<const float> x, const BlockWeights& weights,
                         MatrixView<float> y, const BlockOptions& options,
                         const BlockKernels& kernels, Context* context) {
  if (options.f32_activations) {
    if (options.activations.has_value()) {
      return Invalid(
          "options.activations and options.f32_activations are both set");
    }
    return MultiplyUnquantized(x, weights, y, options.epilogue,
                               options.channels, kernels, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* quantize,
                            ChooseKernels<QuantizeKernels>(context));
  const ActivationFormat format =
      options.activations.value_or(ActivationFormat{weights.layout.block});
  BlockSource source;
  source.block = format.block;
  source.has_offsets = format.has_offsets;
  source.values = x;
  source.quantize = quantize->quantize_blocks;
  return MultiplyBlockwise(source, weights, y, options.epilogue,
                           options.channels, kernels, context);
}

absl::Status BlockMatMul(const QuantizedActivations& x,
                         const BlockWeights& weights, MatrixView<float> y,
                         const BlockOptions& options,
                         const BlockKernels& kernels, Context* context) {
  BlockSource source;
  source.block = x.format().block;
  source.has_offsets = x.format().has_offsets;
  source.codes = x.codes();
  source.scales = x.scales();
  source.offsets = x.offsets();
  return MultiplyBlockwise(source, weights, y, options.epilogue,
                           options.channels, kernels, context);
}

}  // namespace narrowmm::internal
