// The macro-kernel, for many rows. A chunk of a panel is expanded once, and
// serves all the tile's micro-panels from L1. So the cost of unpacking is
// shared, and all codecs run the same microkernel.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_MACRO_KERNEL_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_MACRO_KERNEL_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/blockwise/rows-inl.h"
#include "narrowmm/internal/blockwise/tile-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// The size of a micro-tile.
template <typename Codes>
constexpr int kMr = !kHasFma ? 3
                             : (kLanes == 16 && kHasQuadProducts ? 8 : 6) /
                                   DigitsFor(Codes::kLargest);
constexpr int kNrVectors = kLanes == 4 && kHasQuadProducts ? 4 : 2;

// Enough to make the expansion a few percent of the work.
constexpr int kMostMicroPanels = kLanes == 16 && kHasQuadProducts ? 8 : 11;
constexpr int64_t kChunkCols = 256;

// Each header has room for shifts, so that its size is a constant.
template <int kSegment>
NARROWMM_INLINE BlockLayout ExpandedLayout(const BlockArgs& args) {
  return PlainLayout(8, args.layout.form,
                     kSegment == 0 ? args.segment : kSegment, 4, 4);
}

// An expanded chunk, and the stored weights to fetch while it is multiplied.
struct Chunk {
  const std::byte* expanded;
  int64_t cols;
  Lookahead next;
};

template <typename Codes, int kSegment, int kRows>
[[gnu::noinline]] void AddChunkToMicroTile(const BlockArgs& args,
                                           const Chunk& chunk,
                                           int64_t first_col,
                                           const std::byte* x,
                                           F32 (*products)[kNrVectors]) {
  using Sums = BlockMicrokernel<Plain<Codes>, kSegment, kRows, kNrVectors>;
  const auto add_to = [&](typename Sums::Products* sums) NARROWMM_LAMBDA {
    Sums::Add(args, ExpandedLayout<kSegment>(args), chunk.cols,
              {{chunk.expanded, 0}, first_col, chunk.next}, x, sums);
  };
  if constexpr (Sums::kProductsWait) {
    add_to(reinterpret_cast<typename Sums::Products*>(products));
  } else {
    // A copy that nothing aliases can stay in registers.
    F32 held[kRows][kNrVectors];
    ForEachInTile<kRows, kNrVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { held[r][v] = products[r][v]; });
    add_to(&held);
    ForEachInTile<kRows, kNrVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { products[r][v] = held[r][v]; });
  }
}

// Multiplies expanded chunks on vectors. MacroKernel takes any unit with these
// members.
template <typename Codes, int kSegment>
struct VectorUnit {
  static constexpr int kRows = kMr<Codes>;
  static constexpr int kVectors = kNrVectors;
  static constexpr int kMicroPanels = kMostMicroPanels;
  static constexpr int kDigits = DigitsFor(Codes::kLargest);
  static constexpr int kRun = kSegment == 0 ? kLongRun : kSegment;
  // The longest segment's codes, or a chunk's with two rows of f32 for each
  // short run.
  static constexpr int64_t kChunkBytes =
      kLongestSegment * kPanelCols + int64_t{2} * kLineBytes;

  static NARROWMM_INLINE void Expand(const BlockArgs& args,
                                     const std::byte* panel, Range chunk,
                                     std::byte* to) {
    args.expand(args, panel, chunk, to);
  }

  // Adds the products of a micro-panel with the chunk's channels from
  // `first_col` on.
  static NARROWMM_INLINE void Add(const BlockArgs& args, const Chunk& chunk,
                                  int64_t first_col, const std::byte* x,
                                  int rows, F32 (*products)[kVectors]) {
    WithHeight<kRows>(rows, [&](auto height) NARROWMM_LAMBDA {
      AddChunkToMicroTile<Codes, kSegment, decltype(height)::value>(
          args, chunk, first_col, x, products);
    });
  }
};

// Multiplies one tile, a panel at a time.
template <typename Unit>
class MacroKernel {
 public:
  NARROWMM_INLINE MacroKernel(const BlockArgs& args, const Tile& tile)
      : args_(args),
        tile_(tile),
        ones_(args.has_offsets ? 1 : 0),
        micro_panels_(MicroPanelsOf(tile.rows, Unit::kRows - ones_)),
        row_bytes_(PackedRowBytes(RoundUp(args.cols, kLongRun), Unit::kDigits,
                                  args.segment)),
        chunk_cols_(Most(kChunkCols, args.segment)),
        stored_bytes_(PanelBytes(args.layout, chunk_cols_)),
        step_(CeilDiv(stored_bytes_, micro_panels_.count() * kMicroTiles *
                                         (chunk_cols_ / Unit::kRun))) {}

