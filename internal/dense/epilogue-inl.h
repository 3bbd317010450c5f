// From a micro-tile's products to y. Output in tile.h has the arithmetic.

#ifndef NARROWMM_INTERNAL_DENSE_EPILOGUE_INL_H_
#define NARROWMM_INTERNAL_DENSE_EPILOGUE_INL_H_

#include <cstdint>

#include "narrowmm/internal/dense/micro_tile-inl.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// Fetches a micro-tile's part of y while its products are being summed, where
// the rows lie too far apart for the CPU to foresee them.
NARROWMM_INLINE void PrefetchOutput(const Output& output,
                                    const MicroTile& micro_tile) {
  constexpr int64_t kLeastStride = 512;
  if (micro_tile.rows <= 2 || output.stride < kLeastStride) return;
  const int64_t first = micro_tile.first_row * output.stride +
                        micro_tile.cols.begin - output.first_channel;
  const int64_t bytes = Size(micro_tile.cols) * int64_t{sizeof(float)};
  uintptr_t row = reinterpret_cast<uintptr_t>(output.y) + first * sizeof(float);
  for (int r = 0; r < micro_tile.rows;
       ++r, row += output.stride * sizeof(float)) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < bytes; i += kCacheLine) Prefetch(row + i);
  }
}

// Stores `count` channels from `n` on, which lie within one vector.
template <typename Products>
NARROWMM_INLINE void StoreColumn(const Output& output,
                                 const MicroTile& micro_tile,
                                 const Products& products, int64_t n,
                                 int64_t count) {
  const int64_t col = n - output.first_channel;
  const F32 bias =
      output.bias != nullptr ? Load(output.bias + col, count) : Splat(0.0f);
  const auto column = products.Column(n, count);
  float* y = output.y + micro_tile.first_row * output.stride + col;
  for (int r = 0; r < micro_tile.rows; ++r, y += output.stride) {
    F32 value = Fma(Splat(output.alpha), column.Row(r), bias);
    if (output.beta != 0) {
      value = Fma(Splat(output.beta), Load(y, count), value);
    }
    Store(y, Clamped(value, Splat(output.min), Splat(output.max)), count);
  }
}

// products.Column(n, count).Row(r) gives the products of the micro-tile's row r
// for `count` channels from n on. The copies here are what no store to y can
// alter.
template <typename Products>
NARROWMM_INLINE void StoreMicroTile(const Output output,
                                    const MicroTile micro_tile,
                                    const Products products) {
  for (int64_t n = micro_tile.cols.begin, end = 0; n < micro_tile.cols.end;
       n = end) {
    end = Least((n | (kLanes - 1)) + 1, micro_tile.cols.end);
    // A whole vector gets code of its own, with no mask.
    if (end - n == kLanes) {
      StoreColumn(output, micro_tile, products, n, kLanes);
    } else {
      StoreColumn(output, micro_tile, products, n, end - n);
    }
  }
}

// Values that lie row after row, and are as wide as the micro-tile.
template <typename T>
struct MicroTileValues {
  struct ColumnOfValues {
    NARROWMM_INLINE auto Row(int64_t r) const {
      return Load(top + r * width, count);
    }

    const T* top;
    int64_t width;
    int64_t count;
  };

  NARROWMM_INLINE ColumnOfValues Column(int64_t n, int64_t count) const {
    return {values + (n - first_col), width, count};
  }

  const T* values;
  int64_t first_col;
  int64_t width;
};

// Out of line, so that the instances of a tile template share one copy.
[[maybe_unused, gnu::noinline]] inline void StoreProducts(
    const Output& output, const MicroTile& micro_tile, const float* products) {
  StoreMicroTile(
      output, micro_tile,
      MicroTileValues<float>{products, micro_tile.first_col, micro_tile.width});
}

// The same for products in registers. The micro-tile takes the last of their
// rows.
template <int kRows, int kVectors>
NARROWMM_INLINE void StoreProducts(const Output& output,
                                   const MicroTile& micro_tile,
                                   const F32 (&products)[kRows][kVectors]) {
  alignas(kCacheLine) float spilled[kRows][kVectors * kLanes];
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(&spilled[r][v * kLanes], products[r][v]);
  });
  StoreProducts(output, micro_tile, spilled[kRows - micro_tile.rows]);
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_EPILOGUE_INL_H_
