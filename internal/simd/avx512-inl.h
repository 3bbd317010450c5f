// The vector operations that kernels are written in, on AVX-512 intrinsics.
// highway-inl.h has the same names with the same results in each lane.
//
// F32 has the operators + - * /, and I32 has + - * & | ^. Whatever takes a
// `count` touches only that many elements in memory, from 1 to kLanes.

#ifndef NARROWMM_INTERNAL_SIMD_AVX512_INL_H_
#define NARROWMM_INTERNAL_SIMD_AVX512_INL_H_

// GCC 12 takes the intrinsics' own undefined operands for a mistake.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"

// A set may name further features first, each after a comma.
#ifndef NARROWMM_MORE_FEATURES
#define NARROWMM_MORE_FEATURES ""
#endif
#define NARROWMM_FEATURES \
  "avx512f,avx512bw,avx512dq,avx512vl,bmi2,f16c,fma" NARROWMM_MORE_FEATURES
#include "narrowmm/internal/simd/piece-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int kLanes = 16;
[[maybe_unused]] constexpr int kRegisters = 32;
// Where it is false, Fma is a slow emulation and no shape of a tile matters.
[[maybe_unused]] constexpr bool kHasFma = true;

using F32 = float __attribute__((vector_size(64)));
// Unsigned, so that sums may wrap. Functions read the lanes as signed.
using I32 = uint32_t __attribute__((vector_size(64)));

NARROWMM_INLINE __m512i Raw(I32 v) { return reinterpret_cast<__m512i>(v); }
NARROWMM_INLINE I32 Ints(__m512i v) { return reinterpret_cast<I32>(v); }
NARROWMM_INLINE __mmask16 FirstLanes(int64_t count) {
  return static_cast<__mmask16>((1u << count) - 1);
}

NARROWMM_INLINE F32 Splat(float value) { return _mm512_set1_ps(value); }
NARROWMM_INLINE I32 Splat(int32_t value) {
  return Ints(_mm512_set1_epi32(value));
}

NARROWMM_INLINE I32 BitsOf(F32 v) { return reinterpret_cast<I32>(v); }
NARROWMM_INLINE F32 FromBits(I32 v) { return reinterpret_cast<F32>(v); }
NARROWMM_INLINE F32 IntToFloat(I32 v) { return _mm512_cvtepi32_ps(Raw(v)); }

// Ties to even. A value out of range either saturates or becomes INT32_MIN, and
// a NaN becomes 0 or INT32_MIN.
NARROWMM_INLINE I32 RoundToInt(F32 v) { return Ints(_mm512_cvtps_epi32(v)); }

NARROWMM_INLINE __m256i LoadShorts(const void* from, int64_t count) {
  return count == kLanes ? _mm256_loadu_si256(static_cast<const __m256i*>(from))
                         : _mm256_maskz_loadu_epi16(FirstLanes(count), from);
}

// Loads widen each element to a lane. Lanes past `count` are zero.
NARROWMM_INLINE F32 Load(const float* from) { return _mm512_loadu_ps(from); }
NARROWMM_INLINE F32 Load(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps(FirstLanes(count), from);
}
NARROWMM_INLINE F32 Load(const Float16* from, int64_t count = kLanes) {
  return _mm512_cvtph_ps(LoadShorts(from, count));
}
NARROWMM_INLINE F32 Load(const BFloat16* from, int64_t count = kLanes) {
  return FromBits(Ints(_mm512_cvtepu16_epi32(LoadShorts(from, count))) << 16);
}
NARROWMM_INLINE I32 Load(const int32_t* from, int64_t count = kLanes) {
  return Ints(_mm512_maskz_loadu_epi32(FirstLanes(count), from));
}
NARROWMM_INLINE I32 Load(const int16_t* from, int64_t count = kLanes) {
  return Ints(_mm512_cvtepi16_epi32(LoadShorts(from, count)));
}
NARROWMM_INLINE I32 Load(const uint16_t* from, int64_t count = kLanes) {
  return Ints(_mm512_cvtepu16_epi32(LoadShorts(from, count)));
}
NARROWMM_INLINE I32 Load(const int8_t* from, int64_t count = kLanes) {
  return Ints(
      _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(FirstLanes(count), from)));
}
NARROWMM_INLINE I32 Load(const uint8_t* from, int64_t count = kLanes) {
  return Ints(
      _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(FirstLanes(count), from)));
}

// Two signed bytes for each lane, as its two int16.
NARROWMM_INLINE I32 LoadPairs(const int8_t* from) {
  return Ints(_mm512_cvtepi8_epi16(LoadShorts(from, kLanes)));
}

