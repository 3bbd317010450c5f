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
// A tile of up to so many rows is waiting for memory, and takes a turn at the
// Lookahead for each kVectorsOfTurn that it reads.
constexpr int kFetchingRows = kRegisters / 4;
constexpr int kVectorsOfTurn = 4 * 8 / Most(kLanes, 8);
constexpr int kTurnsOfLargeTile = 3;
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

template <typename T, typename Header>
NARROWMM_INLINE T* ValuesAfter(Header* header) {
  return reinterpret_cast<T*>(header + 1);
}

// Fetches `count` rows, at least one, in so many turns.
NARROWMM_INLINE Lookahead Paced(const uintptr_t* rows, int64_t count,
                                int64_t bytes, int64_t turns) {
  const int64_t all = count << Lookahead::kFractionBits;
  return {rows,
          static_cast<uint32_t>(bytes),
          /*place=*/0,
          static_cast<uint32_t>(Least(all / Most(turns, 1) + 1, all)),
          static_cast<uint32_t>(all - 1),
          /*stream=*/0};
}

NARROWMM_INLINE void Turn(Lookahead& ahead) {
  constexpr int kBits = Lookahead::kFractionBits;
  const uint32_t place = ahead.place < ahead.last ? ahead.place : ahead.last;
  PrefetchToL2(ahead.rows[place >> kBits] +
               (place % (1 << kBits) * ahead.bytes >> kBits));
  ahead.place += ahead.step;
}

// Hands back how far a copy has come. The loops keep theirs in registers.
NARROWMM_INLINE void Advance(Lookahead& shared, const Lookahead& copy) {
  shared.place = copy.place;
  shared.stream = copy.stream;
}

// Calls step(i) for each i below `steps`, in a tile of that shape.
template <int kRows, int kVectors, typename Step>
NARROWMM_INLINE void ForEachStep(int64_t steps, Lookahead& ahead, Step step) {
  if constexpr (kRows > kFetchingRows) {
    Unrolled<kTurnsOfLargeTile>([&](int) NARROWMM_LAMBDA { Turn(ahead); });
  }
  int64_t i = 0;
  for (; i + 2 <= steps; i += 2) {
    step(i);
    if constexpr (kRows <= kFetchingRows) {
      Unrolled<2 * kVectors / kVectorsOfTurn>(
          [&](int) NARROWMM_LAMBDA { Turn(ahead); });
    } else {
      // At this pace, a full bucket's product fetches a head for each row.
      Prefetch(ahead.stream);
      ahead.stream += kLanes * kLanes / 8;
    }
    step(i + 1);
  }
  if (i < steps) step(i);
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
