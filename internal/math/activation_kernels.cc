// The activation functions, compiled once for each instruction set.

#include <cstdint>

#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/map-inl.h"

NARROWMM_BEGIN_KERNELS

struct Identity {
  static NARROWMM_INLINE F32 Of(F32 x) { return x; }
};

// In this and the next, the lower bound makes -Inf give -0 and not NaN.
struct Silu {
  static NARROWMM_INLINE F32 Of(F32 x) {
    const F32 bounded = MaxOf(Splat(-89.0f), x);
    return bounded / (Splat(1.0f) + Exp(Negated(bounded)));
  }
};

struct GeluTanh {
  static NARROWMM_INLINE F32 Of(F32 x) {
    const F32 bounded = MaxOf(Splat(-10.06f), x);
    // -2 sqrt(2 / pi) (x + 0.044715 x^3)
    const F32 exponent =
        bounded * Polynomial(bounded * bounded, -0.0713548163f, -1.59576912f);
    return bounded / (Splat(1.0f) + Exp(exponent));
  }
};

struct Gelu {
  static NARROWMM_INLINE F32 Of(F32 x) {
    const F32 zero = Splat(0.0f);
    const F32 below = FromBits(BitsOf(x) | Splat(INT32_MIN));
    const F32 near = IfLess(Splat(-kNormalEnd), below, below, zero);
    return Fma(near, NormalTail(near), MaxOf(zero, x));
  }
};

template <typename Function>
void Activate(const ActivationArgs& args) {
  if (args.factors == nullptr) {
    Map<1>(args, [&](F32 x) NARROWMM_LAMBDA { return Function::Of(x); });
    return;
  }
  Map<2>(args, [&](F32 x, F32 factor)
                   NARROWMM_LAMBDA { return Function::Of(x) * factor; });
}

constexpr ActivationKernels kKernels = {Activate<Identity>, Activate<Silu>,
                                        Activate<Gelu>, Activate<GeluTanh>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(ActivationKernels);
