// The kernels of blockwise/kernel.h, for any width of vectors and of codes.
//
// Included once per target, after dense-inl.h, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// Arm's dot product takes signed bytes, so there 8-bit codes lose their centre
// as they are loaded.
template <int kBits>
constexpr bool kCentredOnLoad =
    kBits == 8 && kHasQuadProducts && kQuadBias == 0;

template <int kBits, int kRun>
void PackRuns(const BlockArgs& args, const CodeRow& source, int row, int rows,
              std::byte* tile) {
  const int64_t segment = args.segment;
  const int centre = kCentredOnLoad<kBits> ? 0 : Centre(args.layout);
  // A copy, or each byte stored would make the compiler load it again.
  const CodeRow from = source;
  int64_t k = 0;
  int64_t block = -1;
  int64_t block_end = 0;
  Terms* terms = nullptr;
  int32_t sum = 0;
  ForEachRun<kRun>(
      from.codes, args.layout.cols, [&](const int8_t* run) NARROWMM_LAMBDA {
        if ((k & (segment - 1)) == 0) {
          if (k == block_end) ++block, block_end += from.block;
          terms = reinterpret_cast<Terms*>(tile) + row;
          terms->scale = from.scales[block];
          terms->offset = from.offsets != nullptr ? from.offsets[block] : 0;
          tile += rows * sizeof(Terms);
          sum = 0;
        }
        sum += SumOfBytes<kRun>(run);
        terms->start = -centre * sum;
        terms->sum = static_cast<float>(sum);
        __builtin_memcpy(tile + int64_t{row} * kRun, run, kRun);
        tile += int64_t{rows} * kRun;
        k += kRun;
      });
}

template <int kHalf>
NARROWMM_INLINE I32 Nibbles(I32 words) {
  return (kHalf == 0 ? words : ShiftedRight<4>(words)) & Splat(0x0F0F0F0F);
}

// A vector from `lane` on of a line of scales or shifts, each of `bytes`.
NARROWMM_INLINE F32 LoadParameters(const std::byte* line, int64_t lane,
                                   int bytes) {
  return bytes == 2 ? Load(reinterpret_cast<const Float16*>(line) + lane)
                    : Load(reinterpret_cast<const float*>(line) + lane);
}

// The same for vector v of a tile, from the line `offset` bytes ahead.
template <int kVectors>
NARROWMM_INLINE F32 LoadParameters(const WeightCursor<kVectors>& block, int v,
                                   int64_t offset, int bytes) {
  return bytes == 2 ? Load(block.template Vector<Float16>(v, offset))
                    : Load(block.template Vector<float>(v, offset));
}

// Calls use(has_shifts, weigh), where weigh(S, T, scale, shift) is u.
template <typename Use>
NARROWMM_INLINE void WithForm(BlockForm form, Use use) {
  if (form == BlockForm::kCentred) {
    use(false,
        [](F32 s, F32, F32 scale, F32) NARROWMM_LAMBDA { return s * scale; });
  } else if (form == BlockForm::kZeroPoint) {
    use(true, [](F32 s, F32 t, F32 scale, F32 shift) NARROWMM_LAMBDA {
      return Fma(Negated(shift), t, s) * scale;
    });
  } else {
    use(true, [](F32 s, F32 t, F32 scale, F32 shift)
                  NARROWMM_LAMBDA { return Fma(s, scale, shift * t); });
  }
}

// kSegment is the length of a segment if that is one run, and otherwise 0.
template <int kBits, int kSegment>
struct BlockTile {
  static constexpr int kRun = kSegment == 0 ? kLongRun : kSegment;
  static constexpr int kMaxRows = kHasQuadProducts   ? 8
                                  : kRegisters == 32 ? 6
                                                     : 4;
  static constexpr int Vectors(int rows) {
    // One row is bound by memory, which serves several streams faster than one.
    if (rows == 1) return 8;
    return rows <= kMaxRows / 2 ? 4 : 2;
  }

  static constexpr int kQuadsPerLine = 8 / kBits;
  static constexpr int kRunBytes = kRun / 4 / kQuadsPerLine * kLineBytes;

  // Calls add(r, v, quad, codes, activations) for each four k of a run. 8-bit
  // codes come whole, or as the half that kHalf names.
  template <int kRows, int kVectors, int kHalf, typename Add>
  static NARROWMM_INLINE void ForEachQuad(WeightCursor<kVectors>& weights,
                                          const std::byte* x, Add add) {
    Unrolled<kRun / 4>([&](int quad) NARROWMM_LAMBDA {
      // A few at a time: a burst of prefetches would hold up the loads behind
      // it.
      if (kHalf == 0 && quad % kQuadsPerLine == 0) {
        weights.PrefetchFor(kLineBytes);
      }
      ForEachProduct<kRows, kVectors>(
          [&](int v) NARROWMM_LAMBDA {
            const I32 words =
                weights.Words(v, quad / kQuadsPerLine * kLineBytes);
            if constexpr (kBits == 8 && kHasQuadProducts) {
              return kCentredOnLoad<kBits> ? words ^ Splat(~0x7F7F7F7F) : words;
            }
            const bool high = (kBits == 8 ? kHalf : quad % 2) == 1;
            return high ? Nibbles<1>(words) : Nibbles<0>(words);
          },
          [&](int r)
              NARROWMM_LAMBDA { return SplatWord(x + r * kRun + 4 * quad); },
          [&](int r, int v, I32 q, I32 a)
              NARROWMM_LAMBDA { add(r, v, quad, q, a); });
    });
  }

