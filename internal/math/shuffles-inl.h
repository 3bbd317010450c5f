// Moving values between lanes. The compiler picks each set's instructions.

#ifndef NARROWMM_INTERNAL_MATH_SHUFFLES_INL_H_
#define NARROWMM_INTERNAL_MATH_SHUFFLES_INL_H_

#include <utility>

#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// Lane i gets lane Pattern::From(i) of a and then b.
template <typename Pattern, int... kLane>
NARROWMM_INLINE F32 Shuffled(F32 a, F32 b,
                             std::integer_sequence<int, kLane...> /*lanes*/) {
  using Floats = float __attribute__((vector_size(sizeof(F32))));
  return __builtin_bit_cast(
      F32, __builtin_shufflevector(__builtin_bit_cast(Floats, a),
                                   __builtin_bit_cast(Floats, b),
                                   Pattern::From(kLane)...));
}

using AllLanes = std::make_integer_sequence<int, kLanes>;

struct Neighbours {
  static constexpr int From(int lane) { return lane ^ 1; }
};

NARROWMM_INLINE F32 NeighboursSwapped(F32 v) {
  return Shuffled<Neighbours>(v, v, AllLanes());
}

// Of each two runs of kRun lanes, the first or second of a, then that of b.
template <int kRun, int kWhich>
struct Runs {
  static constexpr int From(int lane) {
    return (lane & ~kRun) + kWhich * kRun + (lane & kRun ? kLanes : 0);
  }
};

template <int kRun = 1>
NARROWMM_INLINE void Transpose(F32 (&rows)[kLanes]) {
  if constexpr (kRun < kLanes) {
    Unrolled<kLanes>([&](int r) NARROWMM_LAMBDA {
      if (r & kRun) return;
      const F32 a = rows[r];
      const F32 b = rows[r | kRun];
      rows[r] = Shuffled<Runs<kRun, 0>>(a, b, AllLanes());
      rows[r | kRun] = Shuffled<Runs<kRun, 1>>(a, b, AllLanes());
    });
    Transpose<2 * kRun>(rows);
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_MATH_SHUFFLES_INL_H_
