// The rowwise kernels, each for one row that is not empty. Sums along it are in
// SumInFixedOrder's order, and what is done once for the row is in f64.
//
//   RMS norm     t = x * scale
//   layer norm   t = fma(x - center, scale, -mean(x - center) * scale)
//                The center is 0 unless |mean| exceeds the deviation.
//   both         y = fma(t, gain, bias), or as much of that as is given
//                If its squares leave f32's range, x is first scaled by a power
//                of two.
//   softmax      y = exp(x - largest) * float(1 / sum)
//   log-softmax  y = (x - largest) - float(log(sum))
//   RoPE         a' = fma(a, cos, b * -sin), b' = fma(b, cos, a * sin)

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
  int64_t rotated;
  const int32_t* whole;
  const float* fraction;
};

struct RowwiseKernels {
  using Norm = void (*)(const NormArgs& args, const float* x, float* y);
  using Softmax = void (*)(const float* x, float* y, int64_t size);
  using Rope = void (*)(const RopeArgs& args, int32_t position, const float* x,
                        float* y);

  void (*add)(const float* a, const float* b, float* sum, int64_t size);
  Norm rms_norm;
  Norm layer_norm;
  Softmax softmax;
  Softmax log_softmax;
  Rope turn_neighbours;
  Rope turn_halves;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ROWWISE_KERNEL_H_
