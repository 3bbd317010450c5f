// The kernels of store_kernel.h, compiled once for each instruction set.

#include <cfloat>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/store_kernel.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr float kMostCode = 127;

NARROWMM_INLINE F32 IfFinite(F32 v, F32 yes, F32 no) {
  return IfLess(Magnitude(v), Splat(__builtin_inff()), yes, no);
}

inline bool Overflows(KvType type, const float* values, int64_t size) {
  constexpr float kOfFp16 = 65520;
  if (type == KvType::kF32) return false;
  const float least = type == KvType::kBf16 ? 0x1.ffp127f
                      : type == KvType::kQ8 ? kMostCode * kOfFp16
                                            : kOfFp16;
  if (LargestMagnitude(values, size) < least) return false;
  F32 largest = Splat(0.0f);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 v = Load(values + i, count);
    largest = MaxOf(largest, IfFinite(v, Magnitude(v), Splat(0.0f)));
  });
  return MaxLane(largest) >= least;
}

// Writes the scale and the codes of a block whose values are finite.
NARROWMM_INLINE void RoundBlock(const float* values, float step, float min,
                                float max, Float16& scale, int8_t* codes) {
  Float16 halves[kLanes];
  Store(halves, Splat(step));
  scale = halves[0];
  const F32 stored = (scale.bits & 0x7FFF) == 0 ? Splat(1.0f) : Load(halves);
  for (int i = 0; i < kKvBlock; i += kLanes) {
    Store(codes + i, RoundToInt(Clamped(Load(values + i) / stored, Splat(min),
                                        Splat(max))));
  }
}

NARROWMM_INLINE float Highest(const float* values) {
  F32 highest = Load(values);
  for (int i = kLanes; i < kKvBlock; i += kLanes) {
    highest = MaxOf(highest, Load(values + i));
  }
  return MaxLane(highest);
}

template <KvType kType>
NARROWMM_INLINE void StoreBlock(const float* values, std::byte* to) {
  Float16& scale = *reinterpret_cast<Float16*>(to);
  auto* const bytes = reinterpret_cast<int8_t*>(&scale + 1);
  int8_t wide[kKvBlock];
  int8_t* const codes = kType == KvType::kQ8 ? bytes : wide;
  const float largest = LargestMagnitude(values, kKvBlock);
  if (!(largest <= FLT_MAX)) {
    scale.bits = 0x7E00;
    __builtin_memset(codes, 0, kKvBlock);
  } else if (kType == KvType::kQ8) {
    RoundBlock(values, largest / kMostCode, -kMostCode, kMostCode, scale,
               codes);
  } else {
    const float extreme = Highest(values) == largest ? largest : -largest;
    RoundBlock(values, extreme / -8, -8, 7, scale, codes);
  }
  if (kType == KvType::kQ8) return;
  for (int i = 0; i < kKvBlock / 2; ++i) {
    bytes[i] =
        static_cast<int8_t>((wide[i] + 8) | (wide[i + kKvBlock / 2] + 8) << 4);
  }
}

template <KvType kType>
NARROWMM_INLINE void StoreBlocks(const float* values, int64_t size,
                                 std::byte* to) {
  for (int64_t i = 0; i < size; i += kKvBlock) {
    StoreBlock<kType>(values + i, to + HeadBytes(kType, i));
  }
}

inline void StoreAs(KvType type, const float* values, int64_t size,
                    std::byte* to) {
  if (type == KvType::kQ8) return StoreBlocks<KvType::kQ8>(values, size, to);
  if (type == KvType::kQ4) return StoreBlocks<KvType::kQ4>(values, size, to);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 v = Load(values + i, count);
    if (type == KvType::kF16) {
      Store(reinterpret_cast<Float16*>(to) + i, v, count);
    } else if (type == KvType::kBf16) {
      Store(reinterpret_cast<BFloat16*>(to) + i, v, count);
    } else {
      Store(reinterpret_cast<float*>(to) + i, v, count);
    }
  });
}

constexpr KvStoreKernels kKernels = {Overflows, StoreAs};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(KvStoreKernels);
