// The rotation of kernel.h.

#ifndef NARROWMM_MODELS_ROTATION_INL_H_
#define NARROWMM_MODELS_ROTATION_INL_H_

#include <cfloat>
#include <cstdint>

#include "narrowmm/internal/math/shuffles-inl.h"
#include "narrowmm/models/kernel.h"

NARROWMM_BEGIN_KERNELS

constexpr int kBlockVectors = kRotationBlock / kLanes;

template <int kStep>
struct Partners {
  static constexpr int From(int lane) { return lane ^ kStep; }
};

template <int kStep>
struct UpperOfPairs {
  static constexpr int From(int lane) { return lane & kStep ? kLanes : 0; }
};

// The steps from kStep on that stay within a vector.
template <int kStep = 1>
NARROWMM_INLINE F32 RotatedLanes(F32 v) {
  if constexpr (kStep < kLanes) {
    const F32 signs =
        Shuffled<UpperOfPairs<kStep>>(Splat(1.0f), Splat(-1.0f), AllLanes());
    const F32 partners = Shuffled<Partners<kStep>>(v, v, AllLanes());
    // The product is exact, so both forms round alike.
    return RotatedLanes<2 * kStep>(kHasFma ? Fma(v, signs, partners)
                                           : v * signs + partners);
  } else {
    return v;
  }
}

template <int kStep = 1>
NARROWMM_INLINE void RotateVectors(F32 (&block)[kBlockVectors]) {
  if constexpr (kStep < kBlockVectors) {
    Unrolled<kBlockVectors>([&](int v) NARROWMM_LAMBDA {
      if (v & kStep) return;
      const F32 a = block[v];
      block[v] = a + block[v | kStep];
      block[v | kStep] = a - block[v | kStep];
    });
    RotateVectors<2 * kStep>(block);
  }
}

// Returns the MagnitudeBits of the largest results.
NARROWMM_INLINE I32 RotateBlock(const float* from, float* to) {
  F32 block[kBlockVectors];
  Unrolled<kBlockVectors>([&](int v) NARROWMM_LAMBDA {
    block[v] = RotatedLanes(Load(from + v * kLanes));
  });
  RotateVectors(block);
  I32 largest = Splat(0);
  Unrolled<kBlockVectors>([&](int v) NARROWMM_LAMBDA {
    Store(to + v * kLanes, block[v]);
    largest = MaxOf(largest, MagnitudeBits(block[v]));
  });
  return largest;
}

inline void Rotate(float* values, int64_t size) {
  for (int64_t i = 0; i < size; i += kRotationBlock) {
    RotateBlock(values + i, values + i);
  }
}

inline float RotateAndQuantize(const float* values, int64_t size,
                               float* staging, int8_t* codes) {
  I32 largest_bits = Splat(0);
  for (int64_t i = 0; i < size; i += kRotationBlock) {
    const float* from = values + i;
    if (size - i < kRotationBlock) {
      __builtin_memset(staging + i, 0, kRotationBlock * sizeof(float));
      __builtin_memcpy(staging + i, from, (size - i) * sizeof(float));
      from = staging + i;
    }
    largest_bits = MaxOf(largest_bits, RotateBlock(from, staging + i));
  }
  const auto largest = __builtin_bit_cast(float, MaxLane(largest_bits));
  // The floor keeps the multiplier finite.
  const float scale = (largest < 0x1p-100f ? 0x1p-100f : largest) / 127;
  const F32 multiplier = Splat(1 / scale);
  for (int64_t i = 0; i < RotatedSize(size); i += 4 * kLanes) {
    I32 rounded[4];
    Unrolled<4>([&](int v) NARROWMM_LAMBDA {
      rounded[v] = RoundToInt(Load(staging + i + v * kLanes) * multiplier);
    });
    StoreWords(codes + i, Narrowed<int8_t>(rounded));
  }
  return largest <= FLT_MAX ? scale / kRotationBlock : __builtin_nanf("");
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_MODELS_ROTATION_INL_H_
