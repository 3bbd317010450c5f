// The kernels of pointwise.h. internal/math/functions-inl.h has the arithmetic
// of each Function.
//
//   xIELU    fma(beta, x, x > 0 ? positive * x * x : negative * (e - x)), where
//            e = 2t / (1 - t) and t = tanh(min(x, epsilon) / 2)
//   SwiGLU   g / (1 + exp(-alpha * g)) * (u + offset), of the clamped g and u

#ifndef NARROWMM_ROWWISE_POINTWISE_KERNEL_H_
#define NARROWMM_ROWWISE_POINTWISE_KERNEL_H_

#include "narrowmm/internal/math/activation_kernel.h"

namespace narrowmm::internal {

// In the order in which pointwise.h has them.
struct Coefficients {
  float at[4];
};

struct PointwiseKernels {
  // Only `swiglu` reads the factors, which are its `up`.
  using Kernel = void (*)(const ActivationArgs& args,
                          Coefficients coefficients);

  Kernel functions[5];  // By Function.
  Kernel scale_and_shift;
  Kernel xielu;
  Kernel swiglu;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ROWWISE_POINTWISE_KERNEL_H_
