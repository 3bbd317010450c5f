// The activation functions, compiled once for each instruction set.

#include <cstdint>

#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// Each function replaces a few vectors by its values of them.

struct Identity {
  template <int kCount>
  static NARROWMM_INLINE void Apply(F32 (& /*x*/)[kCount]) {}
};

// x / (1 + exp(exponent(x))). With `least`, -Inf gives -0 and not NaN.
template <int kCount, typename Exponent>
NARROWMM_INLINE void TimesSigmoid(F32 (&x)[kCount], float least,
                                  Exponent exponent) {
  F32 exps[kCount];
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA {
    x[i] = MaxOf(Splat(least), x[i]);
    exps[i] = exponent(x[i]);
  });
  ExpInRange(exps);
  Unrolled<kCount>(
      [&](int i) NARROWMM_LAMBDA { x[i] = x[i] / (Splat(1.0f) + exps[i]); });
}

struct Silu {
  template <int kCount>
  static NARROWMM_INLINE void Apply(F32 (&x)[kCount]) {
    TimesSigmoid(x, -89.0f, [&](F32 v) NARROWMM_LAMBDA {
      return Negated(MinOf(Splat(88.0f), v));
    });
  }
};

struct GeluTanh {
  template <int kCount>
  static NARROWMM_INLINE void Apply(F32 (&x)[kCount]) {
    // -2 sqrt(2 / pi) (x + 0.044715 x^3)
    TimesSigmoid(x, -10.06f, [&](F32 v) NARROWMM_LAMBDA {
      return MaxOf(Splat(-88.0f),
                   v * Polynomial(v * v, -0.0713548163f, -1.59576912f));
    });
  }
};

struct Gelu {
  template <int kCount>
  static NARROWMM_INLINE void Apply(F32 (&x)[kCount]) {
    const F32 zero = Splat(0.0f);
    F32 near[kCount];
    F32 tails[kCount];
    Unrolled<kCount>([&](int i) NARROWMM_LAMBDA {
      const F32 below = FromBits(BitsOf(x[i]) | Splat(INT32_MIN));
      near[i] = IfLess(Splat(-kNormalEnd), below, below, zero);
    });
    NormalTails(near, tails);
    Unrolled<kCount>([&](int i) NARROWMM_LAMBDA {
      x[i] = Fma(near[i], tails[i], MaxOf(zero, x[i]));
    });
  }
};

// So many vectors of a row from column `col` on, each of `count` values.
template <typename Function, int kCount>
NARROWMM_INLINE void ActivateVectors(const ActivationArgs& args, int64_t row,
                                     int64_t col, int64_t count) {
  F32 values[kCount];
  Unrolled<kCount>([&](int64_t v) NARROWMM_LAMBDA {
    values[v] = Load(args.x + row * args.x_stride + col + v * kLanes, count);
  });
  Function::Apply(values);
  if (args.factors != nullptr) {
    const float* const factors = args.factors + row * args.factors_stride + col;
    Unrolled<kCount>([&](int64_t v) NARROWMM_LAMBDA {
      values[v] = values[v] * Load(factors + v * kLanes, count);
    });
  }
  Unrolled<kCount>([&](int64_t v) NARROWMM_LAMBDA {
    Store(args.y + row * args.y_stride + col + v * kLanes, values[v], count);
  });
}

template <typename Function>
void Activate(const ActivationArgs& given) {
  constexpr int kAtOnce = kHasFma ? 4 : 1;
  constexpr int64_t kStep = int64_t{kAtOnce} * kLanes;
  // A copy, which no store to y can alter.
  const ActivationArgs args = given;
  for (int64_t row = 0; row < args.rows; ++row) {
    int64_t col = 0;
    for (; col + kStep <= args.cols; col += kStep) {
      ActivateVectors<Function, kAtOnce>(args, row, col, kLanes);
    }
    ForEachVector(args.cols - col,
                  [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
                    ActivateVectors<Function, 1>(args, row, col + i, count);
                  });
  }
}

constexpr ActivationKernels kKernels = {Activate<Identity>, Activate<Silu>,
                                        Activate<Gelu>, Activate<GeluTanh>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(ActivationKernels);
