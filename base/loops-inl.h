// Helpers for kernels that are the same on every target.
//
// Included once per target, after the vector operations, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// Calls body(first, count) for each vector's worth of [0, size). `count` is a
// constant in all but the last, so only that one pays for a mask.
template <typename Body>
NARROWMM_INLINE void ForEachVector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, kLanes);
  if (i < size) body(i, size - i);
}

// Calls body(i) for each i below kCount, unrolled.
template <int kCount, typename Body>
NARROWMM_INLINE void Unrolled(Body body) {
  NARROWMM_UNROLL
  for (int i = 0; i < kCount; ++i) body(i);
}

template <int kRows, int kVectors, typename Body>
NARROWMM_INLINE void ForEachInTile(Body body) {
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA { body(r, v); });
  });
}

// Prefetching cannot fault, so the address may lie past the end of the buffer.
NARROWMM_INLINE void Prefetch(const void* base, int64_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(base) + offset;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

// The bits of |v|, which order as integers, with NaN above infinity.
NARROWMM_INLINE I32 MagnitudeBits(F32 v) {
  return BitsOf(v) & Splat(0x7FFFFFFF);
}

NARROWMM_INLINE F32 Negated(F32 v) {
  return FromBits(BitsOf(v) ^ Splat(INT32_MIN));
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

// A NaN stays.
NARROWMM_INLINE F32 Clamped(F32 v, F32 min, F32 max) {
  return MinOf(max, MaxOf(min, v));
}

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