// The lower or the upper half of a register full of finite fp16.
template <bool kUpper>
NARROWMM_INLINE F32 HalvesToFloats(I32 v) {
  return _mm512_cvtph_ps(kUpper ? _mm512_extracti64x4_epi64(Raw(v), 1)
                                : _mm512_castsi512_si256(Raw(v)));
}

// Packed data as 32-bit words: one for each lane, or the first in all lanes.
NARROWMM_INLINE I32 LoadWords(const std::byte* from) {
  return Ints(_mm512_loadu_si512(from));
}
NARROWMM_INLINE I32 SplatWord(const std::byte* from) {
  return BitsOf(Splat(LoadUnaligned<float>(from)));
}

// A piece is 16 bytes of a vector. This loads piece i from address(i).
template <typename Address>
NARROWMM_INLINE I32 LoadPieces(Address address) {
  const auto piece = [&](int i) NARROWMM_LAMBDA {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(address(i)));
  };
  __m512i v = _mm512_castsi128_si512(piece(0));
  v = _mm512_inserti32x4(v, piece(1), 1);
  v = _mm512_inserti32x4(v, piece(2), 2);
  return Ints(_mm512_inserti32x4(v, piece(3), 3));
}

// Within each piece, the lower or the upper halves of a and b, a T of each in
// turn. T has 2, 4 or 8 bytes.
template <typename T, bool kUpper>
NARROWMM_INLINE I32 Interleaved(I32 a, I32 b) {
  if constexpr (sizeof(T) == 2) {
    return Ints(kUpper ? _mm512_unpackhi_epi16(Raw(a), Raw(b))
                       : _mm512_unpacklo_epi16(Raw(a), Raw(b)));
  } else if constexpr (sizeof(T) == 4) {
    return Ints(kUpper ? _mm512_unpackhi_epi32(Raw(a), Raw(b))
                       : _mm512_unpacklo_epi32(Raw(a), Raw(b)));
  } else {
    return Ints(kUpper ? _mm512_unpackhi_epi64(Raw(a), Raw(b))
                       : _mm512_unpacklo_epi64(Raw(a), Raw(b)));
  }
}

// Each even lane changes places with the next.
NARROWMM_INLINE I32 SwappedPairs(I32 v) {
  return Ints(_mm512_shuffle_epi32(Raw(v), _MM_PERM_CDAB));
}

// Stores narrow each lane to an element. Integers must fit.
NARROWMM_INLINE void Store(float* to, F32 v) { _mm512_storeu_ps(to, v); }
NARROWMM_INLINE void Store(float* to, F32 v, int64_t count) {
  _mm512_mask_storeu_ps(to, FirstLanes(count), v);
}
NARROWMM_INLINE void Store(Float16* to, F32 v, int64_t count = kLanes) {
  _mm256_mask_storeu_epi16(
      to, FirstLanes(count),
      _mm512_maskz_cvtps_ph(FirstLanes(kLanes), v, _MM_FROUND_TO_NEAREST_INT));
}
template <typename Int>
NARROWMM_INLINE void Store(Int* to, I32 v, int64_t count = kLanes) {
  if constexpr (sizeof(Int) == 4) {
    _mm512_mask_storeu_epi32(to, FirstLanes(count), Raw(v));
  } else if constexpr (sizeof(Int) == 2) {
    _mm256_mask_storeu_epi16(to, FirstLanes(count),
                             _mm512_cvtepi32_epi16(Raw(v)));
  } else {
    _mm_mask_storeu_epi8(to, FirstLanes(count), _mm512_cvtepi32_epi8(Raw(v)));
  }
}

NARROWMM_INLINE void StoreWords(void* to, I32 v) {
  _mm512_storeu_si512(to, Raw(v));
}
// Two vectors' worth: a lane of a, then that lane of b, and so on.
NARROWMM_INLINE void StoreInTurn(void* to, I32 a, I32 b) {
  const I32 order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  auto* const vectors = static_cast<__m512i*>(to);
  _mm512_storeu_si512(vectors,
                      _mm512_permutex2var_epi32(Raw(a), Raw(order), Raw(b)));
  _mm512_storeu_si512(
      vectors + 1, _mm512_permutex2var_epi32(Raw(a), Raw(order + 8), Raw(b)));
}
// Past the caches, to an address aligned to the vector. Other threads see the
// data only after FinishStreaming.
NARROWMM_INLINE void StreamWords(void* to, I32 v) {
  _mm512_stream_si512(static_cast<__m512i*>(to), Raw(v));
}
NARROWMM_INLINE void FinishStreaming() { _mm_sfence(); }

