// The fp16 kernels. From p = 0, for each k in turn, padding included:
//
//   p = fma(x[k], w[k], p)
//
// and p goes to the epilogue.

#ifndef NARROWMM_GEMM_FP16_KERNEL_H_
#define NARROWMM_GEMM_FP16_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/kernel.h"
#include "narrowmm/gemm_fp16/layout.h"

namespace narrowmm::internal {

struct Fp16Args {
  Panels weights;
  int64_t cols;
  Output output;
};

struct Fp16Kernels {
  int tile_rows;

  void (*pack_tile)(const float* x, int64_t stride, int64_t rows, int64_t cols,
                    std::byte* tile);
  void (*multiply)(const Fp16Args& args, const Tile& tile);

  // For packing weights. `count` is a multiple of kPanelCols.
  void (*narrow_floats)(const float* from, Float16* to, int64_t count);
  void (*narrow_bfloats)(const BFloat16* from, Float16* to, int64_t count);

  static const Fp16Kernels kBaseline, kAvx2, kAvx512, kNeonDot;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_KERNEL_H_
