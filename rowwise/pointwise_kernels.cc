// The pointwise kernels, compiled once for each instruction set.

#include <cfloat>

#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/map-inl.h"
#include "narrowmm/rowwise/pointwise_kernel.h"

NARROWMM_BEGIN_KERNELS

template <F32 (*kFunction)(F32)>
void Apply(const ActivationArgs& args, Coefficients /*coefficients*/) {
  Map<1>(args, [&](F32 x) NARROWMM_LAMBDA { return kFunction(x); });
}

inline void ScaleAndShift(const ActivationArgs& args,
                          Coefficients coefficients) {
  const F32 scale = Splat(coefficients.at[0]);
  const F32 shift = Splat(coefficients.at[1]);
  Map<1>(args, [&](F32 x) NARROWMM_LAMBDA { return Fma(x, scale, shift); });
}

inline void Xielu(const ActivationArgs& args, Coefficients coefficients) {
  const F32 positive = Splat(coefficients.at[0]);
  const F32 negative = Splat(coefficients.at[1]);
  const F32 beta = Splat(coefficients.at[2]);
  const F32 epsilon = Splat(coefficients.at[3]);
  Map<1>(args, [&](F32 x) NARROWMM_LAMBDA {
    // exp(x) - 1 would cancel near 0.
    const F32 t = Tanh(MinOf(epsilon, x) * Splat(0.5f));
    const F32 expm1 = (t + t) / (Splat(1.0f) - t);
    return Fma(
        beta, x,
        IfLess(Splat(0.0f), x, positive * x * x, negative * (expm1 - x)));
  });
}

inline void Swiglu(const ActivationArgs& args, Coefficients coefficients) {
  const F32 limit = Splat(coefficients.at[0]);
  const F32 minus_alpha = Splat(-coefficients.at[1]);
  const F32 offset = Splat(coefficients.at[2]);
  Map<2>(args, [&](F32 gate, F32 up) NARROWMM_LAMBDA {
    // The lower bound makes -Inf give a zero.
    const F32 g = Clamped(gate, Splat(-FLT_MAX), limit);
    return g / (Splat(1.0f) + ExpOfAny(minus_alpha * g)) *
           (Clamped(up, Negated(limit), limit) + offset);
  });
}

constexpr PointwiseKernels kKernels = {
    {Apply<ExpOfAny>, Apply<Logarithm>, Apply<Sigmoid>, Apply<Softplus>,
     Apply<Tanh>},
    ScaleAndShift,
    Xielu,
    Swiglu};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(PointwiseKernels);
