// The int8 and int16 kernels. With the exact integer
//
//   S = sum over k of (a[k] - the row's zero point) * (w[k] - the channel's)
//
// either S itself is stored, or the epilogue gets
//
//   p = (float(S) * the channel's scale) * the row's scale

#ifndef NARROWMM_GEMM_INT_KERNEL_H_
#define NARROWMM_GEMM_INT_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/layout.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/simd/amx.h"

namespace narrowmm::internal {

// A sum of this many products of bytes fits in 32 bits, whatever the zero point
// of the activations.
constexpr int64_t LongestByteSum(bool weights_have_zero_points) {
  return weights_have_zero_points ? 32768 : 65536;
}

// A packed tile of activations holds this and then, run after run, the codes of
// each row in the form that the target multiplies.
struct alignas(kCacheLine) IntTileHeader {
  float scales[kAmxRows];
  // For int16: at least the largest sum of squared codes among the rows.
  double squared_norm;
  // If the weights have zero points: each row's sum of codes less its own.
  int64_t sums[kAmxRows];
};

struct IntArgs {
  Panels weights;
  int64_t cols;
  int64_t channels;     // How many are computed.
  bool unsigned_codes;  // Whether 8-bit activations are uint8.
  int32_t zero_point;
  // Null, or those of the rows. `zero_point` is then one of them.
  const int32_t* row_zero_points;
  bool weights_have_zero_points;
  // At most one of these two is set. It then takes the place of output.y.
  int32_t* sums32;
  int64_t* sums64;
  Output output;
};

template <typename Int>
struct IntKernelSet {
  int tile_rows;
  // The size of a packed row.
  int64_t (*row_bytes)(int64_t cols);
  // The scale for quantizing these values: 0 if its reciprocal would overflow,
  // NaN if a value is not finite.
  float (*choose_scale)(const float* values, int64_t count);
  // Writes row `row` of a packed tile that has `rows`, but for its scale. Row 0
  // must come first.
  void (*pack_row)(const IntArgs& args, const Int* codes, int row, int rows,
                   std::byte* tile);
  void (*multiply)(const IntArgs& args, const Tile& tile);

  bool on_amx = false;
};

struct IntKernels {
  IntKernelSet<int8_t> bytes;
  IntKernelSet<int16_t> shorts;
};

// These take K from kAmxRun to LongestByteSum.
struct AmxIntKernels {
  IntKernelSet<int8_t> bytes;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_INT_KERNEL_H_
