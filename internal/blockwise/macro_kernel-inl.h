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
constexpr int kMr = !kHasFma ? 3 : 6 / DigitsFor(Codes::kLargest);
constexpr int kNrVectors = kLanes == 4 && kHasQuadProducts ? 4 : 2;

// Enough to make the expansion a few percent of the work.
constexpr int kMostMicroPanels = kLanes == 16 && kHasQuadProducts ? 22 : 11;
constexpr int64_t kChunkCols = 256;

// An expanded chunk, and the stored weights to fetch while it is multiplied.
struct Chunk {
  const std::byte* expanded;
  int64_t cols;
  Lookahead next;
  BlockForm form;
};

// Each header has room for shifts, so that its size is a constant.
constexpr int64_t kExpandedHeaderBytes = int64_t{2} * kLineBytes;

// Writes the shifts of kFused. Returns whether they are exact, as they are for
// scales of up to 22 bits.
inline bool TryToFuse(std::byte* expanded, int64_t cols, int64_t segment) {
  I32 errors = Splat(0);
  for (int64_t k = 0; k < cols; k += segment) {
    Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
      const F32 scale = FromBits(LoadWords(expanded + 4 * v * kLanes));
      const F32 shift = scale * Splat(-kSumBias);
      errors = MaxOf(errors, MagnitudeBits(Fma(scale, Splat(kSumBias), shift)));
      StoreWords(expanded + kLineBytes + 4 * v * kLanes, BitsOf(shift));
    });
    expanded += kExpandedHeaderBytes + segment * kPanelCols;
  }
  return MaxLane(errors) == 0;
}

// Turns each two lines of quads into the octets of the first two channels of
// each vector, and those of the last two.
[[maybe_unused]] inline void MakeOctets(std::byte* expanded, int64_t cols,
                                        int64_t segment) {
  for (int64_t k = 0; k < cols;
       k += kOctet, expanded += int64_t{2} * kLineBytes) {
    if ((k & (segment - 1)) == 0) expanded += kExpandedHeaderBytes;
    Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
      std::byte* const words = expanded + 4 * v * kLanes;
      const I32 first = LoadWords(words);
      const I32 second = LoadWords(words + kLineBytes);
      StoreWords(words, OctetsOf(first, second, 0));
      StoreWords(words + kLineBytes, OctetsOf(first, second, 1));
    });
  }
}

