// The inner loop that the dense kernels share: a micro-tile of sums in
// registers.

#ifndef NARROWMM_INTERNAL_DENSE_PRODUCTS_INL_H_
#define NARROWMM_INTERNAL_DENSE_PRODUCTS_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// The largest MR of a micro-tile that has one sum for each output and is at
// least two vectors wide. Arm loads a broadcast as slowly as a vector, so it
// prefers width.
[[maybe_unused]] constexpr int kLargestMr = kLanes == 16 ? 12 : kHasFma ? 6 : 2;

// How many vectors wide such a tile can be, if a product needs `temporaries`.
[[maybe_unused]] constexpr int WidestTile(int rows, int temporaries) {
  int vectors = 8;
  while (rows * vectors + Least(rows, vectors) + 1 + temporaries > kRegisters) {
    vectors /= 2;
  }
  return vectors;
}

// Calls add(r, v, weights(v), activation(r)) over a tile. The operands along
// the shorter side are loaded first and held, and the others pass one by one.
// The loops are plain because GCC optimizes each nested lambda on its own,
// which is slow to compile.
template <int kRows, int kVectors, typename Weights, typename Activation,
          typename Add>
NARROWMM_INLINE void ForEachProduct(Weights weights, Activation activation,
                                    Add add) {
  if constexpr (kRows < kVectors) {
    decltype(activation(0)) held[kRows];
#pragma GCC unroll 32
    for (int r = 0; r < kRows; ++r) held[r] = activation(r);
#pragma GCC unroll 32
    for (int v = 0; v < kVectors; ++v) {
      const auto passing = weights(v);
#pragma GCC unroll 32
      for (int r = 0; r < kRows; ++r) add(r, v, passing, held[r]);
    }
  } else {
    decltype(weights(0)) held[kVectors];
#pragma GCC unroll 32
    for (int v = 0; v < kVectors; ++v) held[v] = weights(v);
#pragma GCC unroll 32
    for (int r = 0; r < kRows; ++r) {
      const auto passing = activation(r);
#pragma GCC unroll 32
      for (int v = 0; v < kVectors; ++v) add(r, v, held[v], passing);
    }
  }
}

// Calls body(run) for each kRun values of a row. The last is padded with zeros.
template <int kRun, typename T, typename Body>
NARROWMM_INLINE void ForEachRun(const T* values, int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kRun <= size; i += kRun) body(values + i);
  if (i == size) return;
  T last[kRun] = {};
  std::memcpy(last, values + i, (size - i) * sizeof(T));
  body(last);
}

// Calls use(x.data as a pointer to its type).
template <typename Use>
NARROWMM_INLINE void WithElements(const FloatRows& x, Use use) {
  if (x.type == ElementType::kF32) {
    return use(static_cast<const float*>(x.data));
  }
  if (x.type == ElementType::kFp16) {
    return use(static_cast<const Float16*>(x.data));
  }
  use(static_cast<const BFloat16*>(x.data));
}

// A micro-panel holds, run after run, the 16 bytes of each row. This packs
// runs of kRun values, with encode(values, count) for each vector of bytes.
// Zeros pad the last run.
template <int kRun, typename Encode>
NARROWMM_INLINE void PackFloatRuns(const FloatRows x, std::byte* micro_panel,
                                   Encode encode) {
  constexpr int kRunBytes = 16;
  constexpr int kRuns = kLanes / 4;
  // A cache line of each row in turn: the rows then arrive as parallel streams,
  // and each line of the tile is finished while it is in L1.
  constexpr int64_t kStep = kRun * kCacheLine / kRunBytes;
  WithElements(x, [&](const auto* values) NARROWMM_LAMBDA {
    const auto pack = [&](int64_t k, int64_t size) NARROWMM_LAMBDA {
      for (int64_t r = 0; r < x.rows; ++r) {
        std::byte* to = micro_panel + (k / kRun * x.rows + r) * kRunBytes;
        for (int64_t i = 0; i < size; i += kRuns * kRun) {
          const int64_t count = Least(size - i, kRuns * kRun);
          alignas(kCacheLine) std::byte runs[kRuns][kRunBytes];
          StoreWords(runs, encode(values + r * x.stride + k + i, count));
          for (int64_t run = 0; run * kRun < count; ++run) {
            std::memcpy(to, runs[run], kRunBytes);
            to += x.rows * kRunBytes;
          }
        }
      }
    };
    int64_t k = 0;
    for (; k + kStep <= x.cols; k += kStep) pack(k, kStep);
    if (k < x.cols) pack(k, x.cols - k);
  });
}

// Widens the activations to f32.
[[maybe_unused]] inline void PackFloatTile(const FloatRows& x,
                                           std::byte* micro_panel) {
  PackFloatRuns<kFloatRun>(
      x, micro_panel, [](const auto* values, int64_t count) NARROWMM_LAMBDA {
        return BitsOf(Load(values, count));
      });
}

// Adds the products of one run of f32, `x`, with weights(k, v).
template <int kRows, int kVectors, typename Weights>
NARROWMM_INLINE void AddFloatRun(const float* x, F32 (&sums)[kRows][kVectors],
                                 Weights weights) {
  Unrolled<kFloatRun>([&](int k) NARROWMM_LAMBDA {
    // For Arm, GCC would load each activation in a pair with the next.
    if (kLanes == 4) LoadNothingEarlier();
    ForEachProduct<kRows, kVectors>(
        [&](int v) NARROWMM_LAMBDA { return weights(k, v); },
        [&](int r) NARROWMM_LAMBDA { return Splat(x[r * kFloatRun + k]); },
        [&](int r, int v, F32 w, F32 a) NARROWMM_LAMBDA {
          sums[r][v] = AddProduct(sums[r][v], a, w);
          KeepInRegister(sums[r][v]);
        });
  });
}

template <int kRows, int kVectors, typename Vector>
NARROWMM_INLINE void Fill(Vector (&micro_tile)[kRows][kVectors], Vector value) {
  ForEachInTile<kRows, kVectors>(
      [&](int r, int v) NARROWMM_LAMBDA { micro_tile[r][v] = value; });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_PRODUCTS_INL_H_
