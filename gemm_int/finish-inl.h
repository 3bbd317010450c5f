// From a micro-tile's integer sums to y.

#ifndef NARROWMM_GEMM_INT_FINISH_INL_H_
#define NARROWMM_GEMM_INT_FINISH_INL_H_

#include <cstdint>
#include <type_traits>

#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"

NARROWMM_BEGIN_KERNELS

NARROWMM_INLINE const IntPanelHeader& HeaderOf(const IntArgs& args,
                                               int64_t col) {
  return *reinterpret_cast<const IntPanelHeader*>(PanelOf(args.weights, col));
}

// Where a channel lies in its panel.
NARROWMM_INLINE int64_t LaneOf(int64_t col) { return col & (kPanelCols - 1); }

NARROWMM_INLINE bool WantsRawSums(const IntArgs& args) {
  return args.sums32 != nullptr || args.sums64 != nullptr;
}

template <typename Sum>
NARROWMM_INLINE void StoreRaw(const IntArgs& args, const MicroTile& micro_tile,
                              const Sum* sums) {
  const int64_t count = Size(micro_tile.cols);
  const auto store = [&](auto* y) NARROWMM_LAMBDA {
    for (int64_t r = 0; r < micro_tile.rows; ++r) {
      auto* const to = y + (micro_tile.first_row + r) * args.output.stride +
                       (micro_tile.cols.begin - args.output.first_channel);
      const Sum* const from = sums + r * micro_tile.width +
                              (micro_tile.cols.begin - micro_tile.first_col);
      for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    }
  };
  args.sums32 != nullptr ? store(args.sums32) : store(args.sums64);
}

// What the zero point adds to the sums of `count` channels from `n` on.
NARROWMM_INLINE I32 ExcessOf(const IntArgs& args, int32_t zero, int64_t n,
                             int64_t count) {
  return Splat(zero) * Load(HeaderOf(args, n).low_sums + LaneOf(n), count);
}

NARROWMM_INLINE int32_t ZeroPointOf(const IntArgs& args, int64_t row) {
  return args.row_zero_points != nullptr ? args.row_zero_points[row]
                                         : args.zero_point;
}

// Removes all that zero points add, but for the excess of args.zero_point.
[[gnu::noinline]] inline void RemoveOtherZeroPoints(const IntArgs& args,
                                                    const IntTileHeader& tile,
                                                    const MicroTile& micro_tile,
                                                    int32_t* sums) {
  for (int col = 0; col < micro_tile.width; col += kLanes) {
    const int64_t n = micro_tile.first_col + col;
    const I32 channel_zeros = Load(HeaderOf(args, n).zero_points + LaneOf(n));
    for (int r = 0, i = col; r < micro_tile.rows; ++r, i += micro_tile.width) {
      const int32_t zero = ZeroPointOf(args, micro_tile.first_row + r);
      I32 sum =
          Load(sums + i) - ExcessOf(args, zero - args.zero_point, n, kLanes);
      if (args.weights_have_zero_points) {
        sum = sum - channel_zeros * Splat(static_cast<int32_t>(tile.sums[r]));
      }
      Store(sums + i, sum);
    }
  }
}

// The products of kernel.h, as StoreMicroTile takes them. `sums` are int32 that
// still hold the zero point's excess, or else f32 that do not.
template <typename Sum>
struct ScaledSums {
  struct ColumnOfSums {
    NARROWMM_INLINE F32 Row(int64_t r) const {
      if constexpr (std::is_same_v<Sum, float>) {
        return sums.Row(r) * channel_scales * Splat(row_scales[r]);
      } else {
        return IntToFloat(sums.Row(r) - excess) * channel_scales *
               Splat(row_scales[r]);
      }
    }

    I32 excess;
    F32 channel_scales;
    const float* row_scales;
    typename MicroTileValues<Sum>::ColumnOfValues sums;
  };

  NARROWMM_INLINE ColumnOfSums Column(int64_t n, int64_t count) const {
    return {ExcessOf(args, zero, n, count),
            Load(HeaderOf(args, n).scales + LaneOf(n), count), tile.scales,
            sums.Column(n, count)};
  }

  const IntArgs& args;
  const IntTileHeader& tile;
  MicroTileValues<Sum> sums;
  int32_t zero;
};

// Removes the zero points from sums that fit in 32 bits, and stores the result.
template <typename Int>
NARROWMM_INLINE void FinishSums(const IntArgs& args, const IntTileHeader& tile,
                                const MicroTile& micro_tile, int32_t* sums) {
  if (args.weights_have_zero_points || args.row_zero_points != nullptr) {
    RemoveOtherZeroPoints(args, tile, micro_tile, sums);
  }
  const int32_t zero = args.zero_point + PackingBias<Int>(args);
  if (!WantsRawSums(args)) {
    return StoreMicroTile(
        args.output, micro_tile,
        ScaledSums<int32_t>{
            args, tile, {sums, micro_tile.first_col, micro_tile.width}, zero});
  }
  for (int col = 0; col < micro_tile.width; col += kLanes) {
    const I32 excess = ExcessOf(args, zero, micro_tile.first_col + col, kLanes);
    for (int r = 0, i = col; r < micro_tile.rows; ++r, i += micro_tile.width) {
      Store(sums + i, Load(sums + i) - excess);
    }
  }
  StoreRaw(args, micro_tile, sums);
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_INT_FINISH_INL_H_
