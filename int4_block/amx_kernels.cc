// The int4 tile on the matrix unit. The unit gives each segment's S, and the
// f32 arithmetic stays on vectors.

#include <cstddef>
#include <cstdint>

#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/rows-inl.h"
#include "narrowmm/internal/blockwise/tile-inl.h"
#include "narrowmm/internal/dense/amx-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"

NARROWMM_BEGIN_KERNELS

using Nibbles = Plain<BitCodes<4>>;

// Gives the runs of one panel in turn, as int8 codes less their centre.
class RunReader {
 public:
  NARROWMM_INLINE RunReader(const BlockArgs& args, const MicroTile& micro_tile)
      : layout_(Nibbles::Layout(args.layout)),
        cols_(args.cols),
        panel_(PanelOf(args.weights, micro_tile.first_col)),
        prefetcher_(micro_tile.lookahead) {
    for (int64_t run = 0; run < kRunsAhead; ++run) Unpack(run * kAmxRun);
  }

  NARROWMM_INLINE const std::byte* BlockAt(int64_t k) const {
    return panel_ + PlaceOf(layout_, k).header;
  }

  // Calls use(lines) for the run that starts at k.
  template <typename Use>
  NARROWMM_INLINE void Read(int64_t k, Use use) {
    use(Slot(k));
    Unpack(k + kRunsAhead * kAmxRun);
  }

 private:
  // The unit cannot load what is still on its way to the cache.
  static constexpr int64_t kRunsAhead = 2;
  static constexpr int64_t kSlots = 4;

  NARROWMM_INLINE std::byte* Slot(uint64_t k) {
    return slots_[k / kAmxRun % kSlots];
  }

  // The last run may be half empty. What its slot then holds meets zeros.
  NARROWMM_INLINE void Unpack(int64_t k) {
    const std::byte* const lines =
        panel_ + PlaceOf(layout_, Least(k, cols_)).lines;
    for (int64_t i = 0; i < kAmxRun && k + i < cols_; i += kLongRun) {
      UnpackLines(lines + CodeBytes(layout_, i), Slot(k) + i * kPanelCols);
    }
    const bool starts_block = (k & (layout_.block - 1)) == 0;
    prefetcher_.Pass(CodeBytes(layout_, kAmxRun) +
                     (starts_block ? HeaderBytes(layout_) : 0));
  }

  NARROWMM_INLINE void UnpackLines(const std::byte* from, std::byte* to) const {
    const __m512i centre = _mm512_set1_epi8(static_cast<char>(layout_.centre));
    ForEachInTile<kLongRun / 8, kPanelVectors>([&](int64_t line,
                                                   int64_t v) NARROWMM_LAMBDA {
      const I32 words = LoadWords(from + line * kLineBytes + v * kCacheLine);
      std::byte* const low = to + 2 * line * kLineBytes + v * kCacheLine;
      StoreWords(low,
                 Ints(_mm512_sub_epi8(Raw(MovedBits(words, 4, 0)), centre)));
      StoreWords(low + kLineBytes,
                 Ints(_mm512_sub_epi8(Raw(MovedBits(words, 4, 4)), centre)));
    });
  }

  BlockLayout layout_;
  int64_t cols_;
  const std::byte* panel_;
  L2Prefetcher prefetcher_;
  alignas(kCacheLine) std::byte slots_[kSlots][kAmxRun * kPanelCols];
};

struct StoredSegment {
  alignas(kCacheLine) int32_t sums[kAmxRows * kPanelCols];
  const std::byte* block;
  const Terms* terms;
};

// Products go to memory once for this many segments.
constexpr int kSegmentsAtOnce = 4;

template <int kCount, bool kHasOffsets>
NARROWMM_INLINE void AddSegments(const BlockLayout& layout,
                                 const StoredSegment* segments, int64_t rows,
                                 float* products) {
  WithForm(layout.form, [&](auto form) NARROWMM_LAMBDA {
    const Terms* terms[kCount];
    Parameters blocks[kCount][kPanelVectors];
    F32 weight_sums[kCount][kPanelVectors];
    const auto weighed = [&](int s, int64_t r, int64_t v) NARROWMM_LAMBDA {
      const I32 sum = Load(segments[s].sums + r * kPanelCols + v * kLanes);
      return Weighed<decltype(form)::value>(
          IntToFloat(sum), Splat(terms[s][r].sum), blocks[s][v]);
    };
    ForEachInTile<kCount, kPanelVectors>([&](int s, int64_t v) NARROWMM_LAMBDA {
      terms[s] = segments[s].terms;
      const Lanes header = LanesAt(segments[s].block, v * kLanes);
      blocks[s][v] =
          Nibbles::OfBlock(layout, header, Nibbles::Units(header), 0);
      if (kHasOffsets) weight_sums[s][v] = weighed(s, 0, v) + Splat(0.0f);
    });
    for (int64_t r = kHasOffsets ? 1 : 0; r < rows; ++r) {
      Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
        float* const place = products + r * kPanelCols + v * kLanes;
        F32 p = Load(place);
        Unrolled<kCount>([&](int s) NARROWMM_LAMBDA {
          p = Fma(weighed(s, r, v), Splat(terms[s][r].scale), p);
          if (kHasOffsets) {
            p = Fma(weight_sums[s][v], Splat(terms[s][r].offset), p);
          }
        });
        Store(place, p);
      });
    }
  });
}

template <bool kHasOffsets>
void MultiplyPanel(const BlockArgs& args, const std::byte* x,
                   const MicroTile& micro_tile, const MatrixUnit& unit) {
  const int64_t cols = args.cols;
  const BlockLayout layout = args.layout;
  const int64_t rows = micro_tile.rows;
  RunReader weights(args, micro_tile);
  alignas(kCacheLine) float products[kAmxRows * kPanelCols] = {};
  for (int64_t k = 0; k < cols;) {
    StoredSegment segments[kSegmentsAtOnce];
    int count = 0;
    for (; count < kSegmentsAtOnce && k < cols; ++count) {
      segments[count].block = weights.BlockAt(k);
      segments[count].terms = reinterpret_cast<const Terms*>(x);
      x += rows * sizeof(Terms);
      MatrixUnit::Clear();
      for (const int64_t end = Least(k + args.segment, cols); k < end;
           k += kAmxRun, x += rows * kAmxRun) {
        weights.Read(k, [&](const std::byte* lines)
                            NARROWMM_LAMBDA { unit.AddRun<int8_t>(x, lines); });
      }
      unit.StoreSums(segments[count].sums);
    }
    if (count == kSegmentsAtOnce) {
      AddSegments<kSegmentsAtOnce, kHasOffsets>(layout, segments, rows,
                                                products);
    } else {
      for (int s = 0; s < count; ++s) {
        AddSegments<1, kHasOffsets>(layout, segments + s, rows, products);
      }
    }
  }
  constexpr int kOnes = kHasOffsets ? 1 : 0;
  MicroTile without_ones = micro_tile;
  without_ones.rows -= kOnes;
  StoreProducts(args.output, without_ones, products + kOnes * kPanelCols);
}

void Multiply(const BlockArgs& args, const Tile& tile) {
  if (!args.has_offsets) {
    return MultiplyAmxTile<MultiplyPanel<false>>(args, tile);
  }
  Tile with_ones = tile;
  ++with_ones.rows;
  MultiplyAmxTile<MultiplyPanel<true>>(args, with_ones);
}

constexpr AmxInt4Kernels kKernels = {
    {kAmxRows, 1, 1, PackRuns<kAmxRun>, Multiply, true}};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AmxInt4Kernels);
