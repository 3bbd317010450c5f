// The recurrent kernels. Each takes some rows of the state through all the
// tokens, with a row in each lane, so that no sum crosses lanes.
//
//   convolution  y = fma(weight, input, y) for each tap, from the bias or 0
//   delta rule   a = exp(log_decay)
//                d = (value - Dot(S, a * key)) * rate
//                S = fma(S, a, d * key)
//                y = Dot(S, query) * float(1 / sqrt(size))
//   scan         dt = softplus(step)
//                h = fma(h, exp(dt * a), (x * dt) * b)
//                y = Dot(h, c)
//
// Dot is a chain of FMAs over the even columns, plus one over the odd ones.

#ifndef NARROWMM_RECURRENT_KERNEL_H_
#define NARROWMM_RECURRENT_KERNEL_H_

#include <cstdint>

namespace narrowmm::internal {

constexpr int64_t kMostTaps = 16;
constexpr int64_t kMostStateCols = 256;

// A matrix whose sizes the kernel knows otherwise.
template <typename T>
struct Strided {
  constexpr T* At(int64_t row, int64_t col = 0) const {
    return data + row * stride + col;
  }

  T* data;
  int64_t stride;
};

// What all three have. Column i of x and y goes with row i of the state.
struct Recurrence {
  int64_t tokens;
  int64_t rows;  // Of the state, as is `cols`. There is at least one.
  int64_t cols;
  Strided<const float> x;
  Strided<const float> state;
  Strided<float> next_state;
  Strided<float> y;
};

struct ConvolutionArgs {
  Strided<const float> weights;
  const float* bias;  // Or null.
};

// Of one head, whose values are x.
struct DeltaRuleArgs {
  Strided<const float> queries;
  Strided<const float> keys;
  Strided<const float> log_decays;
  bool decays_by_column;
  Strided<const float> rates;
};

// Of rows within one group. `steps` and `a` start at head 0.
struct ScanArgs {
  int64_t first_row;
  int64_t head_size;
  Strided<const float> steps;
  Strided<const float> a;
  bool decays_by_column;
  Strided<const float> b;
  Strided<const float> c;
};

struct RecurrentKernels {
  void (*convolve)(const Recurrence& recurrence, const ConvolutionArgs& args);
  void (*delta_rule)(const Recurrence& recurrence, const DeltaRuleArgs& args);
  void (*scan)(const Recurrence& recurrence, const ScanArgs& args);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_RECURRENT_KERNEL_H_
