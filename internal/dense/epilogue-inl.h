// From a micro-tile's products to y. Output in tile.h has the arithmetic.

#ifndef NARROWMM_INTERNAL_DENSE_EPILOGUE_INL_H_
#define NARROWMM_INTERNAL_DENSE_EPILOGUE_INL_H_

#include <cstddef>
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
  const int64_t size = output.element_bytes;
  const int64_t bytes = Size(micro_tile.cols) * size;
  uintptr_t row = reinterpret_cast<uintptr_t>(output.y) + first * size;
  for (int r = 0; r < micro_tile.rows; ++r, row += output.stride * size) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < bytes; i += kCacheLine) Prefetch(row + i);
  }
}

// The sign of a zero product reaches y only through a bias of -0.
[[maybe_unused]] inline bool ShowsSignOfZero(const Output& output, Range cols) {
  bool shows = false;
  for (int64_t n = cols.begin; n < cols.end && output.bias != nullptr; ++n) {
    shows |= LoadUnaligned<int32_t>(output.bias + (n - output.first_channel)) ==
             INT32_MIN;
  }
  return shows;
}

// No micro-tile has more outputs.
constexpr int kMostOutputs = 96 * kPanelCols;

// Stores `count` channels from `n` on, which lie within one vector.
template <typename Products>
NARROWMM_INLINE void StoreColumn(const Output& output, const RowPairs& to,
                                 const Products& products, int64_t n,
                                 int64_t count, float* y) {
  const F32 bias = output.bias != nullptr
                       ? Load(output.bias + (n - output.first_channel), count)
                       : Splat(0.0f);
  const auto column = products.Column(n, count);
  for (int r = 0; r < to.rows; ++r, y += to.floats_stride) {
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
NARROWMM_INLINE void StoreFloats(const Output output, const RowPairs to,
                                 const Range cols, const Products products) {
  for (int64_t n = cols.begin, end = 0; n < cols.end; n = end) {
    end = Least((n | (kLanes - 1)) + 1, cols.end);
    float* const y = to.floats + (n - cols.begin);
    // A whole vector gets code of its own, with no mask.
    if (end - n == kLanes) {
      StoreColumn(output, to, products, n, kLanes, y);
    } else {
      StoreColumn(output, to, products, n, end - n, y);
    }
  }
}

// A narrow y passes through f32 in L1.
template <typename Products>
[[gnu::noinline]] void StoreNarrow(const Output& output,
                                   const MicroTile& micro_tile, std::byte* y,
                                   const Products& products) {
  alignas(kCacheLine) float floats[kMostOutputs];
  const RowPairs to = {
      micro_tile.rows, Size(micro_tile.cols), floats, micro_tile.width, y,
      output.stride};
  if (output.beta != 0) output.conversions->widen(to, output.rule);
  StoreFloats(output, to, micro_tile.cols, products);
  if (output.activate != nullptr) {
    output.activate(
        {to.rows, to.cols, floats, to.floats_stride, floats, to.floats_stride});
  }
  output.conversions->narrow(to, output.rule);
}

template <typename Products>
NARROWMM_INLINE void StoreMicroTile(const Output& output,
                                    const MicroTile& micro_tile,
                                    const Products& products) {
  if (Size(micro_tile.cols) <= 0) return;
  std::byte* const y =
      PlaceIn(output, micro_tile.first_row, micro_tile.cols.begin);
  if (output.conversions != nullptr) {
    return StoreNarrow(output, micro_tile, y, Products(products));
  }
  StoreFloats(output,
              {micro_tile.rows, Size(micro_tile.cols),
               reinterpret_cast<float*>(y), output.stride, nullptr, 0},
              micro_tile.cols, products);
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
