// What the blockwise families' MatMul comes down to.

#ifndef NARROWMM_QUANTIZE_BLOCK_MATMUL_H_
#define NARROWMM_QUANTIZE_BLOCK_MATMUL_H_

#include "absl/status/status.h"
#include "narrowmm/base/blockwise/kernel.h"
#include "narrowmm/base/blockwise/weights.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"

namespace narrowmm::internal {

absl::Status BlockMatMul(MatrixView<const float> x, const BlockWeights& weights,
                         MatrixView<float> y, const BlockOptions& options,
                         const BlockKernels& kernels, Context* context);

absl::Status BlockMatMul(const QuantizedActivations& x,
                         const BlockWeights& weights, MatrixView<float> y,
                         const BlockOptions& options,
                         const BlockKernels& kernels, Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_QUANTIZE_BLOCK_MATMUL_H_
