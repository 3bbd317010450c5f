// The quantize kernels, compiled once for each instruction set.

#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/simd/loops-inl.h"
#include "narrowmm/quantize/kernel.h"

NARROWMM_BEGIN_KERNELS

// How many vectors of values make one register of codes.
template <typename Int>
constexpr int kVectorsPerRegister = 4 / sizeof(Int);

template <typename Int, typename Encode>
NARROWMM_INLINE I32 EncodeRegister(const float* from, Encode encode) {
  I32 codes[kVectorsPerRegister<Int>];
  Unrolled<kVectorsPerRegister<Int>>([&](int v) NARROWMM_LAMBDA {
    codes[v] = encode(Load(from + v * kLanes));
  });
  return Narrowed<Int>(codes);
}

template <typename Int, typename Encode>
NARROWMM_INLINE void EncodeAll(const float* from, Int* to, int64_t size,
                               Encode encode) {
  constexpr int64_t kStep = kVectorsPerRegister<Int> * kLanes;
  int64_t i = 0;
  for (; i + kStep <= size; i += kStep) {
    StoreWords(to + i, EncodeRegister<Int>(from + i, encode));
  }
  ForEachVector(size - i, [&](int64_t j, int64_t count) NARROWMM_LAMBDA {
    Store(to + i + j, encode(Load(from + i + j, count)), count);
  });
}

template <typename Int>
void QuantizeCarefully(const float* from, Int* to, int64_t size,
                       const Rule& rule) {
  const F32 min = Splat(static_cast<float>(rule.min - rule.zero_point));
  const F32 max = Splat(static_cast<float>(rule.max - rule.zero_point));
  const I32 zero_point = Splat(rule.zero_point);
  const auto encode_with = [&](auto position) NARROWMM_LAMBDA {
    EncodeAll(from, to, size, [&](F32 x) NARROWMM_LAMBDA {
      return RoundToInt(Clamped(NanToZero(position(x)), min, max)) + zero_point;
    });
  };
  const F32 scale = Splat(rule.scale);
  const F32 multiplier = Splat(rule.multiplier);
  if (rule.multiplier == Rule::kDivides) {
    encode_with([&](F32 x) NARROWMM_LAMBDA { return x / scale; });
  } else {
    encode_with([&](F32 x) NARROWMM_LAMBDA { return x * multiplier; });
  }
}

// Left to its own prefetchers, a Xeon reads one stream a quarter slower.
template <int kValues>
NARROWMM_INLINE void PrefetchFromMemory(const float* from) {
  constexpr uintptr_t kLead = 8192;
  Unrolled<kValues * sizeof(float) / kCacheLine>([&](int line) NARROWMM_LAMBDA {
    PrefetchToL2(reinterpret_cast<uintptr_t>(from) + kLead + line * kCacheLine);
  });
}

// Leaves out the clamp and the test for NaN, and so halves the work. Whatever
// needed them comes out as Int's lowest value. Takes and returns how many
// leading codes are known to be right.
template <bool kStream, int kStepsPerCheck, typename Int>
NARROWMM_INLINE int64_t QuantizeHopefully(const float* from, Int* to,
                                          int64_t done, int64_t size,
                                          F32 multiplier) {
  constexpr int64_t kStep = kVectorsPerRegister<Int> * kLanes;
  for (; done + kStepsPerCheck * kStep <= size;
       done += kStepsPerCheck * kStep) {
    I32 lowest = Splat(0);
    Unrolled<kStepsPerCheck>([&](int step) NARROWMM_LAMBDA {
      const int64_t i = done + step * kStep;
      if (kStream) PrefetchFromMemory<kStep>(from + i);
      const I32 codes = EncodeRegister<Int>(
          from + i,
          [&](F32 x) NARROWMM_LAMBDA { return RoundToInt(x * multiplier); });
      lowest = step == 0 ? codes : MinOfNarrow<Int>(lowest, codes);
      kStream ? StreamWords(to + i, codes) : StoreWords(to + i, codes);
    });
    if (HoldsLowest<Int>(lowest)) break;
  }
  if (kStream) FinishStreaming();
  return done;
}

template <typename Int>
void Quantize(const float* from, Int* to, int64_t size, const Rule& rule,
              bool stream) {
  // Streaming ends with a fence, which a short run cannot pay for.
  constexpr int64_t kLeastStreamed = 4096;
  int64_t done = 0;
  if constexpr (static_cast<Int>(-1) < 0) {
    const F32 multiplier = Splat(rule.multiplier);
    const bool plain =
        rule.zero_point == 0 && rule.multiplier != Rule::kDivides;
    if (plain && stream && size >= kLeastStreamed) {
      done = -reinterpret_cast<uintptr_t>(to) % kCacheLine / sizeof(Int);
      QuantizeCarefully(from, to, done, rule);
      done = QuantizeHopefully<true, 1>(from, to, done, size, multiplier);
    } else if (plain) {
      // Past L1, a shorter loop suits the hardware's prefetcher.
      constexpr int64_t kMostInL1 = 8192;
      done =
          size <= kMostInL1
              ? QuantizeHopefully<false, 8>(from, to, done, size, multiplier)
              : QuantizeHopefully<false, 2>(from, to, done, size, multiplier);
      done = QuantizeHopefully<false, 1>(from, to, done, size, multiplier);
    }
  }
  if (done < size) QuantizeCarefully(from + done, to + done, size - done, rule);
}

