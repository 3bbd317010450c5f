// The kernels of unpacked weights. From y = 0, for each k in turn:
//
//   y = fma(x[k], w[k], y)

#ifndef NARROWMM_GEMM_FP16_UNPACKED_KERNEL_H_
#define NARROWMM_GEMM_FP16_UNPACKED_KERNEL_H_

#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/dense/tile.h"

namespace narrowmm::internal {

// A call has enough rows to repay the transposing, and few enough for L2.
constexpr int64_t kUnpackedRows = 96;

// Up to kUnpackedRows by kPanelCols outputs. None of the sizes is 0.
struct UnpackedArgs {
  FloatRows x;
  int64_t channels;
  int64_t weights_stride;
  float* y;
  int64_t y_stride;
};

struct UnpackedKernels {
  template <typename Stored>
  using Kernel = void (*)(const UnpackedArgs& args, const Stored* weights);

  Kernel<float> f32;
  Kernel<Float16> fp16;
  Kernel<BFloat16> bf16;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_UNPACKED_KERNEL_H_
