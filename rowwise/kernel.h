// The rowwise kernels, each for one row that is not empty. Sums along it are in
// SumInFixedOrder's order, and what is done once for the row is in f64.
//
//   RMS norm     t = x * scale
//   layer norm   t = fma(x - center, scale, -mean(x - center) * scale)
//                The center is 0 unless |mean| exceeds the deviation.
//   L2 norm      as the RMS norm, with its own scale
//   all three    y = fma(t, gain, bias), or as much of that as is given
//                If its squares leave f32's range, x is first scaled by a power
//                of two.
//   softmax      y = exp(x - largest) * float(1 / sum)
//   log-softmax  y = (x - largest) - float(log(sum))
//   RoPE         a' = fma(a, cos, b * -sin), b' = fma(b, cos, a * sin)
//                The sine and cosine are multiplied by the magnitude first.

#ifndef NARROWMM_ROWWISE_KERNEL_H_
#define NARROWMM_ROWWISE_KERNEL_H_

#include <cstdint>

namespace narrowmm::internal {

struct NormArgs {
  int64_t size;
  const float* gains;  // Either may be null.
  const float* bias;
  float epsilon;
};

constexpr int64_t kMostAngles = 1024;

// How far each value turns from one position to the next, in 2^-32 of a turn:
// `whole`, which wraps, plus `fraction`. With neighbours for pairs there is an
// entry for each value, and otherwise for each pair.
struct RopeArgs {
  int64_t heads;
  int64_t head_size;
  int64_t first_rotated;
  int64_t rotated;
  const int32_t* whole;
  const float* fraction;
  // Unless it is null, each entry has the bit of the position that it follows.
  const int32_t* axes;
  float magnitude;
};

constexpr int kRopeAxes = 4;

// The longest row that select_by_rank takes.
constexpr int64_t kMostRanked = 512;

struct RowwiseKernels {
  using Norm = void (*)(const NormArgs& args, const float* x, float* y);
  using Softmax = void (*)(const float* x, float* y, int64_t size);
  using Rope = void (*)(const RopeArgs& args, const int32_t* positions,
                        const float* x, float* y);

  void (*add)(const float* a, const float* b, float* sum, int64_t size);
  Norm rms_norm;
  Norm layer_norm;
  Norm l2_norm;
  Softmax softmax;
  Softmax log_softmax;
  Rope turn_neighbours;
  Rope turn_halves;
  // The k columns with the largest sign * x, as TopK orders them.
  void (*select_by_rank)(const float* x, int64_t size, float sign, int32_t* top,
                         int64_t k);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ROWWISE_KERNEL_H_
