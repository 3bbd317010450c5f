// The functions of functions-inl.h by themselves, for their test.

#ifndef NARROWMM_INTERNAL_MATH_BARE_KERNEL_H_
#define NARROWMM_INTERNAL_MATH_BARE_KERNEL_H_

#include <cstdint>

namespace narrowmm::internal {

struct BareKernels {
  using Kernel = void (*)(const float* x, float* y, int64_t size);

  Kernel exp;
  Kernel tanh;
  Kernel log;
  Kernel sigmoid;
  Kernel softplus;
  // These read the bits of x as an angle.
  Kernel sine;
  Kernel cosine;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_MATH_BARE_KERNEL_H_
