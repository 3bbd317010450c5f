// The microkernels for a few rows, which multiply the weights straight from
// their panels.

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
template <typename Reader>
constexpr bool kNeedsNoUnpacking = Reader::Codes::kBits == 8 && !kCentresBytes;

// The ternary and one-bit types, which get fewer kernels so that the build is
// shorter.
template <typename Reader>
constexpr bool kIsRare =
    Reader::Codes::kBits <= 2 && Reader::kBlock == kLongRun;

template <typename Reader>
constexpr int DirectRows() {
  if (!kHasFma) return 2;
  if (DigitsFor(Reader::Codes::kLargest) == 2) return kRegisters == 32 ? 4 : 3;
  if (kLanes == 16 && kHasQuadProducts && !kIsRare<Reader>) return 8;
  if (Reader::kBlock != 0) return 4;
  if (kLanes == 16) return 6;
  return kNeedsNoUnpacking<Reader> ? 6 : 4;
}

template <typename Reader, int kSegment>
struct DirectTile {
  static constexpr int kMaxRows = DirectRows<Reader>();
  static constexpr int kNarrowPanels = 1;
  static constexpr int Vectors(int rows) {
    if (!kHasFma) return rows == 1 ? 4 : 2;
    if (rows == 1) return kLanes == 8 ? kPanelVectors : 8;
    const int sums = 4 * rows * DigitsFor(Reader::Codes::kLargest);
    return sums <= (kRegisters == 16 ? 8 : kHasQuadProducts ? 16 : 12) ? 4 : 2;
  }

  template <int kRows, int kVectors>
  static void Multiply(const BlockArgs& args, const std::byte* x,
                       const MicroTile& micro_tile) {
    // The sums of a single row may be too many for the registers.
    constexpr int kHeld = kVectors > 8 ? kPanelVectors : kVectors;
    constexpr int kGroups = kVectors / kHeld;
    MicroTile without_ones = micro_tile;
    without_ones.rows -= args.has_offsets ? 1 : 0;
    if (kRows > 1) PrefetchOutput(args.output, without_ones);
    F32 products[kGroups][kRows][kHeld];
    Unrolled<kGroups>([&](int g)
                          NARROWMM_LAMBDA { Fill(products[g], Splat(0.0f)); });
    BlockMicrokernel<Reader, kSegment, kRows, kHeld, kGroups>::Add(
        args, Reader::Layout(args.layout), args.cols,
        {args.weights, micro_tile.first_col, micro_tile.lookahead}, x,
        products);
    F32 all[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      all[r][v] = products[v / kHeld][r][v % kHeld];
    });
    StoreProducts(args.output, without_ones, all);
  }
};

template <typename Reader, int kSegment>
void MultiplyDirectly(const BlockArgs& args, const Tile& tile) {
  Tile with_ones = tile;
  with_ones.rows += args.has_offsets ? 1 : 0;
  MultiplyTile<DirectTile<Reader, kSegment>>(args, with_ones);
}

template <typename Reader, int kSegment>
constexpr CodeKernels kDirectKernels = {
    DirectRows<Reader>(), 1, DigitsFor(Reader::Codes::kLargest),
    PackRuns<kSegment == 0 ? kLongRun : kSegment,
             DigitsFor(Reader::Codes::kLargest)>,
    MultiplyDirectly<Reader, kSegment>};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_DIRECT_INL_H_
