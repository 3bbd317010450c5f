// The vector operations that kernels are written in, on Highway. avx512-inl.h
// has the same names and says what they do.
//
// A set defines NARROWMM_HIGHWAY_TARGET first. Highway is compiled for that
// target alone, whatever the consumer's -march, and its dispatch is not used.

#ifndef NARROWMM_INTERNAL_SIMD_HIGHWAY_INL_H_
#define NARROWMM_INTERNAL_SIMD_HIGHWAY_INL_H_

#undef HWY_BASELINE_TARGETS
#undef HWY_DISABLED_TARGETS
#undef HWY_COMPILE_ONLY_SCALAR
#undef HWY_COMPILE_ONLY_EMU128
#undef HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS NARROWMM_HIGHWAY_TARGET
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"

#if !defined(NARROWMM_FEATURES) && defined(HWY_TARGET_STR)
#define NARROWMM_FEATURES HWY_TARGET_STR
#endif
#include "narrowmm/internal/simd/piece-inl.h"

NARROWMM_BEGIN_KERNELS

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kLanes = HWY_MAX_BYTES / 4;
[[maybe_unused]] constexpr int kRegisters = HWY_ARCH_X86 ? 16 : 32;
[[maybe_unused]] constexpr bool kHasFma = HWY_NATIVE_FMA;

// Highway's tags for one T in each lane, and for a register full of T.
template <typename T>
using PerLane = hn::FixedTag<T, kLanes>;
template <typename T>
using Full = hn::FixedTag<T, HWY_MAX_BYTES / sizeof(T)>;

using F32 = hn::Vec<Full<float>>;
using I32 = hn::Vec<Full<int32_t>>;

template <typename T, typename Vector>
NARROWMM_INLINE auto As(Vector v) {
  return hn::BitCast(Full<T>(), v);
}

NARROWMM_INLINE F32 Splat(float value) { return hn::Set(Full<float>(), value); }
NARROWMM_INLINE I32 Splat(int32_t value) {
  return hn::Set(Full<int32_t>(), value);
}

NARROWMM_INLINE I32 BitsOf(F32 v) { return As<int32_t>(v); }
NARROWMM_INLINE F32 FromBits(I32 v) { return As<float>(v); }
NARROWMM_INLINE F32 IntToFloat(I32 v) {
  return hn::ConvertTo(Full<float>(), v);
}

NARROWMM_INLINE I32 RoundToInt(F32 v) {
#if HWY_ARCH_X86
  // The public NearestInt spends three more instructions to saturate.
  return hn::NearestIntInRange(Full<int32_t>(), v);
#else
  return hn::NearestInt(v);
#endif
}

template <typename T>
NARROWMM_INLINE auto LoadLanes(const T* from, int64_t count) {
  return count >= kLanes ? hn::LoadU(PerLane<T>(), from)
                         : hn::LoadN(PerLane<T>(), from, count);
}

template <typename T, typename Vector>
NARROWMM_INLINE void StoreLanes(T* to, Vector v, int64_t count) {
  if (count >= kLanes) return hn::StoreU(v, PerLane<T>(), to);
  hn::StoreN(v, PerLane<T>(), to, count);
}

NARROWMM_INLINE F32 Load(const float* from, int64_t count = kLanes) {
  return LoadLanes(from, count);
}

NARROWMM_INLINE F32 Load(const Float16* from, int64_t count = kLanes) {
  const auto bits = LoadLanes(reinterpret_cast<const uint16_t*>(from), count);
  const F32 value = hn::PromoteTo(Full<float>(),
                                  hn::BitCast(PerLane<hwy::float16_t>(), bits));
  if constexpr (HWY_TARGET != HWY_SSE2) return value;
  // Highway's emulation reads Inf and NaN as numbers from 65536 up.
  return hn::IfThenElse(hn::Abs(value) >= Splat(65536.0f),
                        FromBits(BitsOf(value) | Splat(0x7F800000)), value);
}

NARROWMM_INLINE F32 Load(const BFloat16* from, int64_t count = kLanes) {
  const auto bits = LoadLanes(reinterpret_cast<const uint16_t*>(from), count);
  return As<float>(hn::ShiftLeft<16>(hn::PromoteTo(Full<uint32_t>(), bits)));
}

template <typename Int>
NARROWMM_INLINE I32 Load(const Int* from, int64_t count = kLanes) {
  if constexpr (sizeof(Int) == 4) {
    return LoadLanes(from, count);
  } else {
    return hn::PromoteTo(Full<int32_t>(), LoadLanes(from, count));
  }
}

