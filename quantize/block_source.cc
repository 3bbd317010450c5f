#include "narrowmm/quantize/block_source.h"

#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

absl::StatusOr<BlockSource> AsBlockSource(MatrixView<const float> x,
                                          ActivationFormat format,
                                          const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* kernels,
                            ChooseKernels<QuantizeKernels>(context));
  BlockSource source;
  source.block = format.block;
  source.has_offsets = format.asymmetric;
  source.values = x;
  source.quantize = kernels->quantize_blocks;
  return source;
}

BlockSource AsBlockSource(const QuantizedActivations& x) {
  BlockSource source;
  source.block = x.format().block;
  source.has_offsets = x.format().asymmetric;
  source.codes = x.codes();
  source.scales = x.scales();
  source.offsets = x.offsets();
  return source;
}

}  // namespace narrowmm::internal
