#include <cstdint>

#include "narrowmm/internal/math/bare_kernel.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/map-inl.h"

NARROWMM_BEGIN_KERNELS

NARROWMM_INLINE F32 Sine(F32 x) { return OfAngle(BitsOf(x)).sine; }
NARROWMM_INLINE F32 Cosine(F32 x) { return OfAngle(BitsOf(x)).cosine; }

template <F32 (*kFunction)(F32)>
void Bare(const float* x, float* y, int64_t size) {
  Map<1>({1, size, x, size, y, size},
         [&](F32 value) NARROWMM_LAMBDA { return kFunction(value); });
}

constexpr BareKernels kKernels = {
    Bare<Exp>,      Bare<Tanh>, Bare<Logarithm>, Bare<Sigmoid>,
    Bare<Softplus>, Bare<Sine>, Bare<Cosine>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(BareKernels);