template <typename Int>
void Dequantize(const Int* from, float* to, int64_t size, const Rule& rule,
                bool /*stream*/) {
  const F32 scale = Splat(rule.scale);
  const I32 zero_point = Splat(rule.zero_point);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(to + i, IntToFloat(Load(from + i, count) - zero_point) * scale,
          count);
  });
}

template <typename From, typename To>
void Convert(const From* from, To* to, int64_t size, const Rule& /*rule*/,
             bool /*stream*/) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(to + i, Load(from + i, count), count);
  });
}

template <typename T>
[[gnu::flatten]] void NarrowRows(const RowPairs& pairs, const Rule& given) {
  // Copies, or each byte stored would make the compiler load them again.
  const RowPairs p = pairs;
  const Rule rule = given;
  for (int64_t r = 0; r < p.rows; ++r) {
    const float* const from = p.floats + r * p.floats_stride;
    T* const to = static_cast<T*>(p.narrow) + r * p.narrow_stride;
    if constexpr (std::is_integral_v<T>) {
      QuantizeCarefully(from, to, p.cols, rule);
    } else {
      Convert(from, to, p.cols, rule, false);
    }
  }
}

template <typename T>
void WidenRows(const RowPairs& p, const Rule& rule) {
  for (int64_t r = 0; r < p.rows; ++r) {
    const T* const from = static_cast<const T*>(p.narrow) + r * p.narrow_stride;
    float* const to = p.floats + r * p.floats_stride;
    if constexpr (std::is_integral_v<T>) {
      Dequantize(from, to, p.cols, rule, false);
    } else {
      Convert(from, to, p.cols, rule, false);
    }
  }
}

template <typename T>
constexpr RowConversions kRowsOf = {NarrowRows<T>, WidenRows<T>};

// The middle of a block's values, and how far they reach from it.
struct Spread {
  float middle;
  float reach;
};

NARROWMM_INLINE Spread SpreadAroundMiddle(const float* x, int64_t size) {
  const F32 first = Splat(x[0]);
  F32 min = first;
  F32 max = first;
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 v = KeepFirst(Load(x + i, count), count, first);
    min = MinOf(min, v);
    max = MaxOf(max, v);
  });
  // Halved first, so that nothing overflows. Adding zero turns -0 into 0.
  const float high = MaxLane(max) * 0.5f;
  const float low = MaxLane(Splat(0.0f) - min) * -0.5f;
  return {high + low + 0.0f, high - low};
}

// LargestMagnitude of each of kLanes whole blocks, in a lane each. Their
// vectors are folded into each other, which takes a third of the shuffles.
NARROWMM_INLINE I32 LargestOfEach(const float* x, int64_t block) {
  const auto of_lanes = [&](int64_t b) NARROWMM_LAMBDA {
    I32 largest = MagnitudeBits(Load(x + b * block));
    for (int64_t i = kLanes; i < block; i += kLanes) {
      largest = MaxOf(largest, MagnitudeBits(Load(x + b * block + i)));
    }
    return largest;
  };
  const auto fold = [](auto unit, I32 a, I32 b) NARROWMM_LAMBDA {
    using Unit = decltype(unit);
    return MaxOf(Interleaved<Unit, false>(a, b), Interleaved<Unit, true>(a, b));
  };
  // Each piece of a vector has a part of the results of four blocks.
  constexpr int kPieces = kLanes / 4;
  alignas(kCacheLine) int32_t parts[kPieces][kPieces][4];
  Unrolled<kPieces>([&](int64_t i) NARROWMM_LAMBDA {
    StoreWords(
        parts[i],
        fold(int64_t{}, fold(int32_t{}, of_lanes(4 * i), of_lanes(4 * i + 1)),
             fold(int32_t{}, of_lanes(4 * i + 2), of_lanes(4 * i + 3))));
  });
  I32 largest = Splat(0);
  Unrolled<kPieces>([&](int piece) NARROWMM_LAMBDA {
    largest = MaxOf(largest, LoadPieces([&](int i) NARROWMM_LAMBDA {
                      return parts[i][piece];
                    }));
  });
  return largest;
}

