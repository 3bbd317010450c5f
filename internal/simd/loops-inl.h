// Loops and helpers that are the same for every instruction set.

#ifndef NARROWMM_INTERNAL_SIMD_LOOPS_INL_H_
#define NARROWMM_INTERNAL_SIMD_LOOPS_INL_H_

#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/simd/simd.h"

NARROWMM_BEGIN_KERNELS

// Calls body(first, count) for each vector's worth of [0, size). `count` is a
// constant in all but the last, so only that one pays for a mask.
template <typename Body>
NARROWMM_INLINE void ForEachVector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, kLanes);
  if (i < size) body(i, size - i);
}

// Calls body(i) for each i below kCount, unrolled. Arrays of vectors stay in
// registers only if every index is a constant.
template <int kCount, typename Body>
NARROWMM_INLINE void Unrolled(Body body) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) body(i);
}

// The same where i must be a template argument: it comes as an
// std::integral_constant.
template <int kCount, int kFirst = 0, typename Body>
NARROWMM_INLINE void ForEachConstant(Body body) {
  if constexpr (kFirst < kCount) {
    body(std::integral_constant<int, kFirst>());
    ForEachConstant<kCount, kFirst + 1>(body);
  }
}

template <int kRows, int kVectors, typename Body>
NARROWMM_INLINE void ForEachInTile(Body body) {
#pragma GCC unroll 32
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 32
    for (int v = 0; v < kVectors; ++v) body(r, v);
  }
}

// Keeps the compiler from loading early what it has no register to hold.
NARROWMM_INLINE void LoadNothingEarlier() { asm volatile("" : : : "memory"); }

// Prefetching cannot fault, so the address may lie past the end of the buffer.
NARROWMM_INLINE void Prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

NARROWMM_INLINE void PrefetchToL2(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// The bits of |v|, which order as integers, with NaN above infinity.
NARROWMM_INLINE I32 MagnitudeBits(F32 v) {
  return BitsOf(v) & Splat(0x7FFFFFFF);
}

NARROWMM_INLINE F32 Magnitude(F32 v) { return FromBits(MagnitudeBits(v)); }

NARROWMM_INLINE F32 Negated(F32 v) {
  return FromBits(BitsOf(v) ^ Splat(INT32_MIN));
}

// To nearest even, in the upper half of each lane. The lower is unspecified.
NARROWMM_INLINE I32 RoundedToBf16(F32 v) {
  const I32 odd = ShiftedRight(BitsOf(v), 16) & Splat(1);
  // The carry could turn a NaN into a number, so a NaN is only made quiet.
  return BitsOf(IfLess(Magnitude(v), Splat(__builtin_inff()),
                       FromBits(BitsOf(v) + Splat(0x7FFF) + odd), v + v));
}

NARROWMM_INLINE void Store(BFloat16* to, F32 v, int64_t count = kLanes) {
  Store(reinterpret_cast<uint16_t*>(to), ShiftedRight(RoundedToBf16(v), 16),
        count);
}

// NaN if there is one among the values.
template <typename T>
NARROWMM_INLINE float LargestMagnitude(const T* values, int64_t size) {
  I32 largest = Splat(0);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    largest = MaxOf(largest, MagnitudeBits(Load(values + i, count)));
  });
  return __builtin_bit_cast(float, MaxLane(largest));
}

// a + b. AMD's adders also do the conversions, which leaves them the bottleneck
// and its multipliers idle.
NARROWMM_INLINE F32 AddOnMultiplier(F32 a, F32 b) {
  if (kLanes < 8) return a + b;
  F32 one = Splat(1.0f);
  HideValue(one);
  return Fma(a, one, b);
}

// The sum of term(0) to term(kCount - 1) as a balanced tree.
template <int kCount, typename Term>
NARROWMM_INLINE F32 SumPairwise(Term term, int first = 0) {
  if constexpr (kCount == 1) {
    return term(first);
  } else {
    return AddOnMultiplier(
        SumPairwise<kCount / 2>(term, first),
        SumPairwise<kCount - kCount / 2>(term, first + kCount / 2));
  }
}

// The sum of the `size` values that load(i, count) gives, with the same bits at
// any vector width: there are always 16 partial sums. Each 1024 values are
// summed in f32, where none passes through more than 14 roundings.
template <typename Loader>
NARROWMM_INLINE double SumInFixedOrder(int64_t size, Loader load) {
  constexpr int kPartials = 16;
  constexpr int kGroup = 8;
  constexpr int64_t kLeaf = 8 * kGroup * kPartials;
  double total = 0;
  for (int64_t i = 0; i < size;) {
    const int64_t end = Least(i + kLeaf, size);
    F32 sums[kPartials / kLanes];
    F32 rest[kPartials / kLanes];
    Unrolled<kPartials / kLanes>(
        [&](int v) NARROWMM_LAMBDA { sums[v] = rest[v] = Splat(0.0f); });
    for (; i + kGroup * kPartials <= end; i += kGroup * kPartials) {
      Unrolled<kPartials / kLanes>([&](int v) NARROWMM_LAMBDA {
        sums[v] = sums[v] + SumPairwise<kGroup>([&](int j) NARROWMM_LAMBDA {
                    return load(i + j * kPartials + v * kLanes, kLanes);
                  });
      });
    }
    for (; i < end; i += kPartials) {
      Unrolled<kPartials / kLanes>([&](int v) NARROWMM_LAMBDA {
        const int64_t left = end - i - v * kLanes;
        if (left > 0) {
          rest[v] = rest[v] + load(i + v * kLanes, Least(left, kLanes));
        }
      });
    }
    using Quad = float __attribute__((vector_size(16)));
    Quad quads[4];
    Unrolled<kPartials / kLanes>([&](int v) NARROWMM_LAMBDA {
      StoreWords(quads + v * kLanes / 4, BitsOf(sums[v] + rest[v]));
    });
    const Quad quad = (quads[0] + quads[2]) + (quads[1] + quads[3]);
    total += (quad[0] + quad[2]) + (quad[1] + quad[3]);
  }
  return total;
}

// A NaN stays.
NARROWMM_INLINE F32 Clamped(F32 v, F32 min, F32 max) {
  return MinOf(max, MaxOf(min, v));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_LOOPS_INL_H_
