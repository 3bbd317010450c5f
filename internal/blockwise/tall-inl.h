// The tile for many rows. A chunk of a panel is expanded once, to a byte for
// each code and f32 parameters for each segment, and serves all the tile's
// parts from L1. So the cost of unpacking is shared, and all codecs run the
// same inner loop.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_TALL_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_TALL_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/blockwise/rows-inl.h"
#include "narrowmm/internal/blockwise/tile-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// The size of a patch.
template <typename Codes>
constexpr int kPartRows =
    (kLanes == 16 && kHasQuadProducts ? 8 : 6) / DigitsFor(Codes::kLargest);
constexpr int kPartVectors = kLanes == 4 && kHasQuadProducts ? 4 : 2;

// Enough to make the expansion a few percent of the work.
constexpr int kTallParts = kLanes == 16 && kHasQuadProducts ? 8 : 11;
constexpr int64_t kChunkCols = 256;

// Codecs that take the same inner loop share one instance of it. A dot product
// takes any operand, and must not centre one again.
template <typename Codes>
using ExpandedFrom =
    ExpandedCodes<kHasQuadProducts ? 127
                  : (Codes::kLargest > 127)
                      ? 255
                      : 128 / QuadsThatFitShorts(Codes::kLargest)>;

// Each header has room for shifts, so that its size is a constant.
template <int kSegment>
NARROWMM_INLINE BlockLayout ExpandedLayout(const BlockArgs& args) {
  return PlainLayout(8, args.layout.form,
                     kSegment == 0 ? args.segment : kSegment, 4, 4);
}

// Writes the header of the segment at `place`. Returns where it ends.
template <typename Codec>
NARROWMM_INLINE std::byte* ExpandHeader(const BlockLayout& layout,
                                        const std::byte* panel,
                                        const RunPlace& place, std::byte* to) {
  const bool has_shifts = layout.form != BlockForm::kCentred;
  Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
    const Lanes header = LanesAt(panel + place.header, v * kLanes);
    const Parameters block =
        Codec::OfBlock(layout, header, Codec::Units(header), place.block);
    StoreWords(to + 4 * v * kLanes, BitsOf(block.scale));
    if (has_shifts) {
      StoreWords(to + kLineBytes + 4 * v * kLanes, BitsOf(block.shift));
    }
  });
  return to + int64_t{2} * kLineBytes;
}

// Writes a short run's operands, from `first_quad` of the group at `lines` on.
// Returns where they end.
template <typename Codes>
NARROWMM_INLINE std::byte* ExpandRun(const std::byte* lines, int first_quad,
                                     std::byte* to) {
  constexpr int kLines = kShortRun / 4;
  Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
    // All are read before any is stored, so that no word is loaded twice.
    I32 operands[kLines];
    Unrolled<kLines>([&](int line) NARROWMM_LAMBDA {
      operands[line] =
          Operand<Codes>(LanesAt(lines, v * kLanes), first_quad + line);
    });
    Unrolled<kLines>([&](int64_t line) NARROWMM_LAMBDA {
      StoreWords(to + line * kLineBytes + 4 * v * kLanes, operands[line]);
    });
  });
  return to + int64_t{kLines} * kLineBytes;
}

template <typename Codec>
void Expand(const BlockArgs& args, const std::byte* panel, Range chunk,
            std::byte* to) {
  using Codes = typename Codec::Codes;
  const BlockLayout layout = Codec::Layout(args.layout);
  const int64_t segment = args.segment;
  for (int64_t k = chunk.begin; k < chunk.end; k += Codes::kGroup) {
    const std::byte* const lines = panel + PlaceOf(layout, k).lines;
    Unrolled<Codes::kGroup / kShortRun>([&](int run) NARROWMM_LAMBDA {
      const int64_t at = k + int64_t{run} * kShortRun;
      if ((at & (segment - 1)) == 0) {
        to = ExpandHeader<Codec>(layout, panel, PlaceOf(layout, at), to);
      }
      to = ExpandRun<Codes>(lines, run * kShortRun / 4, to);
    });
  }
}

// An expanded chunk, and the stored weights to fetch while it is multiplied.
struct Chunk {
  const std::byte* expanded;
  int64_t cols;
  Lookahead next;
};

template <typename Codes, int kSegment, int kRows>
[[gnu::noinline]] void AddChunkToPatch(const BlockArgs& args,
                                       const Chunk& chunk, int64_t first_col,
                                       const std::byte* x,
                                       F32 (*products)[kPartVectors]) {
  using Sums = BlockPatch<Plain<Codes>, kSegment, kRows, kPartVectors>;
  const auto add_to = [&](typename Sums::Products* sums) NARROWMM_LAMBDA {
    Sums::Add(args, ExpandedLayout<kSegment>(args), chunk.cols,
              {{chunk.expanded, 0}, first_col, chunk.next}, x, sums);
  };
  if constexpr (Sums::kProductsWait) {
    add_to(reinterpret_cast<typename Sums::Products*>(products));
  } else {
    // A copy that nothing aliases can stay in registers.
    F32 held[kRows][kPartVectors];
    ForEachInTile<kRows, kPartVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { held[r][v] = products[r][v]; });
    add_to(&held);
    ForEachInTile<kRows, kPartVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { products[r][v] = held[r][v]; });
  }
}

