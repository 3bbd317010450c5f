// The loops over tiles that all of a bucket's products share.

#ifndef NARROWMM_ATTENTION_BUCKETS_TILE_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_TILE_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

[[maybe_unused]] constexpr int kTileRows = kRegisters == 32 ? 12 : 6;
constexpr int64_t kRowStride = sizeof(TileRow) / sizeof(float);

// A panel is strips of this many lanes, and a strip is line after line.
constexpr int64_t kStrip = 2 * kLanes;
[[maybe_unused]] constexpr int64_t kBlockLines = 1 + kKvBlock / 2;

template <typename T>
struct Panel {
  NARROWMM_INLINE const T* At(int64_t line, int64_t col, int vector) const {
    return first + (col / kStrip + vector / 2) * strip_stride + line * kStrip +
           col % kStrip + vector % 2 * kLanes;
  }

  const T* first;
  int64_t strip_stride;
};

NARROWMM_INLINE void Spend(Lookahead& ahead, int64_t multiplications) {
  for (ahead.credit += multiplications;
       ahead.credit >= ahead.price && ahead.next < ahead.end;
       ahead.credit -= ahead.price) {
    const uintptr_t row = *ahead.next++;
    for (int64_t i = 0; i < ahead.bytes; i += kCacheLine) PrefetchToL2(row + i);
    PrefetchToL2(row + ahead.bytes - 1);
  }
}

// Calls tile(rows, vectors, col) with two constants, to cover the product. Few
// rows take wide tiles, for enough sums to hide the latency of an addition.
template <int kMostRows, typename Tile>
NARROWMM_INLINE void ForEachTile(const TileProduct& product, Tile tile) {
  const int64_t end = RoundUp(product.cols, kLanes);
  ForEachConstant<kMostRows + 1, 1>([&](auto rows) NARROWMM_LAMBDA {
    if (product.rows != rows) return;
    int64_t col = 0;
    const auto sweep = [&](auto vectors) NARROWMM_LAMBDA {
      for (; col + vectors * kLanes <= end; col += vectors * kLanes) {
        tile(rows, vectors, col);
      }
    };
    if constexpr (decltype(rows)::value <= 2) {
      sweep(std::integral_constant<int, 4>());
    }
    sweep(std::integral_constant<int, 2>());
    sweep(std::integral_constant<int, 1>());
  });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_TILE_INL_H_