// Up to kLanes blocks, stage by stage: one block alone is a long chain through
// a horizontal maximum and two divisions.
template <bool kAsymmetric>
NARROWMM_INLINE void QuantizeGroup(const float* x, int64_t cols, int64_t block,
                                   int8_t* codes, float* scales,
                                   float* offsets) {
  const auto for_each_block = [&](auto body) NARROWMM_LAMBDA {
    int64_t b = 0;
    for (; (b + 1) * block <= cols; ++b) body(b, block);
    if (b * block < cols) body(b, cols - b * block), ++b;
    return b;
  };
  int64_t count = kLanes;
  F32 reach = Splat(0.0f);
  if (!kAsymmetric && cols == kLanes * block && block % kLanes == 0) {
    reach = FromBits(LargestOfEach(x, block));
  } else {
    count = for_each_block([&](int64_t b, int64_t size) NARROWMM_LAMBDA {
      Spread spread = {0, LargestMagnitude(x + b * block, size)};
      if constexpr (kAsymmetric) {
        if (spread.reach <= __FLT_MAX__) {
          spread = SpreadAroundMiddle(x + b * block, size);
        }
        offsets[b] = spread.middle;
      }
      scales[b] = spread.reach;
    });
    reach = Load(scales, count);
  }
  const F32 step = reach / Splat(127.0f);
  // 2^-128 is the largest number whose reciprocal overflows.
  const F32 scale = IfLess(reach, Splat(__builtin_inff()),
                           IfLess(Splat(0x1p-128f), step, step, Splat(0.0f)),
                           Splat(__builtin_nanf("")));
  Store(scales, scale, count);
  float multipliers[kLanes];
  Store(multipliers, Splat(1.0f) / scale);

  for_each_block([&](int64_t b, int64_t size) NARROWMM_LAMBDA {
    if (!(multipliers[b] <= __FLT_MAX__)) {
      __builtin_memset(codes + b * block, 0, size);
      return;
    }
    const F32 multiplier = Splat(multipliers[b]);
    const F32 middle = Splat(kAsymmetric ? offsets[b] : 0.0f);
    EncodeAll(x + b * block, codes + b * block, size,
              [&](F32 v) NARROWMM_LAMBDA {
                if constexpr (!kAsymmetric) return RoundToInt(v * multiplier);
                // The middle is rounded, which can push a narrow block's ends
                // out of range.
                return RoundToInt(Clamped((v - middle) * multiplier,
                                          Splat(-127.0f), Splat(127.0f)));
              });
  });
}

inline void QuantizeBlocks(const float* x, int64_t cols, int64_t block,
                           int8_t* codes, float* scales, float* offsets) {
  constexpr int64_t kCommonBlock = 32;
  for (int64_t b = 0, k = 0; k < cols; b += kLanes, k += kLanes * block) {
    const int64_t size = Least(kLanes * block, cols - k);
    if (offsets != nullptr) {
      QuantizeGroup<true>(x + k, size, block, codes + k, scales + b,
                          offsets + b);
    } else if (block == kCommonBlock) {
      QuantizeGroup<false>(x + k, size, kCommonBlock, codes + k, scales + b,
                           nullptr);
    } else {
      QuantizeGroup<false>(x + k, size, block, codes + k, scales + b, nullptr);
    }
  }
}

inline void DequantizeBlocks(const int8_t* codes, const float* scales,
                             const float* offsets, int64_t cols, int64_t block,
                             float* x) {
  for (int64_t k = 0; k < cols; k += block) {
    const F32 scale = Splat(*scales++);
    const F32 offset = Splat(offsets != nullptr ? *offsets++ : -0.0f);
    ForEachVector(Least(block, cols - k),
                  [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
                    const F32 code = IntToFloat(Load(codes + k + i, count));
                    Store(x + k + i, Fma(code, scale, offset), count);
                  });
  }
}

inline Reach ReachOf(const float* values, int64_t size) {
  // As integers, the values of the other sign are negative.
  I32 below = Splat(0);
  I32 above = below;
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const I32 bits = BitsOf(Load(values + i, count));
    below = MaxOf(below, bits ^ Splat(INT32_MIN));
    above = MaxOf(above, bits);
  });
  return {MaxLane(below), MaxLane(above)};
}

constexpr QuantizeKernels kKernels = {
    Quantize<int8_t>,
    Quantize<uint8_t>,
    Quantize<int16_t>,
    Dequantize<int8_t>,
    Dequantize<uint8_t>,
    Dequantize<int16_t>,
    Convert<float, Float16>,
    Convert<float, BFloat16>,
    Convert<Float16, float>,
    Convert<BFloat16, float>,
    {/*f32 needs none*/ {}, kRowsOf<Float16>, kRowsOf<BFloat16>,
     kRowsOf<int8_t>, kRowsOf<uint8_t>},
    QuantizeBlocks,
    DequantizeBlocks,
    ReachOf,
};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(QuantizeKernels);