// One register full of Int, saturated, from as many vectors as that takes.
template <typename Int>
NARROWMM_INLINE I32 Narrowed(const I32 (&v)[4 / sizeof(Int)]) {
  // The pack instructions interleave their operands every 128 bits.
  const __m512i low = _mm512_packs_epi32(Raw(v[0]), Raw(v[1]));
  if constexpr (sizeof(Int) == 2) {
    const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
    return Ints(_mm512_permutexvar_epi64(order, low));
  } else {
    constexpr bool kSigned = static_cast<Int>(-1) < 0;
    const __m512i high = _mm512_packs_epi32(Raw(v[2]), Raw(v[3]));
    const __m512i order =
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return Ints(_mm512_permutexvar_epi32(
        order, kSigned ? _mm512_packs_epi16(low, high)
                       : _mm512_packus_epi16(low, high)));
  }
}

// On registers full of a signed Int.
template <typename Int>
NARROWMM_INLINE I32 MinOfNarrow(I32 a, I32 b) {
  return Ints(sizeof(Int) == 2 ? _mm512_min_epi16(Raw(a), Raw(b))
                               : _mm512_min_epi8(Raw(a), Raw(b)));
}
template <typename Int>
NARROWMM_INLINE bool HoldsLowest(I32 v) {
  return sizeof(Int) == 2
             ? _mm512_cmpeq_epi16_mask(Raw(v), _mm512_set1_epi16(INT16_MIN)) !=
                   0
             : _mm512_cmpeq_epi8_mask(Raw(v), _mm512_set1_epi8(INT8_MIN)) != 0;
}

// a * b + c, rounded once.
NARROWMM_INLINE F32 Fma(F32 a, F32 b, F32 c) {
  return _mm512_fmadd_ps(a, b, c);
}

// Fma that leaves its result in the register of `sum`. Left to choose, GCC
// moves a tile's sums from one register to another until some no longer fit.
NARROWMM_INLINE F32 AddProduct(F32 sum, F32 a, F32 b) {
  asm(NARROWMM_X86("vfmadd231ps") : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// a < b ? yes : no.
NARROWMM_INLINE F32 IfLess(F32 a, F32 b, F32 yes, F32 no) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

// Both return b if the two are equal or either is NaN.
NARROWMM_INLINE F32 MinOf(F32 a, F32 b) { return _mm512_min_ps(a, b); }
NARROWMM_INLINE F32 MaxOf(F32 a, F32 b) { return _mm512_max_ps(a, b); }
NARROWMM_INLINE I32 MaxOf(I32 a, I32 b) {
  return Ints(_mm512_max_epi32(Raw(a), Raw(b)));
}

NARROWMM_INLINE F32 NanToZero(F32 v) {
  return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(v, v, _CMP_ORD_Q), v);
}

NARROWMM_INLINE I32 ShiftedLeft(I32 v, int bits) { return v << bits; }
// Shifts in zeros.
NARROWMM_INLINE I32 ShiftedRight(I32 v, int bits) { return v >> bits; }

// For floats, the result is unspecified if there is a NaN, as is the sign of 0.
NARROWMM_INLINE int32_t MaxLane(I32 v) {
  return _mm512_reduce_max_epi32(Raw(v));
}
NARROWMM_INLINE float MaxLane(F32 v) { return _mm512_reduce_max_ps(v); }

// The first `count` lanes of v, and the others of `rest`.
NARROWMM_INLINE F32 KeepFirst(F32 v, int64_t count, F32 rest) {
  return _mm512_mask_blend_ps(FirstLanes(count), rest, v);
}

// kCount is a multiple of 16.
template <int kCount>
NARROWMM_INLINE int32_t SumOfBytes(const int8_t* from) {
  __m128i sums = _mm_setzero_si128();
  for (int i = 0; i < kCount; i += 16) {
    const __m128i v =
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
    sums += _mm_sad_epu8(v ^ _mm_set1_epi8(-128), _mm_setzero_si128());
  }
  return _mm_cvtsi128_si32(sums + _mm_unpackhi_epi64(sums, sums)) -
         128 * kCount;
}

// The sum of the products of each lane's two int16 in a and b, which wraps.
NARROWMM_INLINE I32 PairProducts(I32 a, I32 b) {
  return Ints(_mm512_madd_epi16(Raw(a), Raw(b)));
}

// Adds those to `sum`. It is in assembly for the reason that AddProduct is.
NARROWMM_INLINE I32 MultiplyAndAddPairs(I32 sum, I32 a, I32 b) {
  asm(NARROWMM_X86("vpaddd") : "=v"(sum) : "0"(sum), "v"(PairProducts(a, b)));
  return sum;
}

// The saturated int16 sums of adjacent byte products. The bytes of a are
// unsigned, and those of b signed. It is one instruction where
// kHasShortProducts.
[[maybe_unused]] constexpr bool kHasShortProducts = true;
NARROWMM_INLINE I32 ShortProducts(I32 a, I32 b) {
  return Ints(_mm512_maddubs_epi16(Raw(a), Raw(b)));
}
NARROWMM_INLINE I32 AddShorts(I32 a, I32 b) {
  return Ints(_mm512_add_epi16(Raw(a), Raw(b)));
}

// For each byte of `indices`, from 0 to 15, that entry of `table`.
NARROWMM_INLINE I32 LookUpBytes(const uint8_t (&table)[16], I32 indices) {
  const __m128i entries =
      _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return Ints(
      _mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), Raw(indices)));
}