  // Without a byte dot product: 16 products of a nibble and a byte fit an
  // int16, so a run is widened only once.
  template <int kHalf, int kRows, int kVectors>
  static NARROWMM_INLINE void AddNibbles(WeightCursor<kVectors>& weights,
                                         const std::byte* x,
                                         I32 (&sums)[kRows][kVectors]) {
    I32 shorts[kRows][kVectors];
    ForEachQuad<kRows, kVectors, kHalf>(
        weights, x, [&](int r, int v, int quad, I32 q, I32 a) NARROWMM_LAMBDA {
          const I32 products = ShortProducts(q, a);
          shorts[r][v] =
              quad == 0 ? products : AddShorts(shorts[r][v], products);
          KeepInRegister(shorts[r][v]);
        });
    const I32 place_value = Splat(0x00010001 << 4 * kHalf);
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = AddPairProducts(sums[r][v], shorts[r][v], place_value);
    });
  }

  template <int kRows, int kVectors>
  static NARROWMM_INLINE void AddRun(WeightCursor<kVectors>& weights,
                                     const std::byte*& x,
                                     I32 (&sums)[kRows][kVectors]) {
    if constexpr (kHasQuadProducts) {
      ForEachQuad<kRows, kVectors, 0>(
          weights, x, [&](int r, int v, int, I32 q, I32 a) NARROWMM_LAMBDA {
            sums[r][v] = AddQuadProducts(sums[r][v], q, a);
            KeepInRegister(sums[r][v]);
          });
    } else {
      AddNibbles<0>(weights, x, sums);
      if constexpr (kBits == 8) AddNibbles<1>(weights, x, sums);
    }
    weights.Advance(kRunBytes);
    x += int64_t{kRows} * kRun;
  }

  template <int kRows, int kVectors>
  static NARROWMM_INLINE void AddSegment(const BlockLayout& layout,
                                         const WeightCursor<kVectors>& block,
                                         const Terms* terms,
                                         const I32 (&sums)[kRows][kVectors],
                                         F32 (&products)[kRows][kVectors]) {
    WithForm(layout.form, [&](bool has_shifts, auto weigh) NARROWMM_LAMBDA {
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        const F32 scale = LoadParameters(block, v, 0, layout.scale_bytes);
        const F32 shift =
            has_shifts
                ? LoadParameters(block, v, kPanelCols * layout.scale_bytes,
                                 layout.shift_bytes)
                : scale;
        Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
          const F32 u =
              weigh(IntToFloat(sums[r][v]), Splat(terms[r].sum), scale, shift);
          products[r][v] = Fma(u, Splat(terms[r].scale), products[r][v]);
        });
      });
    });
  }

  // The row of ones has just left the segment's sum of weights in products[0].
  template <int kRows, int kVectors>
  static NARROWMM_INLINE void AddOffsets(const Terms* terms,
                                         F32 (&products)[kRows][kVectors]) {
    ForEachInTile<kRows - 1, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      products[r + 1][v] =
          Fma(products[0][v], Splat(terms[r + 1].offset), products[r + 1][v]);
    });
    Unrolled<kVectors>([&](int v)
                           NARROWMM_LAMBDA { products[0][v] = Splat(0.0f); });
  }

  template <int kRows, int kVectors>
  static void Multiply(const BlockArgs& args, const std::byte* x,
                       const Patch& patch) {
    const BlockLayout layout = args.layout;
    const int64_t segment = args.segment;
    const bool has_offsets = args.has_offsets;
    WeightCursor<kVectors> weights(args.weights, patch);
    WeightCursor<kVectors> block = weights;
    F32 products[kRows][kVectors];
    ForEachInTile<kRows, kVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { products[r][v] = Splat(0.0f); });

    for (int64_t k = 0, block_end = 0; k < layout.cols;) {
      if (k == block_end) {
        block = weights;
        block_end += layout.block;
        weights.PrefetchAndSkip(ParameterBytes(layout));
      }
      // Where both do not fit in the registers, it is these that can wait.
      if (kSegment == 0 && 2 * kRows * kVectors >= kRegisters) {
        asm("" : "+m"(products));
      }
      const auto* const terms = reinterpret_cast<const Terms*>(x);
      x += kRows * sizeof(Terms);
      I32 sums[kRows][kVectors];
      ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
        sums[r][v] = Splat(terms[r].start);
      });
      const int64_t end = Least(k + segment, layout.cols);
      do {
        AddRun(weights, x, sums);
        k += kRun;
        // Or GCC works out anew where the loop ends, with a dozen instructions.
        if (kSegment == 0) asm("" : "+r"(k));
      } while (kSegment == 0 && k < end);
      AddSegment(layout, block, terms, sums, products);
      if (kRows > 1 && has_offsets) AddOffsets(terms, products);
    }
    StoreProducts(args.output, patch, products, has_offsets ? 1 : 0);
  }
};

template <int kBits>
void PackCodeRow(const BlockArgs& args, const CodeRow& from, int row, int rows,
                 std::byte* tile) {
  (args.segment == kShortRun
       ? PackRuns<kBits, kShortRun>
       : PackRuns<kBits, kLongRun>)(args, from, row, rows, tile);
}

template <int kBits>
void MultiplyBlocks(const BlockArgs& args, const Tile& tile) {
  if (args.segment == kShortRun) {
    MultiplyTile<BlockTile<kBits, kShortRun>>(args, tile);
  } else if (kBits == 8 || args.segment == kLongRun) {
    MultiplyTile<BlockTile<kBits, kLongRun>>(args, tile);
  } else if constexpr (kBits == 4) {
    MultiplyTile<BlockTile<kBits, 0>>(args, tile);
  }
}

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
