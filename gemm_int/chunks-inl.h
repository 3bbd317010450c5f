// Sums wrap at 32 bits, which is exact whenever the true sum fits. Where it
// might not, K is cut into chunks that do, and those are added in 64 bits.

#ifndef NARROWMM_GEMM_INT_CHUNKS_INL_H_
#define NARROWMM_GEMM_INT_CHUNKS_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/finish-inl.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows-inl.h"

NARROWMM_BEGIN_KERNELS

// No tile has more sums than there are registers.
constexpr int kMostSums = kRegisters * kLanes;

// Stores the sums over some `runs` of the weights. `x` is where the first of
// those starts.
using SumRuns = void (*)(const Panels& weights, const MicroTile& micro_tile,
                         Range runs, const std::byte* x, int32_t* sums);

template <typename Int>
NARROWMM_INLINE bool FitsIn32Bits(const IntArgs& args,
                                  const IntTileHeader& tile,
                                  const MicroTile& micro_tile) {
  if (sizeof(Int) == 1) return BytesFitIn32Bits(args);
  int64_t squared_norm = 0;
  for (int col = 0; col < micro_tile.width; col += kPanelCols) {
    squared_norm = Most(
        squared_norm, HeaderOf(args, micro_tile.first_col + col).squared_norm);
  }
  // By the Cauchy-Schwarz inequality.
  return args.zero_point == 0 && args.row_zero_points == nullptr &&
         tile.squared_norm * static_cast<double>(squared_norm) < 0x1p62;
}

// A micro-tile's exact sums. They are unsigned, so that the header of a damaged
// file cannot cause an overflow.
class WideSums {
 public:
  // Starts at minus what the zero points and the packing's `bias` will add.
  NARROWMM_INLINE WideSums(const IntArgs& args, const IntTileHeader& tile,
                           const MicroTile& micro_tile, int64_t bias,
                           SumRuns sum_runs)
      : args_(args),
        micro_tile_(micro_tile),
        sum_runs_(sum_runs),
        count_(micro_tile.rows * micro_tile.width) {
    for (int col = 0; col < micro_tile.width; ++col) {
      const int64_t n = micro_tile.first_col + col;
      const IntPanelHeader& header = HeaderOf(args, n);
      const uint64_t weight_sum =
          static_cast<uint64_t>(header.high_sums[LaneOf(n)]) << 32 |
          static_cast<uint32_t>(header.low_sums[LaneOf(n)]);
      for (int r = 0; r < micro_tile.rows; ++r) {
        uint64_t& total = totals_[r * micro_tile.width + col];
        total =
            -(ZeroPointOf(args, micro_tile.first_row + r) + bias) * weight_sum;
        if (args.weights_have_zero_points) {
          total -= header.zero_points[LaneOf(n)] * tile.sums[r];
        }
      }
    }
  }

  // Adds the products over `runs`, times 2^shift.
  NARROWMM_INLINE void Add(Range runs, const std::byte* x, int shift) {
    alignas(kCacheLine) int32_t sums[kMostSums];
    sum_runs_(args_.weights, micro_tile_, runs, x, sums);
    for (int i = 0; i < count_; ++i) {
      totals_[i] += static_cast<uint64_t>(sums[i]) << shift;
    }
  }

  NARROWMM_INLINE void Finish(const IntTileHeader& tile) const {
    const auto* const sums = reinterpret_cast<const int64_t*>(totals_);
    if (WantsRawSums(args_)) return StoreRaw(args_, micro_tile_, sums);
    alignas(kCacheLine) float rounded[kMostSums];
    for (int i = 0; i < count_; ++i) rounded[i] = static_cast<float>(sums[i]);
    StoreMicroTile(
        args_.output, micro_tile_,
        ScaledSums<float>{args_,
                          tile,
                          {rounded, micro_tile_.first_col, micro_tile_.width},
                          0});
  }

 private:
  alignas(kCacheLine) uint64_t totals_[kMostSums];
  const IntArgs& args_;
  const MicroTile& micro_tile_;
  SumRuns sum_runs_;
  int count_;
};

// An int16 activation is split into its two bytes, whose products with 256
// weights fit in 32 bits.
template <typename Int>
[[gnu::noinline]] void MultiplyInChunks(const IntArgs& args,
                                        const IntTileHeader& tile,
                                        const MicroTile& micro_tile,
                                        SumRuns sum_runs) {
  constexpr int kChunkRuns =
      (sizeof(Int) == 1 ? LongestByteSum(false) : 256) / kIntRun<Int>;
  constexpr int64_t kRowBytes = PackedRunBytes(kGeneralMethod<Int>);
  WideSums sums(args, tile, micro_tile, PackingBias<Int>(args), sum_runs);
  const int64_t runs = CeilDiv(args.cols, kIntRun<Int>);
  const int64_t run_bytes = micro_tile.rows * kRowBytes;
  for (int64_t run = 0; run < runs; run += kChunkRuns) {
    const Range chunk = {run, Least(run + kChunkRuns, runs)};
    const std::byte* const x =
        reinterpret_cast<const std::byte*>(&tile + 1) + run * run_bytes;
    if constexpr (sizeof(Int) == 1) {
      sums.Add(chunk, x, 0);
    } else {
      alignas(kCacheLine)
          std::byte halves[2][kRowBytes * kLargestMr * kChunkRuns];
      // Tiles are padded to whole cache lines, so the last load stays inside.
      for (int64_t i = 0; i < Size(chunk) * run_bytes;
           i += int64_t{4} * kLanes) {
        StoreWords(halves[0] + i, LoadWords(x + i) & Splat(0x00FF00FF));
        StoreWords(halves[1] + i, OddBytes(LoadWords(x + i)));
      }
      sums.Add(chunk, halves[0], 0);
      sums.Add(chunk, halves[1], 8);
    }
  }
  sums.Finish(tile);
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_INT_CHUNKS_INL_H_