NARROWMM_INLINE I32 LoadPairs(const int8_t* from) {
  const hn::FixedTag<int8_t, 2 * kLanes> bytes;
  return As<int32_t>(hn::PromoteTo(Full<int16_t>(), hn::LoadU(bytes, from)));
}

template <bool kUpper>
NARROWMM_INLINE F32 HalvesToFloats(I32 v) {
  const PerLane<uint16_t> half;
  const auto bits = kUpper ? hn::UpperHalf(half, As<uint16_t>(v))
                           : hn::LowerHalf(half, As<uint16_t>(v));
  return hn::PromoteTo(Full<float>(),
                       hn::BitCast(PerLane<hwy::float16_t>(), bits));
}

NARROWMM_INLINE I32 LoadWords(const std::byte* from) {
  return As<int32_t>(
      hn::LoadU(Full<uint8_t>(), reinterpret_cast<const uint8_t*>(from)));
}

NARROWMM_INLINE I32 SplatWord(const std::byte* from) {
  return BitsOf(Splat(LoadUnaligned<float>(from)));
}

template <typename Address>
NARROWMM_INLINE I32 LoadPieces(Address address) {
  const auto piece = [&](int i) NARROWMM_LAMBDA {
    return hn::LoadU(hn::FixedTag<uint8_t, 16>(),
                     reinterpret_cast<const uint8_t*>(address(i)));
  };
#if HWY_MAX_BYTES == 16
  return As<int32_t>(piece(0));
#else
  return As<int32_t>(hn::Combine(Full<uint8_t>(), piece(1), piece(0)));
#endif
}

template <typename T, bool kUpper>
NARROWMM_INLINE I32 Interleaved(I32 a, I32 b) {
  return As<int32_t>(kUpper
                         ? hn::InterleaveUpper(Full<T>(), As<T>(a), As<T>(b))
                         : hn::InterleaveLower(Full<T>(), As<T>(a), As<T>(b)));
}

NARROWMM_INLINE I32 SwappedPairs(I32 v) { return hn::Shuffle2301(v); }

NARROWMM_INLINE void Store(float* to, F32 v, int64_t count = kLanes) {
  StoreLanes(to, v, count);
}

NARROWMM_INLINE void Store(Float16* to, F32 v, int64_t count = kLanes) {
  const auto half = hn::DemoteTo(PerLane<hwy::float16_t>(), v);
  StoreLanes(reinterpret_cast<uint16_t*>(to),
             hn::BitCast(PerLane<uint16_t>(), half), count);
}

template <typename Int>
NARROWMM_INLINE void Store(Int* to, I32 v, int64_t count = kLanes) {
  if constexpr (sizeof(Int) == 4) {
    StoreLanes(to, v, count);
  } else {
    StoreLanes(to, hn::DemoteTo(PerLane<Int>(), v), count);
  }
}

NARROWMM_INLINE void StoreWords(void* to, I32 v) {
  hn::StoreU(As<uint8_t>(v), Full<uint8_t>(), static_cast<uint8_t*>(to));
}
NARROWMM_INLINE void StoreInTurn(void* to, I32 a, I32 b) {
  const Full<int32_t> lanes;
  StoreWords(to, hn::InterleaveWholeLower(lanes, a, b));
  StoreWords(static_cast<int32_t*>(to) + kLanes,
             hn::InterleaveWholeUpper(lanes, a, b));
}
NARROWMM_INLINE void StreamWords(void* to, I32 v) {
  hn::Stream(As<uint8_t>(v), Full<uint8_t>(), static_cast<uint8_t*>(to));
}
NARROWMM_INLINE void FinishStreaming() { hwy::FlushStream(); }

template <typename Int>
NARROWMM_INLINE I32 Narrowed(const I32 (&v)[4 / sizeof(Int)]) {
  const Full<int16_t> shorts;
  if constexpr (sizeof(Int) == 2) {
    return As<int32_t>(hn::OrderedDemote2To(shorts, v[0], v[1]));
  } else if constexpr (HWY_TARGET == HWY_AVX2) {
    // One permutation undoes the interleaving of all three packs.
    static constexpr int32_t kOrder[] = {0, 4, 1, 5, 2, 6, 3, 7};
    const auto mixed = hn::ReorderDemote2To(
        Full<Int>(), hn::ReorderDemote2To(shorts, v[0], v[1]),
        hn::ReorderDemote2To(shorts, v[2], v[3]));
    return hn::TableLookupLanes(As<int32_t>(mixed),
                                hn::SetTableIndices(Full<int32_t>(), kOrder));
  } else {
    return As<int32_t>(hn::OrderedDemote2To(
        Full<Int>(), hn::OrderedDemote2To(shorts, v[0], v[1]),
        hn::OrderedDemote2To(shorts, v[2], v[3])));
  }
}

