// The loops of kernel.h, compiled once for each instruction set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/benchmarks/kernel.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int kChains = 12;
constexpr int64_t kRounds = 4096;

// Repeats sum = step(sum, operand) on enough sums to hide its latency. Returns
// how many lanes that was in all.
template <typename Vector, typename Step>
NARROWMM_INLINE int64_t Repeat(Vector operand, Step step) {
  Vector sums[kChains];
  Unrolled<kChains>([&](int i) NARROWMM_LAMBDA { sums[i] = operand; });
  for (int64_t round = 0; round < kRounds; ++round) {
    Unrolled<kChains>([&](int i) NARROWMM_LAMBDA {
      KeepInRegister(operand);
      sums[i] = step(sums[i], operand);
      KeepInRegister(sums[i]);
    });
  }
  return kRounds * kChains * kLanes;
}

inline int64_t MultiplyFloats() {
  return 2 * Repeat(Splat(0.0f), [](F32 sum, F32 x) NARROWMM_LAMBDA {
           return Fma(x, x, sum);
         });
}

inline int64_t MultiplyBytes() {
  return 8 * Repeat(Splat(1), [](auto sum, auto x) NARROWMM_LAMBDA {
           if constexpr (kHasQuadProducts) {
             return AddQuadProducts(sum, x, x);
           } else {
             return AddShorts(sum, ShortProducts(x, x));
           }
         });
}

inline int64_t MultiplyShorts() {
  return 4 * Repeat(Splat(1), [](I32 sum, I32 x) NARROWMM_LAMBDA {
           return AddPairProducts(sum, x, x);
         });
}

inline int64_t MultiplyBytesExactly() {
  if (kHasQuadProducts) return MultiplyBytes();
  if (!kHasShortProducts) return MultiplyShorts();
  return 8 * Repeat(Splat(1), [](I32 sum, I32 x) NARROWMM_LAMBDA {
           return AddPairProducts(sum, ShortProducts(x, x), x);
         });
}

inline int64_t WidenHalves() {
  alignas(kCacheLine) Float16 halves[kChains * kLanes] = {};
  for (int64_t round = 0; round < kRounds; ++round) {
    asm volatile("" : "+m"(halves));
    Unrolled<kChains>([&](int i) NARROWMM_LAMBDA {
      F32 value = Load(halves + i * kLanes);
      KeepInRegister(value);
    });
  }
  return kRounds * sizeof(halves);
}

template <bool kPrefetch>
inline void Read(const std::byte* data, int64_t bytes, int streams) {
  constexpr int kStep = 256;
  constexpr int kVectorBytes = 4 * kLanes;
  const int64_t length = bytes / streams;
  for (int64_t i = 0; i < length; i += kStep) {
    for (const std::byte* from = data + i; from < data + bytes;
         from += length) {
      Unrolled<kStep / kVectorBytes>([&](int v) NARROWMM_LAMBDA {
        if (kPrefetch && v * kVectorBytes % kCacheLine == 0) {
          PrefetchToL2(reinterpret_cast<uintptr_t>(from + v * kVectorBytes) +
                       8192);
        }
        I32 words = LoadWords(from + v * kVectorBytes);
        KeepInRegister(words);
      });
    }
  }
}

inline void ReadStreams(const std::byte* data, int64_t bytes, int streams,
                        bool prefetch) {
  if (prefetch) return Read<true>(data, bytes, streams);
  streams == 1 ? Read<false>(data, bytes, 1)
               : Read<false>(data, bytes, streams);
}

constexpr LimitKernels kKernels = {MultiplyFloats,       MultiplyBytes,
                                   MultiplyBytesExactly, MultiplyShorts,
                                   WidenHalves,          ReadStreams};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(LimitKernels);