  NARROWMM_INLINE void MultiplyPanel(int64_t col) {
    const std::byte* const panel = PanelOf(args_.weights, col);
    const int64_t cols = RoundUp(args_.cols, Least(args_.segment, kLongRun));
    std::memset(static_cast<void*>(products_), 0,
                micro_panels_.count() * sizeof(products_[0]));
    // With no K, there is still a y to write.
    for (int64_t k = 0; k < Most(cols, 1); k += chunk_cols_) {
      const Range chunk = {k, Least(k + chunk_cols_, cols)};
      unit_.Expand(args_, panel, chunk, expanded_);
      // After a panel's last chunk comes the next panel's first.
      const std::byte* const next =
          panel + (chunk.end < cols ? PlaceOf(args_.layout, chunk.end).lines -
                                          HeaderBytes(args_.layout)
                                    : args_.weights.stride);
      AddChunk(col, chunk, reinterpret_cast<uintptr_t>(next));
    }
  }

 private:
  static constexpr int kNr = Unit::kVectors * kLanes;
  static constexpr int kMicroTiles = kPanelCols / kNr;

  // Each micro-tile fetches its share of the weights at `next`. In the last
  // chunk it is stored at once, so that the writing overlaps the next one's
  // products.
  NARROWMM_INLINE void AddChunk(int64_t col, Range chunk, uintptr_t next) {
    const bool is_last = chunk.end >= args_.cols;
    const int64_t share = stored_bytes_ / (micro_panels_.count() * kMicroTiles);
    const int64_t skipped =
        PackedRowBytes(chunk.begin, Unit::kDigits, args_.segment);
    const std::byte* micro_panel = tile_.activations;
    for (int64_t p = 0; p < micro_panels_.count(); ++p) {
      const int rows = static_cast<int>(Size(micro_panels_[p])) + ones_;
      for (int64_t i = 0; i < kMicroTiles; ++i, next += share) {
        const MicroTile micro_tile = MicroTileAt(p, col + i * kNr);
        if (is_last) PrefetchOutput(args_.output, micro_tile);
        unit_.Add(args_, {expanded_, Size(chunk), {next, step_}}, i * kNr,
                  micro_panel + rows * skipped, rows, products_[p][i]);
        if (is_last) {
          StoreProducts(args_.output, micro_tile,
                        reinterpret_cast<const float*>(products_[p][i][ones_]));
        }
      }
      micro_panel += rows * row_bytes_;
    }
  }

  NARROWMM_INLINE MicroTile MicroTileAt(int64_t micro_panel,
                                        int64_t col) const {
    return {tile_.first_row + micro_panels_[micro_panel].begin, col,
            static_cast<int>(Size(micro_panels_[micro_panel])), kNr,
            Intersection({col, col + kNr}, tile_.cols),         {}};
  }

  alignas(kCacheLine) std::byte expanded_[Unit::kChunkBytes];
  F32 products_[Unit::kMicroPanels][kMicroTiles][Unit::kRows][Unit::kVectors];
  Unit unit_;
  const BlockArgs& args_;
  const Tile& tile_;
  int ones_;
  EvenSplit micro_panels_;
  int64_t row_bytes_;
  int64_t chunk_cols_;
  int64_t stored_bytes_;
  int64_t step_;  // What each run of each micro-tile prefetches.
};

template <typename Unit>
void RunMacroKernel(const BlockArgs& args, const Tile& tile) {
  MacroKernel<Unit> kernel(args, tile);
  for (int64_t col = tile.cols.begin / kPanelCols * kPanelCols;
       col < tile.cols.end; col += kPanelCols) {
    kernel.MultiplyPanel(col);
  }
}

template <typename Unit>
constexpr CodeKernels kKernelsOn = {
    Unit::kRows, Unit::kMicroPanels, Unit::kDigits,
    PackRuns<Unit::kRun, Unit::kDigits>, RunMacroKernel<Unit>};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_MACRO_KERNEL_INL_H_