template <typename Int>
NARROWMM_INLINE I32 MinOfNarrow(I32 a, I32 b) {
  return As<int32_t>(hn::Min(As<Int>(a), As<Int>(b)));
}
template <typename Int>
NARROWMM_INLINE bool HoldsLowest(I32 v) {
  const Full<Int> ints;
  return !hn::AllFalse(ints,
                       As<Int>(v) == hn::Set(ints, hwy::LimitsMin<Int>()));
}

#if HWY_NATIVE_FMA
NARROWMM_INLINE F32 Fma(F32 a, F32 b, F32 c) { return hn::MulAdd(a, b, c); }
#else
// a * b + c for floats that are held as doubles, where the product is exact. An
// inexact sum goes to its odd neighbour, so that it rounds to f32 as the exact
// sum would (Boldo and Melquiond, 2008).
NARROWMM_INLINE __m128d MulAddRoundedToOdd(__m128d a, __m128d b, __m128d c) {
  const __m128d product = a * b;
  const __m128d sum = product + c;
  const __m128d taken_of_c = sum - product;
  const __m128d error = (product - (sum - taken_of_c)) + (c - taken_of_c);
  // Negative if the sum was rounded away from zero, and NaN if it is not
  // finite.
  const __m128d side = error * sum;
  const auto too_large = side < 0;
  const auto bits = reinterpret_cast<decltype(side < 0)>(sum);
  return reinterpret_cast<__m128d>((bits + too_large) |
                                   ((too_large | (side > 0)) & 1));
}

// For SSE2, where Highway's MulAdd rounds twice.
[[maybe_unused, gnu::noinline]] inline F32 Fma(F32 a, F32 b, F32 c) {
  const auto of_lower = [&](__m128 x, __m128 y, __m128 z) NARROWMM_LAMBDA {
    return _mm_cvtpd_ps(
        MulAddRoundedToOdd(_mm_cvtps_pd(x), _mm_cvtps_pd(y), _mm_cvtps_pd(z)));
  };
  return F32{_mm_movelh_ps(
      of_lower(a.raw, b.raw, c.raw),
      of_lower(_mm_movehl_ps(a.raw, a.raw), _mm_movehl_ps(b.raw, b.raw),
               _mm_movehl_ps(c.raw, c.raw)))};
}
#endif

NARROWMM_INLINE F32 AddProduct(F32 sum, F32 a, F32 b) {
#if HWY_TARGET == HWY_AVX2
  asm(NARROWMM_X86("vfmadd231ps") : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  return sum;
#else
  return Fma(a, b, sum);
#endif
}

NARROWMM_INLINE F32 IfLess(F32 a, F32 b, F32 yes, F32 no) {
  return hn::IfThenElse(a < b, yes, no);
}

// Arm's instructions treat NaN and -0 differently from x86's.
NARROWMM_INLINE F32 MinOf(F32 a, F32 b) {
  return HWY_ARCH_X86 ? hn::Min(a, b) : IfLess(a, b, a, b);
}
NARROWMM_INLINE F32 MaxOf(F32 a, F32 b) {
  return HWY_ARCH_X86 ? hn::Max(a, b) : IfLess(b, a, a, b);
}
NARROWMM_INLINE I32 MaxOf(I32 a, I32 b) { return hn::Max(a, b); }

NARROWMM_INLINE F32 NanToZero(F32 v) { return hn::IfThenElseZero(v == v, v); }

// The compiler's own shifts, which take an immediate where `bits` is constant.
using Unsigned = uint32_t __attribute__((vector_size(HWY_MAX_BYTES)));
NARROWMM_INLINE I32 ShiftedLeft(I32 v, int bits) {
  return I32{reinterpret_cast<decltype(v.raw)>(reinterpret_cast<Unsigned>(v.raw)
                                               << bits)};
}
NARROWMM_INLINE I32 ShiftedRight(I32 v, int bits) {
  return I32{reinterpret_cast<decltype(v.raw)>(
      reinterpret_cast<Unsigned>(v.raw) >> bits)};
}

NARROWMM_INLINE int32_t MaxLane(I32 v) {
  return hn::ReduceMax(Full<int32_t>(), v);
}
NARROWMM_INLINE float MaxLane(F32 v) { return hn::ReduceMax(Full<float>(), v); }

NARROWMM_INLINE F32 KeepFirst(F32 v, int64_t count, F32 rest) {
  if (count >= kLanes) return v;
  return hn::IfThenElse(hn::FirstN(Full<float>(), count), v, rest);
}

template <int kCount>
NARROWMM_INLINE int32_t SumOfBytes(const int8_t* from) {
  const hn::FixedTag<uint8_t, 16> bytes;
  const hn::FixedTag<uint64_t, 2> halves;
  auto sums = hn::Zero(halves);
  for (int i = 0; i < kCount; i += 16) {
    const auto v = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from + i));
    sums += hn::SumsOf8(v ^ hn::Set(bytes, 128));
  }
  return static_cast<int32_t>(hn::ReduceSum(halves, sums)) - 128 * kCount;
}

