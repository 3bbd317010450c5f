// The kernels of the activation functions.
//
//   SiLU         x / (1 + exp(-x))
//   GELU, tanh   x / (1 + exp(x * fma(x * x, a, b)))
//   GELU, erf    fma(-|x|, normal tail(-|x|), max(x, 0))

#ifndef NARROWMM_INTERNAL_MATH_ACTIVATION_KERNEL_H_
#define NARROWMM_INTERNAL_MATH_ACTIVATION_KERNEL_H_

#include <cstdint>

namespace narrowmm::internal {

struct ActivationArgs {
  int64_t rows;
  int64_t cols;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  // Unless it is null, each result is multiplied by its element.
  const float* factors = nullptr;
  int64_t factors_stride = 0;
};

using ActivationKernel = void (*)(const ActivationArgs& args);

struct ActivationKernels {
  ActivationKernel identity;
  ActivationKernel silu;
  ActivationKernel gelu;
  ActivationKernel gelu_tanh;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_MATH_ACTIVATION_KERNEL_H_
