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

// A packed tile of f32 activations holds, run after run, the values of each
// row.
[[maybe_unused]] inline void PackFloatTile(const float* x, int64_t stride,
                                           int64_t rows, int64_t cols,
                                           std::byte* tile) {
  // A cache line of each row in turn: the rows then arrive as parallel streams,
  // and each line of the tile is finished while it is in L1.
  constexpr int64_t kStep = kCacheLine / sizeof(float);
  const auto pack = [&](int64_t k, int64_t size) NARROWMM_LAMBDA {
    for (int64_t r = 0; r < rows; ++r) {
      float* to = reinterpret_cast<float*>(tile) + k * rows + r * kFloatRun;
      ForEachRun<kFloatRun>(x + r * stride + k, size,
                            [&](const float* run) NARROWMM_LAMBDA {
                              std::memcpy(to, run, kFloatRun * sizeof(float));
                              to += rows * kFloatRun;
                            });
    }
  };
  int64_t k = 0;
  for (; k + kStep <= cols; k += kStep) pack(k, kStep);
  if (k < cols) pack(k, cols - k);
}

// Adds the products of one such run, `x`, with weights(k, v).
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
