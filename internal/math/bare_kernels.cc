#include <cstdint>

#include "narrowmm/internal/math/bare_kernel.h"
#include "narrowmm/internal/math/functions-inl.h"

NARROWMM_BEGIN_KERNELS

NARROWMM_INLINE F32 Sine(F32 x) { return OfAngle(BitsOf(x)).sine; }
NARROWMM_INLINE F32 Cosine(F32 x) { return OfAngle(BitsOf(x)).cosine; }

template <F32 (*kFunction)(F32)>
void Map(const float* x, float* y, int64_t size) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(y + i, kFunction(Load(x + i, count)), count);
  });
}

constexpr BareKernels kKernels = {Map<Exp>,     Map<Tanh>,     Map<Logarithm>,
                                  Map<Sigmoid>, Map<Softplus>, Map<Sine>,
                                  Map<Cosine>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(BareKernels);
