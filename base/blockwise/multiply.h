// The driver for blockwise weights times int8 or f32 activations.

#ifndef NARROWMM_BASE_BLOCKWISE_MULTIPLY_H_
#define NARROWMM_BASE_BLOCKWISE_MULTIPLY_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/blockwise/kernel.h"
#include "narrowmm/base/blockwise/weights.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm::internal {

// Activations: `values` and the kernel that quantizes a row of them, or else
// `codes`, `scales` and `offsets`.
struct BlockSource {
  int64_t block = 0;
  bool has_offsets = false;

  MatrixView<const float> values;
  void (*quantize)(const float* x, int64_t cols, int64_t block, int8_t* codes,
                   float* scales, float* offsets) = nullptr;

  MatrixView<const int8_t> codes;
  MatrixView<const float> scales;
  MatrixView<const float> offsets;
};

// Validates everything, then multiplies.
absl::Status MultiplyBlockwise(const BlockSource& x,
                               const BlockWeights& weights, MatrixView<float> y,
                               const Epilogue& epilogue,
                               std::optional<ChannelRange> channels,
                               const BlockKernels& kernels, Context* context);

// The same with no quantizing.
absl::Status MultiplyUnquantized(MatrixView<const float> x,
                                 const BlockWeights& weights,
                                 MatrixView<float> y, const Epilogue& epilogue,
                                 std::optional<ChannelRange> channels,
                                 const BlockKernels& kernels, Context* context);

// Enough for activations of any format.
absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockWeights& weights,
                                             int64_t rows,
                                             const BlockKernels& kernels,
                                             const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_BLOCKWISE_MULTIPLY_H_
