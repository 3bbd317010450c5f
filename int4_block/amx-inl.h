// The int4 tile on the matrix unit, and the table for CPUs that have one. The
// unit gives each segment's S, and the f32 arithmetic stays on vectors.
//
// Included after kernels-inl.h, for the VNNI target alone, so it has no guard.

#include "narrowmm/base/dense_amx-inl.h"

namespace narrowmm::internal {
namespace NARROWMM_TARGET {
namespace {

// Gives the runs of one panel in turn, as int8 codes less their centre.
class RunReader {
 public:
  NARROWMM_INLINE RunReader(const BlockArgs& args, const Patch& patch)
      : layout_(args.layout),
        panel_(args.weights.data +
               patch.first_col / kPanelCols * args.weights.stride),
        block_bytes_(PanelBytes(layout_, layout_.block)),
        lookahead_(args.weights, patch) {
    for (int64_t run = 0; run < kRunsAhead; ++run) Unpack(run * kAmxRun);
  }

  NARROWMM_INLINE const std::byte* BlockAt(int64_t k) const {
    return panel_ + (k >> __builtin_ctzll(layout_.block)) * block_bytes_;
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
  static constexpr int64_t kBytesPerCode = kPanelCols / 2;

  NARROWMM_INLINE std::byte* Slot(uint64_t k) {
    return slots_[k / kAmxRun % kSlots];
  }

  // The last run may be half empty. What its slot then holds meets zeros.
  NARROWMM_INLINE void Unpack(int64_t k) {
    const int64_t within = k & (layout_.block - 1);
    for (int64_t i = 0; i < kAmxRun && k + i < layout_.cols; i += kLongRun) {
      UnpackLines(
          BlockAt(k) + ParameterBytes(layout_) + (within + i) * kBytesPerCode,
          Slot(k) + i * kPanelCols);
    }
    lookahead_.Pass(kAmxRun * kBytesPerCode +
                    (within == 0 ? ParameterBytes(layout_) : 0));
  }

  NARROWMM_INLINE void UnpackLines(const std::byte* from, std::byte* to) const {
    const __m512i centre = _mm512_set1_epi8(static_cast<char>(Centre(layout_)));
    ForEachInTile<kLongRun / 8, kPanelVectors>([&](int64_t line,
                                                   int64_t v) NARROWMM_LAMBDA {
      const I32 words = LoadWords(from + line * kLineBytes + v * kCacheLine);
      std::byte* const low = to + 2 * line * kLineBytes + v * kCacheLine;
      StoreWords(low, Ints(_mm512_sub_epi8(Raw(Nibbles<0>(words)), centre)));
      StoreWords(low + kLineBytes,
                 Ints(_mm512_sub_epi8(Raw(Nibbles<1>(words)), centre)));
    });
  }

  BlockLayout layout_;
  const std::byte* panel_;
  int64_t block_bytes_;
  Lookahead lookahead_;
  alignas(kCacheLine) std::byte slots_[kSlots][kAmxRun * kPanelCols];
};

struct SegmentSums {
  alignas(kCacheLine) int32_t sums[kAmxRows * kPanelCols];
  const std::byte* block;
  const Terms* terms;
};

// Products go to memory once for this many segments.
constexpr int kSegmentsAtOnce = 4;

template <int kCount, bool kHasOffsets>
NARROWMM_INLINE void AddSegments(const BlockLayout& layout,
                                 const SegmentSums* segments, int64_t rows,
                                 float* products) {
  WithForm(layout.form, [&](bool has_shifts, auto weigh) NARROWMM_LAMBDA {
    const Terms* terms[kCount];
    F32 scales[kCount][kPanelVectors];
    F32 shifts[kCount][kPanelVectors];
    F32 weight_sums[kCount][kPanelVectors];
    const auto weighed = [&](int s, int64_t r, int64_t v) NARROWMM_LAMBDA {
      const I32 sum = Load(segments[s].sums + r * kPanelCols + v * kLanes);
      return weigh(IntToFloat(sum), Splat(terms[s][r].sum), scales[s][v],
                   shifts[s][v]);
    };
    ForEachInTile<kCount, kPanelVectors>([&](int s, int64_t v) NARROWMM_LAMBDA {
      const std::byte* const block = segments[s].block;
      terms[s] = segments[s].terms;
      scales[s][v] = LoadParameters(block, v * kLanes, layout.scale_bytes);
      shifts[s][v] =
          has_shifts ? LoadParameters(block + kPanelCols * layout.scale_bytes,
                                      v * kLanes, layout.shift_bytes)
                     : scales[s][v];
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
struct AmxBlockTile {
  template <int kRows, int kVectors>
  static void Multiply(const BlockArgs& args, const std::byte* x,
                       const Patch& patch, const MatrixUnit& unit) {
    const BlockLayout layout = args.layout;
    const int64_t rows = patch.rows;
    RunReader weights(args, patch);
    alignas(kCacheLine) float products[kRows * kPanelCols] = {};
    for (int64_t k = 0; k < layout.cols;) {
      SegmentSums segments[kSegmentsAtOnce];
      int count = 0;
      for (; count < kSegmentsAtOnce && k < layout.cols; ++count) {
        segments[count].block = weights.BlockAt(k);
        segments[count].terms = reinterpret_cast<const Terms*>(x);
        x += rows * sizeof(Terms);
        MatrixUnit::Clear();
        for (const int64_t end = Least(k + args.segment, layout.cols); k < end;
             k += kAmxRun, x += rows * kAmxRun) {
          weights.Read(k, [&](const std::byte* lines) NARROWMM_LAMBDA {
            unit.AddRun<int8_t>(x, lines);
          });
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
    constexpr int64_t kOnes = kHasOffsets ? 1 : 0;
    StoreProducts(args.output, patch, rows - kOnes,
                  products + kOnes * kPanelCols);
  }
};

inline void MultiplyOnAmx(const BlockArgs& args, const Tile& tile) {
  args.has_offsets ? MultiplyAmxTile<AmxBlockTile<true>>(args, tile)
                   : MultiplyAmxTile<AmxBlockTile<false>>(args, tile);
}

constexpr BlockKernels kAmxBlocks = {
    kAmxRows, PackRuns<4, kAmxRun>, MultiplyOnAmx, nullptr, nullptr, nullptr,
    true};

}  // namespace
}  // namespace NARROWMM_TARGET

const Int4Kernels Int4Kernels::kAmx = {
    WithAmx(NARROWMM_TARGET::kBlockKernels<4>, &NARROWMM_TARGET::kAmxBlocks),
    NARROWMM_TARGET::QuantizeBlock};

}  // namespace narrowmm::internal