// Multiplies expanded chunks on vectors. TallTile takes any unit with these
// members.
template <typename Codes, int kSegment>
struct VectorUnit {
  static constexpr int kRows = kPartRows<Codes>;
  static constexpr int kVectors = kPartVectors;
  static constexpr int kParts = kTallParts;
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

  // Adds the products of a part with the chunk's channels from `first_col` on.
  static NARROWMM_INLINE void Add(const BlockArgs& args, const Chunk& chunk,
                                  int64_t first_col, const std::byte* x,
                                  int rows, F32 (*products)[kVectors]) {
    WithHeight<kRows>(rows, [&](auto height) NARROWMM_LAMBDA {
      AddChunkToPatch<Codes, kSegment, decltype(height)::value>(
          args, chunk, first_col, x, products);
    });
  }
};

// Multiplies one tile, a panel at a time.
template <typename Unit>
class TallTile {
 public:
  NARROWMM_INLINE TallTile(const BlockArgs& args, const Tile& tile)
      : args_(args),
        tile_(tile),
        ones_(args.has_offsets ? 1 : 0),
        parts_(PartsOf(tile.rows, Unit::kRows - ones_)),
        row_bytes_(PackedRowBytes(RoundUp(args.cols, kLongRun), Unit::kDigits,
                                  args.segment)),
        chunk_cols_(Most(kChunkCols, args.segment)),
        stored_bytes_(PanelBytes(args.layout, chunk_cols_)),
        step_(CeilDiv(stored_bytes_, parts_.count() * kPatches *
                                         (chunk_cols_ / Unit::kRun))) {}

  NARROWMM_INLINE void MultiplyPanel(int64_t col) {
    const std::byte* const panel = PanelOf(args_.weights, col);
    const int64_t cols = RoundUp(args_.cols, Least(args_.segment, kLongRun));
    std::memset(static_cast<void*>(products_), 0,
                parts_.count() * sizeof(products_[0]));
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
  static constexpr int kPartWidth = Unit::kVectors * kLanes;
  static constexpr int kPatches = kPanelCols / kPartWidth;

  // Each patch fetches its share of the weights at `next`. In the last chunk it
  // is stored at once, so that the writing overlaps the next one's products.
  NARROWMM_INLINE void AddChunk(int64_t col, Range chunk, uintptr_t next) {
    const bool is_last = chunk.end >= args_.cols;
    const int64_t share = stored_bytes_ / (parts_.count() * kPatches);
    const int64_t skipped =
        PackedRowBytes(chunk.begin, Unit::kDigits, args_.segment);
    const std::byte* part = tile_.activations;
    for (int64_t p = 0; p < parts_.count(); ++p) {
      const int rows = static_cast<int>(Size(parts_[p])) + ones_;
      for (int64_t i = 0; i < kPatches; ++i, next += share) {
        const Patch patch = PatchAt(p, col + i * kPartWidth);
        if (is_last) PrefetchOutput(args_.output, patch);
        unit_.Add(args_, {expanded_, Size(chunk), {next, step_}},
                  i * kPartWidth, part + rows * skipped, rows, products_[p][i]);
        if (is_last) {
          StoreProducts(args_.output, patch,
                        reinterpret_cast<const float*>(products_[p][i][ones_]));
        }
      }
      part += rows * row_bytes_;
    }
  }

  NARROWMM_INLINE Patch PatchAt(int64_t part, int64_t col) const {
    return {tile_.first_row + parts_[part].begin,
            col,
            static_cast<int>(Size(parts_[part])),
            kPartWidth,
            Intersection({col, col + kPartWidth}, tile_.cols),
            {}};
  }

  alignas(kCacheLine) std::byte expanded_[Unit::kChunkBytes];
  F32 products_[Unit::kParts][kPatches][Unit::kRows][Unit::kVectors];
  Unit unit_;
  const BlockArgs& args_;
  const Tile& tile_;
  int ones_;
  EvenParts parts_;
  int64_t row_bytes_;
  int64_t chunk_cols_;
  int64_t stored_bytes_;
  int64_t step_;  // What each run of each patch prefetches.
};

template <typename Unit>
void MultiplyTall(const BlockArgs& args, const Tile& tile) {
  TallTile<Unit> tall(args, tile);
  for (int64_t col = tile.cols.begin / kPanelCols * kPanelCols;
       col < tile.cols.end; col += kPanelCols) {
    tall.MultiplyPanel(col);
  }
}

template <typename Unit>
constexpr CodeKernels kKernelsOn = {Unit::kRows, Unit::kParts, Unit::kDigits,
                                    PackRuns<Unit::kRun, Unit::kDigits>,
                                    MultiplyTall<Unit>};

template <typename Codec, int kSegment>
constexpr CodeKernels kTallKernels =
    kKernelsOn<VectorUnit<ExpandedFrom<typename Codec::Codes>, kSegment>>;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_TALL_INL_H_
