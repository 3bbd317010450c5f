// The tile for a few rows, which multiplies the weights straight from their
// panels.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_DIRECT_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_DIRECT_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/rows-inl.h"
#include "narrowmm/internal/blockwise/tile-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// Whether the products take the codes as they are stored.
template <typename Codec>
constexpr bool kNeedsNoUnpacking = Codec::Codes::kBits == 8 && !kCentresBytes;

template <typename Codec>
constexpr int DirectRows() {
  if (DigitsFor(Codec::Codes::kLargest) == 2) return kRegisters == 32 ? 4 : 3;
  if (kLanes == 16 && kHasQuadProducts) return 8;
  if (Codec::kBlock != 0) return 4;
  if (kLanes == 16) return 6;
  return kNeedsNoUnpacking<Codec> ? 6 : 4;
}

template <typename Codec, int kSegment>
struct DirectTile {
  static constexpr int kMaxRows = DirectRows<Codec>();
  static constexpr int kNarrowPanels = 1;
  static constexpr int Vectors(int rows) {
    if (rows == 1) return kLanes == 8 ? kPanelVectors : 8;
    const int sums = 4 * rows * DigitsFor(Codec::Codes::kLargest);
    return sums <= (kRegisters == 16 ? 8 : kHasQuadProducts ? 16 : 12) ? 4 : 2;
  }

  template <int kRows, int kVectors>
  static void Multiply(const BlockArgs& args, const std::byte* x,
                       const Patch& patch) {
    // The sums of a single row may be too many for the registers.
    constexpr int kHeld = kVectors > 8 ? kPanelVectors : kVectors;
    constexpr int kGroups = kVectors / kHeld;
    Patch without_ones = patch;
    without_ones.rows -= args.has_offsets ? 1 : 0;
    if (kRows > 1) PrefetchOutput(args.output, without_ones);
    F32 products[kGroups][kRows][kHeld];
    Unrolled<kGroups>([&](int g)
                          NARROWMM_LAMBDA { Fill(products[g], Splat(0.0f)); });
    BlockPatch<Codec, kSegment, kRows, kHeld, kGroups>::Add(
        args, Codec::Layout(args.layout), args.cols,
        {args.weights, patch.first_col, patch.lookahead}, x, products);
    F32 all[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      all[r][v] = products[v / kHeld][r][v % kHeld];
    });
    StoreProducts(args.output, without_ones, all);
  }
};

template <typename Codec, int kSegment>
void MultiplyDirectly(const BlockArgs& args, const Tile& tile) {
  Tile with_ones = tile;
  with_ones.rows += args.has_offsets ? 1 : 0;
  MultiplyTile<DirectTile<Codec, kSegment>>(args, with_ones);
}

template <typename Codec, int kSegment>
constexpr CodeKernels kDirectKernels = {
    DirectRows<Codec>(), 1, DigitsFor(Codec::Codes::kLargest),
    PackRuns<kSegment == 0 ? kLongRun : kSegment,
             DigitsFor(Codec::Codes::kLargest)>,
    MultiplyDirectly<Codec, kSegment>};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_DIRECT_INL_H_
