// The quantize kernels. Each works on one run of consecutive values.

#ifndef NARROWMM_QUANTIZE_KERNEL_H_
#define NARROWMM_QUANTIZE_KERNEL_H_

#include <cstdint>

#include "narrowmm/base/element_type.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// code  = clamp(round(value * multiplier) + zero_point, min, max)
// value = float(code - zero_point) * scale
struct Rule {
  // As the multiplier, it stands for value / scale.
  static constexpr float kDivides = 0;

  float scale;
  float multiplier;
  int32_t zero_point;
  int32_t min;
  int32_t max;
};

// `stream` lets the kernel write past the caches.
template <typename From, typename To>
using Elementwise = void (*)(const From* from, To* to, int64_t count,
                             const Rule& rule, bool stream);

// Rows of f32 beside rows of a narrower type. Strides count elements.
struct RowPairs {
  int64_t rows;
  int64_t cols;
  float* floats;
  int64_t floats_stride;
  void* narrow;
  int64_t narrow_stride;
};

// For a few short rows, which a call for each would slow down.
struct RowConversions {
  void (*narrow)(const RowPairs& rows, const Rule& rule);
  void (*widen)(const RowPairs& rows, const Rule& rule);
};

// How far values reach below 0 and above it, as the bits of two magnitudes.
// Those order as the magnitudes do, with NaN on top.
struct Reach {
  int32_t below;
  int32_t above;
};

struct QuantizeKernels {
  Elementwise<float, int8_t> to_int8;
  Elementwise<float, uint8_t> to_uint8;
  Elementwise<float, int16_t> to_int16;
  Elementwise<int8_t, float> from_int8;
  Elementwise<uint8_t, float> from_uint8;
  Elementwise<int16_t, float> from_int16;
  Elementwise<float, Float16> to_float16;
  Elementwise<float, BFloat16> to_bfloat16;
  Elementwise<Float16, float> from_float16;
  Elementwise<BFloat16, float> from_bfloat16;
  RowConversions rows[kElementTypes];  // By ElementType.

  // For each block, where `offsets` is null and where it is not:
  //
  //   offset = 0                   offset = max * 0.5 + min * 0.5 + 0
  //   scale = max |x| / 127        scale = (max * 0.5 - min * 0.5) / 127
  //
  //   code = clamp(round((x - offset) * (1 / scale)), -127, 127)
  //
  // If 1 / scale overflows, the scale and codes are 0. If an x is not finite,
  // the scale is NaN, and the offset and codes are 0.
  void (*quantize_blocks)(const float* x, int64_t cols, int64_t block,
                          int8_t* codes, float* scales, float* offsets);

  // x = fma(code, scale, offsets ? offset : -0)
  void (*dequantize_blocks)(const int8_t* codes, const float* scales,
                            const float* offsets, int64_t cols, int64_t block,
                            float* x);

  Reach (*reach)(const float* values, int64_t count);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_QUANTIZE_KERNEL_H_