template <typename Codes, int kSegment, int kRows>
[[gnu::noinline]] void AddChunkToMicroTile(const BlockArgs& args,
                                           const Chunk& chunk,
                                           int64_t first_col,
                                           const std::byte* x,
                                           F32 (*products)[kNrVectors]) {
  using Sums = BlockMicrokernel<Plain<Codes>, kSegment, kRows, kNrVectors>;
  const auto add_to = [&](typename Sums::Products* sums) NARROWMM_LAMBDA {
    const int64_t segment = kSegment == 0 ? args.segment : kSegment;
    BlockLayout layout = PlainLayout(8, BlockForm::kCentred, segment, 4, 4);
    layout.form = chunk.form;
    Sums::Add(args, layout, chunk.cols,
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
  // Long segments have few headers, so more of their codes fit in L1.
  static constexpr int64_t kCols = kSegment == 0 ? kLongestSegment : kChunkCols;
  static constexpr int64_t kChunkBytes =
      kCols * kPanelCols +
      kCols / (kSegment == 0 ? 2 * kLongRun : kSegment) * kExpandedHeaderBytes;

  static constexpr auto kPackRow =
      PackRuns<kRun, kDigits, /*kForVectorUnit=*/true>;

  // Returns the chunk's form.
  static NARROWMM_INLINE BlockForm Expand(const BlockArgs& args,
                                          const std::byte* panel, Range chunk,
                                          bool may_fuse, std::byte* to) {
    args.expand(args, panel, chunk, to);
    if (kHasMatrixProducts) MakeOctets(to, Size(chunk), args.segment);
    return may_fuse && TryToFuse(to, Size(chunk), args.segment)
               ? BlockForm::kFused
               : args.layout.form;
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
        micro_panels_(MicroPanelsOf(tile.rows, Unit::kRows - ones_).count()),
        row_bytes_(PackedRowBytes(RoundUp(args.cols, kLongRun), Unit::kDigits,
                                  args.segment)),
        share_(PanelBytes(args.layout, Unit::kCols) /
               (micro_panels_ * kMicroTiles)),
        step_(CeilDiv(share_, Unit::kCols / Unit::kRun)) {
    // Once, since each takes a division.
    const EvenSplit split(tile.rows, micro_panels_);
    for (int64_t p = 0; p < micro_panels_; ++p) {
      first_rows_[p] = static_cast<int>(split[p].begin);
    }
    first_rows_[micro_panels_] = tile.rows;
  }

  NARROWMM_INLINE void MultiplyPanel(int64_t col) {
    const std::byte* const panel = PanelOf(args_.weights, col);
    const int64_t cols = RoundUp(args_.cols, Least(args_.segment, kLongRun));
    std::memset(static_cast<void*>(products_), 0,
                micro_panels_ * sizeof(products_[0]));
    const bool may_fuse =
        args_.layout.form == BlockForm::kCentred &&
        !ShowsSignOfZero(args_.output,
                         Intersection({col, col + kPanelCols}, tile_.cols));
    // With no K, there is still a y to write.
    for (int64_t k = 0; k < Most(cols, 1); k += Unit::kCols) {
      const Range chunk = {k, Least(k + Unit::kCols, cols)};
      const BlockForm form =
          unit_.Expand(args_, panel, chunk, may_fuse, expanded_);
      // After a panel's last chunk comes the next panel's first.
      const std::byte* const next =
          panel + (chunk.end < cols ? PlaceOf(args_.layout, chunk.end).lines -
                                          HeaderBytes(args_.layout)
                                    : args_.weights.stride);
      AddChunk(col, chunk, form, reinterpret_cast<uintptr_t>(next));
    }
  }

 private:
  static constexpr int kNr = Unit::kVectors * kLanes;
  static constexpr int kMicroTiles = kPanelCols / kNr;

  // Each micro-tile fetches its share of the weights at `next`. In the last
  // chunk it is stored at once, so that the writing overlaps the next one's
  // products.
  NARROWMM_INLINE void AddChunk(int64_t col, Range chunk, BlockForm form,
                                uintptr_t next) {
    const bool is_last = chunk.end >= args_.cols;
    const int64_t skipped =
        PackedRowBytes(chunk.begin, Unit::kDigits, args_.segment);
    const std::byte* micro_panel = tile_.activations;
    for (int64_t p = 0; p < micro_panels_; ++p) {
      const int rows = first_rows_[p + 1] - first_rows_[p] + ones_;
      for (int64_t i = 0; i < kMicroTiles; ++i, next += share_) {
        if (is_last) {
          PrefetchOutput(args_.output, MicroTileAt(p, col + i * kNr));
        }
        unit_.Add(args_, {expanded_, Size(chunk), {next, step_}, form}, i * kNr,
                  micro_panel + rows * skipped, rows, products_[p][i]);
        if (is_last) {
          StoreProducts(args_.output, MicroTileAt(p, col + i * kNr),
                        reinterpret_cast<const float*>(products_[p][i][ones_]));
        }
      }
      micro_panel += rows * row_bytes_;
    }
  }

  NARROWMM_INLINE MicroTile MicroTileAt(int64_t micro_panel,
                                        int64_t col) const {
    return {tile_.first_row + first_rows_[micro_panel],
            col,
            first_rows_[micro_panel + 1] - first_rows_[micro_panel],
            kNr,
            Intersection({col, col + kNr}, tile_.cols),
            {}};
  }

  alignas(kCacheLine) std::byte expanded_[Unit::kChunkBytes];
  F32 products_[Unit::kMicroPanels][kMicroTiles][Unit::kRows][Unit::kVectors];
  Unit unit_;
  const BlockArgs& args_;
  const Tile& tile_;
  int ones_;
  int64_t micro_panels_;
  int first_rows_[Unit::kMicroPanels + 1];
  int64_t row_bytes_;
  int64_t share_;  // What each micro-tile prefetches for each chunk.
  int64_t step_;   // And for each run.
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
constexpr CodeKernels kKernelsOn = {Unit::kRows, Unit::kMicroPanels,
                                    Unit::kDigits, Unit::kPackRow,
                                    RunMacroKernel<Unit>};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_MACRO_KERNEL_INL_H_