// The same by each byte's low nibble. Its top bit is 0.
NARROWMM_INLINE I32 LookUpLowNibbles(const uint8_t (&table)[16], I32 indices) {
  return LookUpBytes(table, indices);
}

// For each uint16 of `indices`, that entry of `table`, whose last is padding.
template <int kSize>
NARROWMM_INLINE I32 LookUpShorts(const uint16_t (&table)[kSize],
                                 const I32* indices) {
  // A permutation takes this many entries. Past 16 of them, loads are
  // faster. Gathers are slower than either, and far slower on patched Xeons.
  constexpr int kPart = 64;
  constexpr int kParts = kSize / kPart;
  if constexpr (kParts > 16) {
    PieceOfShorts pieces[kLanes / 4];
    LookUpPieces(table, indices, pieces);
    return LoadPieces([&](int i) NARROWMM_LAMBDA { return &pieces[i]; });
  } else {
    const __m512i index = Raw(*indices);
    __m512i found[kParts];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kParts; ++i) {
      found[i] = _mm512_permutex2var_epi16(
          _mm512_loadu_si512(table + i * kPart), index,
          _mm512_loadu_si512(table + i * kPart + kPart / 2));
    }
#pragma GCC unroll 16
    for (int step = 1; step < kParts; step *= 2) {
      const __mmask32 is_upper = _mm512_test_epi16_mask(
          index, _mm512_set1_epi16(static_cast<int16_t>(step * kPart)));
#pragma GCC unroll 16
      for (int i = 0; i < kParts; i += 2 * step) {
        found[i] = _mm512_mask_blend_epi16(is_upper, found[i], found[i + step]);
      }
    }
    return Ints(found[0]);
  }
}

// The low and the high halves of the products of each uint16.
NARROWMM_INLINE I32 LowProducts(I32 a, I32 b) {
  return Ints(_mm512_mullo_epi16(Raw(a), Raw(b)));
}
NARROWMM_INLINE I32 HighProducts(I32 a, I32 b) {
  return Ints(_mm512_mulhi_epu16(Raw(a), Raw(b)));
}

// Byte kIndex of each lane, unsigned.
template <int kIndex>
NARROWMM_INLINE I32 ByteOfLane(I32 v) {
  if constexpr (kIndex == 0) return v & Splat(0xFF);
  if constexpr (kIndex == 3) return v >> 24;
  // An index with its top bit set gives zero.
  constexpr int32_t kFirst = ~0xFF | kIndex;
  return Ints(_mm512_shuffle_epi8(
      Raw(v), _mm512_set4_epi32(kFirst + 12, kFirst + 8, kFirst + 4, kFirst)));
}

// Every other signed byte, widened in place to int16.
NARROWMM_INLINE I32 EvenBytes(I32 v) {
  return Ints(_mm512_srai_epi16(_mm512_slli_epi16(Raw(v), 8), 8));
}
NARROWMM_INLINE I32 OddBytes(I32 v) {
  return Ints(_mm512_srai_epi16(Raw(v), 8));
}

// Each int16, shifted right by one bit.
NARROWMM_INLINE I32 HalvedShorts(I32 v) {
  return Ints(_mm512_srai_epi16(Raw(v), 1));
}

// Keeps the compiler from simplifying what is done with a constant.
NARROWMM_INLINE void HideValue(F32& v) { asm("" : "+v"(v)); }

// Makes the compiler compute v here. It would otherwise regroup a chain of
// integer sums into a tree that does not fit in the registers.
template <typename Vector>
NARROWMM_INLINE void KeepInRegister(Vector& v) {
  asm volatile("" : "+v"(v));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_AVX512_INL_H_
