// The kernels of floating-point weights. From p = 0, for each k in turn,
// padding included:
//
//   p = fma(x[k], w[k], p)
//
// and p goes to the epilogue. With bf16_activations, x is rounded to bf16, and
// k goes 1, 0, 3, 2 and so on. A subnormal x or w then counts as a zero of its
// sign, as does a p that is below 2^-126 once it is rounded to 24 bits. That is
// what x86's vdpbf16ps computes.

#ifndef NARROWMM_GEMM_FP16_KERNEL_H_
#define NARROWMM_GEMM_FP16_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/gemm_fp16/layout.h"
#include "narrowmm/internal/dense/tile.h"

namespace narrowmm::internal {

struct FloatArgs {
  Panels weights;
  int64_t cols;
  Output output;
  // Unless the step is 0, these bytes are prefetched in place of the weights: a
  // step of them for each cache line that is read.
  const void* next_rows = nullptr;
  int64_t next_rows_step = 0;
};

struct FloatProduct {
  int tile_rows;
  int mr;
  int value_bytes;  // Of a packed activation.
  PackFloatRows pack;
  void (*multiply)(const FloatArgs& args, const Tile& tile);
};

struct FloatKernels {
  FloatProduct fp16;
  FloatProduct bf16;
  FloatProduct f32;
  // For many rows: these widen each chunk of a panel once for all of them.
  FloatProduct tall_fp16;
  FloatProduct tall_bf16;

  // For packing weights, which are finite. Each rounds to nearest even. `count`
  // is a multiple of kPanelCols.
  void (*floats_to_fp16)(const float* from, Float16* to, int64_t count);
  void (*bf16_to_fp16)(const BFloat16* from, Float16* to, int64_t count);
  void (*floats_to_bf16)(const float* from, BFloat16* to, int64_t count);
};

struct RoundedBf16Kernels {
  FloatProduct product;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_KERNEL_H_
