// From a tile to its micro-tiles: choosing the instance of a family's template,
// and walking the panels.

#ifndef NARROWMM_INTERNAL_DENSE_SWEEP_INL_H_
#define NARROWMM_INTERNAL_DENSE_SWEEP_INL_H_

#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/dense/micro_tile-inl.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// What the micro-tile of `width` channels at `col` prefetches.
NARROWMM_INLINE Lookahead LookAhead(const Panels& weights, const Tile& tile,
                                    int64_t col, int width) {
  // A micro-tile that is narrower than its panel fetches a matching part of
  // one.
  const auto place_of = [&](int64_t channel) NARROWMM_LAMBDA {
    return reinterpret_cast<uintptr_t>(weights.data) +
           channel * weights.stride / kPanelCols;
  };
  if (tile.share == kWholeShare) {
    // Alone, it looks a little ahead in its own panels. If it reads only a part
    // of each line, the other parts would be too late, so it takes the next.
    const int64_t lead = width < kPanelCols
                             ? weights.stride
                             : tile.streams.lead_bytes / (width / kPanelCols);
    return {place_of(col) + lead, kCacheLine};
  }
  // Tiles that take turns each fetch their share of the next turn's panels.
  const uintptr_t these = place_of(tile.cols.begin / kPanelCols * kPanelCols);
  const uintptr_t next = place_of(RoundUp(tile.cols.end, kPanelCols));
  const uintptr_t passed = tile.turn * (next - these) + (place_of(col) - these);
  return {next + passed * tile.share / kWholeShare,
          CeilDiv(kCacheLine * tile.share, kWholeShare)};
}

// Calls multiply(micro_tile) for each micro-tile of kWidth channels from `col`
// on that fits within the tile's panels. Returns the first column that is left.
template <int kWidth, typename Multiply>
NARROWMM_INLINE int64_t ForEachMicroTile(const Panels& weights,
                                         const Tile& tile, int64_t col,
                                         Multiply multiply) {
  const int64_t panels_end = RoundUp(tile.cols.end, kPanelCols);
  for (col -= col % Least(kWidth, kPanelCols);
       col < tile.cols.end && col + kWidth <= panels_end; col += kWidth) {
    multiply(MicroTile{tile.first_row, col, tile.rows, kWidth,
                       Intersection({col, col + kWidth}, tile.cols),
                       LookAhead(weights, tile, col, kWidth)});
  }
  return col;
}

template <typename Kernel, int kRows, int kVectors, typename Args>
int64_t MultiplyMicroTiles(const Args& args, const Tile& tile, int64_t col) {
  return ForEachMicroTile<kVectors * kLanes>(
      args.weights, tile, col,
      [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
        Kernel::template Multiply<kRows, kVectors>(args, tile.activations,
                                                   micro_tile);
      });
}

// Calls use(std::integral_constant<int, rows>), for `rows` from 1 to kMost.
template <int kMost, typename Use>
NARROWMM_INLINE void WithHeight(int rows, Use use) {
  if constexpr (kMost > 1) {
    if (rows < kMost) return WithHeight<kMost - 1>(rows, use);
  }
  use(std::integral_constant<int, kMost>());
}

// Computes `tile` with a family's Kernel, which provides
//
//   kMaxRows         the largest MR
//   Vectors(rows)    NR in vectors at that MR: a power of two, up to 4 panels
//   kNarrowPanels    the fewest panels whose sums hide each other's latency
//   Multiply<kRows, kVectors>(args, activations, micro_tile)
template <typename Kernel, typename Args>
void MultiplyTile(const Args& args, const Tile& tile) {
  WithHeight<Kernel::kMaxRows>(tile.rows, [&](auto height) NARROWMM_LAMBDA {
    constexpr int kRows = height;
    constexpr int kVectors = Kernel::Vectors(kRows);
    int64_t col = tile.cols.begin;
    if constexpr (kRows == 1 && kLanes == 8) {
      if (tile.streams.width == Width::kFourPanels) {
        col = MultiplyMicroTiles<Kernel, 1, 4 * kPanelVectors>(args, tile, col);
      }
    }
    constexpr int kNarrow =
        Least(kVectors, Kernel::kNarrowPanels * kPanelVectors);
    if constexpr (kVectors > kNarrow) {
      if (tile.streams.width != Width::kNarrow) {
        col = MultiplyMicroTiles<Kernel, kRows, kVectors>(args, tile, col);
      }
    }
    if constexpr (kNarrow > kPanelVectors) {
      col = MultiplyMicroTiles<Kernel, kRows, kNarrow>(args, tile, col);
    }
    // What no micro-tile of several panels has taken goes panel by panel.
    MultiplyMicroTiles<Kernel, kRows, Least(kVectors, kPanelVectors)>(
        args, tile, col);
  });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_SWEEP_INL_H_
