// The chains of multiply-adds on a micro-tile in registers, for weights that
// are widened as they are read.

#ifndef NARROWMM_GEMM_FP16_TILE_INL_H_
#define NARROWMM_GEMM_FP16_TILE_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// Prefetches the micro-tile's part of y, and finds its weights.
template <int kRows, int kVectors>
NARROWMM_INLINE WeightCursor<kVectors> StartMicroTile(
    const FloatArgs& args, const MicroTile& micro_tile) {
  if (kRows > 1) PrefetchOutput(args.output, micro_tile);
  Lookahead ahead = micro_tile.lookahead;
  if (args.next_rows_step != 0) {
    const int64_t channels = micro_tile.first_col - args.output.first_channel;
    const int64_t lines =
        channels * args.weights.stride / (kPanelCols * kCacheLine);
    ahead = {reinterpret_cast<uintptr_t>(args.next_rows) +
                 lines * args.next_rows_step,
             args.next_rows_step};
  }
  return {args.weights, micro_tile.first_col, ahead};
}

template <typename Stored>
struct FloatTile {
  static constexpr int64_t kRowBytes = kPanelRowBytes<Stored>;
  // Widening takes Intel's FMA ports, so it serves as many rows as will fit.
  static constexpr int kMaxRows = kLanes == 16 ? 14 : kLargestMr;
  // A channel's sum is one chain of multiply-adds.
  static constexpr int kNarrowPanels = 2;
  static constexpr int Vectors(int rows) {
    return WidestTile(rows, kIsBf16<Stored> ? 1 : 0);
  }

  // Weight k of a run.
  static NARROWMM_INLINE F32 Weight(Lanes run, int64_t k) {
    if (!kIsBf16<Stored>) return run.Values<Stored>(k * kRowBytes);
    if (k % 2 == 0) {
      return FromBits(ShiftedLeft(run.Words(k * kRowBytes), 16));
    }
    // There are no registers to keep the words in, so they must be loaded
    // again.
    asm("" : "+r"(run.words));
    return FromBits(run.Words((k - 1) * kRowBytes) & Splat(~0xFFFF));
  }

  // With kSwapsPairs it takes each two k in reverse order, in which x must be
  // packed too.
  template <bool kSwapsPairs, int kRows, int kVectors>
  static NARROWMM_INLINE void Sum(WeightCursor<kVectors> weights,
                                  const std::byte* activations, int64_t cols,
                                  F32 (&products)[kRows][kVectors]) {
    const auto* x = reinterpret_cast<const float*>(activations);
    Fill(products, Splat(0.0f));
    for (int64_t left = cols; left > 0; left -= kFloatRun) {
      weights.PrefetchFor(kFloatRun * kRowBytes);
      AddFloatRun(x, products, [&](int k, int v) NARROWMM_LAMBDA {
        return Weight(weights.Vector(v), kSwapsPairs ? k ^ 1 : k);
      });
      weights.Advance(kFloatRun * kRowBytes);
      x += int64_t{kRows} * kFloatRun;
    }
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_FP16_TILE_INL_H_