NARROWMM_INLINE I32 PairProducts(I32 a, I32 b) {
  return hn::WidenMulPairwiseAdd(Full<int32_t>(), As<int16_t>(a),
                                 As<int16_t>(b));
}

NARROWMM_INLINE I32 MultiplyAndAddPairs(I32 sum, I32 a, I32 b) {
  const I32 products = PairProducts(a, b);
#if HWY_TARGET == HWY_AVX2
  asm(NARROWMM_X86("vpaddd") : "=x"(sum.raw) : "0"(sum.raw), "x"(products.raw));
  return sum;
#else
  return sum + products;
#endif
}

[[maybe_unused]] constexpr bool kHasShortProducts = HWY_TARGET == HWY_AVX2;
NARROWMM_INLINE I32 ShortProducts(I32 a, I32 b) {
  return As<int32_t>(hn::SatWidenMulPairwiseAdd(Full<int16_t>(), As<uint8_t>(a),
                                                As<int8_t>(b)));
}

NARROWMM_INLINE I32 AddShorts(I32 a, I32 b) {
  return As<int32_t>(As<int16_t>(a) + As<int16_t>(b));
}

NARROWMM_INLINE I32 LookUpBytes(const uint8_t (&table)[16], I32 indices) {
  alignas(16) uint8_t aligned[16];
  std::memcpy(aligned, table, sizeof(aligned));
  return As<int32_t>(hn::TableLookupBytes(
      hn::LoadDup128(Full<uint8_t>(), aligned), As<uint8_t>(indices)));
}

NARROWMM_INLINE I32 LookUpLowNibbles(const uint8_t (&table)[16], I32 indices) {
  return LookUpBytes(
      table, HWY_TARGET == HWY_AVX2 ? indices : indices & Splat(0x0F0F0F0F));
}

template <int kSize>
NARROWMM_INLINE I32 LookUpShorts(const uint16_t (&table)[kSize],
                                 const I32* indices) {
  PieceOfShorts pieces[kLanes / 4];
  LookUpPieces(table, indices, pieces);
  return LoadPieces([&](int i) NARROWMM_LAMBDA { return &pieces[i]; });
}

NARROWMM_INLINE I32 LowProducts(I32 a, I32 b) {
  return As<int32_t>(As<uint16_t>(a) * As<uint16_t>(b));
}
NARROWMM_INLINE I32 HighProducts(I32 a, I32 b) {
  return As<int32_t>(hn::MulHigh(As<uint16_t>(a), As<uint16_t>(b)));
}

template <int kIndex>
NARROWMM_INLINE I32 ByteOfLane(I32 v) {
  if constexpr (kIndex == 3) return ShiftedRight(v, 24);
  if constexpr (kIndex == 0 || HWY_TARGET == HWY_SSE2) {
    return ShiftedRight(v, 8 * kIndex) & Splat(0xFF);
  }
  constexpr int32_t kFirst = ~0xFF | kIndex;
  return hn::TableLookupBytesOr0(
      v, hn::Dup128VecFromValues(Full<int32_t>(), kFirst, kFirst + 4,
                                 kFirst + 8, kFirst + 12));
}

NARROWMM_INLINE I32 EvenBytes(I32 v) {
  return As<int32_t>(hn::ShiftRight<8>(hn::ShiftLeft<8>(As<int16_t>(v))));
}
NARROWMM_INLINE I32 OddBytes(I32 v) {
  return As<int32_t>(hn::ShiftRight<8>(As<int16_t>(v)));
}

NARROWMM_INLINE I32 HalvedShorts(I32 v) {
  return As<int32_t>(hn::ShiftRight<1>(As<int16_t>(v)));
}

NARROWMM_INLINE void HideValue([[maybe_unused]] F32& v) {
#if HWY_ARCH_X86
  asm("" : "+x"(v.raw));
#endif
}

template <typename Vector>
NARROWMM_INLINE void KeepInRegister(Vector& v) {
#if HWY_ARCH_X86
  asm volatile("" : "+x"(v.raw));
#else
  asm volatile("" : "+w"(v.raw));
#endif
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_HIGHWAY_INL_H_
