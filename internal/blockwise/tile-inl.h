// The arithmetic of kernel.h on a micro-tile in registers, for any codec.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_TILE_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_TILE_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/plain-inl.h"
#include "narrowmm/internal/dense/paired_sums-inl.h"
#include "narrowmm/internal/dense/products-inl.h"

NARROWMM_BEGIN_KERNELS

// The u of kernel.h, from S and T. kFused takes kSumBias + S, and may change
// the sign of a zero.
template <BlockForm kForm>
NARROWMM_INLINE F32 Weighed(F32 s, F32 t, const Parameters& block) {
  if (kForm == BlockForm::kCentred) return s * block.scale;
  if (kForm == BlockForm::kFused) return Fma(s, block.scale, block.shift);
  if (kForm == BlockForm::kOffset) return Fma(s, block.scale, block.shift * t);
  return Fma(Negated(block.shift), t, s) * block.scale;
}

// Calls use(form), with `form` as an std::integral_constant.
template <typename Reader = Plain<BitCodes<8>>, typename Use>
NARROWMM_INLINE void WithForm(BlockForm form, Use use) {
  if constexpr (Reader::kBlock != 0) {
    use(std::integral_constant<BlockForm, Reader::kForm>());
  } else if (kIsExpanded<typename Reader::Codes> && form == BlockForm::kFused) {
    use(std::integral_constant<BlockForm, kIsExpanded<typename Reader::Codes>
                                              ? BlockForm::kFused
                                              : BlockForm::kCentred>());
  } else if (form == BlockForm::kCentred) {
    use(std::integral_constant<BlockForm, BlockForm::kCentred>());
  } else if (form == BlockForm::kZeroPoint) {
    use(std::integral_constant<BlockForm, BlockForm::kZeroPoint>());
  } else {
    use(std::integral_constant<BlockForm, BlockForm::kOffset>());
  }
}

// The integer sums of one segment, kRows by kVectors.
template <typename Codes, int kRun, int kRows, int kVectors>
class SegmentSums {
 public:
  // Adds the run whose codes start at `first_quad` of the group at `weights`.
  // If it `starts` the segment, Start need not be called.
  NARROWMM_INLINE void AddRun(WeightCursor<kVectors>& weights, int first_quad,
                              const std::byte* x, const Terms* terms,
                              bool is_centred, bool starts) {
    if (kIsExpanded<Codes>) weights.PrefetchStep();
    if constexpr (kHasQuadProducts) {
      if (starts) Start(terms, is_centred);
      // Other hints than these make GCC move the sums between registers.
      Unrolled<kQuads>([&](int quad) NARROWMM_LAMBDA {
        if (!starts) LoadNothingEarlier();
        ForQuad(weights, first_quad + quad, x,
                [&](int r, int v, I32 q, I32 a) NARROWMM_LAMBDA {
                  sums_[r][v] = AddQuadProducts(sums_[r][v], q, a);
                  if (starts || kLanes < 16) KeepInRegister(sums_[r][v]);
                });
      });
    } else if constexpr (kBatch == 1) {
      if (starts) Start(terms, is_centred);
      Unrolled<kQuads>([&](int quad) NARROWMM_LAMBDA {
        LoadNothingEarlier();
        ForQuad(weights, first_quad + quad, x,
                [&](int r, int v, I32 q, I32 a) NARROWMM_LAMBDA {
                  sums_[r][v] = MultiplyAndAddPairs(
                      sums_[r][v], ShortProducts(q, a), Splat(0x00010001));
                  KeepInRegister(sums_[r][v]);
                });
      });
    } else {
      Unrolled<kQuads / kBatch>([&](int batch) NARROWMM_LAMBDA {
        I32 shorts[kDigitRows][kVectors];
        SumShorts(weights, first_quad + batch * kBatch, x, shorts);
        LoadNothingEarlier();
        ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
          if (starts && batch == 0) {
            sums_[r][v] = Splat(is_centred ? terms[r].start : 0);
          }
          Unrolled<kDigits>([&](int digit) NARROWMM_LAMBDA {
            const I32 place_value = Splat(0x00010001 << 4 * digit);
            sums_[r][v] =
                sums_[r][v] +
                PairProducts(shorts[r * kDigits + digit][v], place_value);
          });
          KeepInRegister(sums_[r][v]);
        });
      });
    }
  }

  NARROWMM_INLINE void Start(const Terms* terms, bool is_centred) {
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums_[r][v] = Splat(is_centred ? terms[r].start : 0);
    });
  }

  NARROWMM_INLINE I32 Take(int r, int v) {
    KeepInRegister(sums_[r][v]);
    return sums_[r][v];
  }

 private:
  static constexpr int kQuads = kRun / 4;
  static constexpr int kDigits = DigitsFor(Codes::kLargest);
  static constexpr int kDigitRows = kRows * kDigits;
  static constexpr int kBatch =
      Least(QuadsThatFitShorts(Codes::kLargest), kQuads);

  // Calls add(r, v, codes, activations) for one quad.
  template <typename Add>
  static NARROWMM_INLINE void ForQuad(WeightCursor<kVectors>& weights, int quad,
                                      const std::byte* x, Add add) {
    // A line at a time: a burst of prefetches would hold up the loads behind
    // it.
    const int64_t lines =
        CeilDiv((quad + 1) * Codes::kBits, 8) - CeilDiv(quad * Codes::kBits, 8);
    if (!kIsExpanded<Codes>) weights.PrefetchFor(lines * kLineBytes);
    ForEachProduct<kDigitRows, kVectors>(
        [&](int v)
            NARROWMM_LAMBDA { return Operand<Codes>(weights.Vector(v), quad); },
        [&](int r) NARROWMM_LAMBDA {
          return SplatWord(x + r * kRun + quad % kQuads * 4);
        },
        add);
  }

  // With no dot product, a few quads are summed in int16 and widened once.
  static NARROWMM_INLINE void SumShorts(WeightCursor<kVectors>& weights,
                                        int first_quad, const std::byte* x,
                                        I32 (&shorts)[kDigitRows][kVectors]) {
    Unrolled<kBatch>([&](int quad) NARROWMM_LAMBDA {
      ForQuad(weights, first_quad + quad, x,
              [&](int r, int v, I32 q, I32 a) NARROWMM_LAMBDA {
                const I32 products = ShortProducts(q, a);
                shorts[r][v] =
                    quad == 0 ? products : AddShorts(shorts[r][v], products);
                KeepInRegister(shorts[r][v]);
              });
    });
  }

  I32 sums_[kRows][kVectors];
};

// The same on Arm's matrix product, for expanded codes that lie as octets.
template <int kRun, int kRows, int kVectors>
class OctetSums {
 public:
  NARROWMM_INLINE void AddRun(WeightCursor<kVectors>& weights,
                              int /*first_quad*/, const std::byte* x,
                              const Terms* terms, bool is_centred,
                              bool starts) {
    weights.PrefetchStep();
    if (starts) Start(terms, is_centred);
    Unrolled<kRun / kOctet>([&](int64_t octet) NARROWMM_LAMBDA {
      sums_.Add(
          x + octet * kRows * kOctet, [&](int v, int half) NARROWMM_LAMBDA {
            return weights.Vector(v).Words((2 * octet + half) * kLineBytes);
          });
    });
  }

  NARROWMM_INLINE void Start(const Terms* terms, bool /*is_centred*/) {
    sums_.Start([&](int r) NARROWMM_LAMBDA { return terms[r].start; });
  }

  NARROWMM_INLINE I32 Take(int r, int v) { return sums_.Row(r, v); }

 private:
  PairedSums<kRows, kVectors> sums_;
};

// A micro-tile of kGroups by kVectors vectors. Several groups are each a panel,
// and take turns step by step. kSegment is the length of a segment if that is
// one run, and otherwise 0.
template <typename Reader, int kSegment, int kRows, int kVectors,
          int kGroups = 1>
class BlockMicrokernel {
 public:
  using Products = F32[kRows][kVectors];

  // Where sums and products do not both fit in the registers, the products wait
  // in memory. Only with VNNI's short loop does the compiler choose better.
  static constexpr bool kProductsWait =
      (1 + DigitsFor(Reader::Codes::kLargest)) * kRows * kVectors >=
          kRegisters &&
      !(kLanes == 16 && kHasQuadProducts && kVectors == 2 && kSegment != 0);

  // Adds `cols` columns, from the start of a superblock and of a packed
  // micro-panel on, to the products of each group.
  static NARROWMM_INLINE void Add(const BlockArgs& args,
                                  const BlockLayout layout, int64_t cols,
                                  WeightCursor<kVectors> weights,
                                  const std::byte* x, Products* products) {
    const int64_t segment = args.segment;
    const bool has_offsets = kTakesOffsets && args.has_offsets;
    WeightCursor<kVectors> header = weights;
    Parameters units[kGroups][kVectors];
    Fill(units, Unshifted(Splat(0.0f)));
    for (int64_t k = 0; k < cols;) {
      const uint64_t within = k & (layout.superblock - 1);
      if (within == 0) {
        header = weights;
        StartSuperblock(layout, weights, units);
      }
      const int64_t runs =
          kSegment == 0 ? CeilDiv(Least(segment, cols - k), kRun) : kSegments;
      const int64_t block = within / kRun;
      const WeightCursor<kVectors> first = weights;
#pragma GCC unroll 1
      for (int g = 0; g < kGroups; ++g) {
        WeightCursor<kVectors> lines = first.Beside(g);
        AddStep(layout, {header.Beside(g), units[g], block}, lines, x, runs,
                has_offsets, products[g]);
        weights = lines.Beside(-g);
      }
      x += runs * kRunBytes + int64_t{sizeof(Terms)} * kRows * kSegments;
      k += runs * kRun;
    }
  }

 private:
  using Codes = typename Reader::Codes;

  // A codec with a block of its own is run directly only on segments of that
  // length, and with no offsets.
  static_assert(Reader::kBlock == 0 || Reader::kBlock == kSegment);

  static constexpr bool kTakesOffsets = kRows > 1 && Reader::kBlock == 0;

  static constexpr int kRun = kSegment == 0 ? kLongRun : kSegment;
  // A step is one segment, or as many as a group of codes has.
  static constexpr int kSegments = Most(Codes::kGroup / kRun, 1);

  // Of the packed activations.
  static constexpr int64_t kRunBytes =
      int64_t{kRows} * DigitsFor(Codes::kLargest) * kRun;

  using Sums = std::conditional_t<kHasMatrixProducts && kIsExpanded<Codes>,
                                  OctetSums<kRun, kRows, kVectors>,
                                  SegmentSums<Codes, kRun, kRows, kVectors>>;

  // The first argument of Weighed.
  template <BlockForm kForm>
  static NARROWMM_INLINE F32 AsFloat(I32 sum) {
    if (!kIsExpanded<Codes>) return IntToFloat(sum);
    return kForm == BlockForm::kFused ? FromBits(sum)
                                      : FromBits(sum) - Splat(kSumBias);
  }

  struct Block {
    WeightCursor<kVectors> header;
    const Parameters* units;
    int64_t index;  // Within its superblock.
  };

  // Reads what the superblock's blocks share, and moves on to its lines.
  static NARROWMM_INLINE void StartSuperblock(
      const BlockLayout& layout, WeightCursor<kVectors>& weights,
      Parameters (&units)[kGroups][kVectors]) {
    if (kIsExpanded<Codes>) return weights.Advance(HeaderBytes(layout));
    Unrolled<kGroups>([&](int g) NARROWMM_LAMBDA {
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        units[g][v] = Reader::Units(weights.Beside(g).Vector(v));
      });
      weights.Beside(g).PrefetchHeader(HeaderBytes(layout));
    });
    weights.Skip(HeaderBytes(layout));
  }

  static NARROWMM_INLINE void AddStep(const BlockLayout& layout, Block block,
                                      WeightCursor<kVectors>& lines,
                                      const std::byte* x, int64_t runs,
                                      bool has_offsets, Products& products) {
    const bool is_centred = Reader::kBlock == 0 || layout.centre != 0;
    Unrolled<kSegments>([&](int s) NARROWMM_LAMBDA {
      const auto* const terms = reinterpret_cast<const Terms*>(x);
      x += kRows * sizeof(Terms);
      Sums sums;
      if (kSegment == 0) sums.Start(terms, is_centred);
      int64_t left = runs;
      do {
        sums.AddRun(lines, s * kRun / 4, x, terms, is_centred, kSegment != 0);
        x += kRunBytes;
        if (s + 1 == kSegments) {
          lines.Advance(CodeBytes(layout, kSegments * kRun));
        }
      } while (kSegment == 0 && --left > 0);
      AddSegment(layout, block, terms, sums, products);
      if constexpr (kTakesOffsets) {
        if (has_offsets) AddOffsets(terms, products);
      }
      ++block.index;
    });
  }

  static NARROWMM_INLINE void AddSegment(const BlockLayout& layout,
                                         const Block& block, const Terms* terms,
                                         Sums& sums, Products& products) {
    WithForm<Reader>(layout.form, [&](auto form) NARROWMM_LAMBDA {
      LoadNothingEarlier();
      BlockLayout known = layout;
      known.form = form;
      ForEachProduct<kRows, kVectors>(
          [&](int v) NARROWMM_LAMBDA {
            return Reader::OfBlock(known, block.header.Vector(v),
                                   block.units[v], block.index);
          },
          [&](int r) NARROWMM_LAMBDA { return terms + r; },
          [&](int r, int v, const Parameters& of, const Terms* row)
              NARROWMM_LAMBDA {
                const F32 u = Weighed<decltype(form)::value>(
                    AsFloat<decltype(form)::value>(sums.Take(r, v)),
                    Splat(row->sum), of);
                F32 sum = Fma(u, Splat(row->scale), products[r][v]);
                KeepInRegister(sum);
                products[r][v] = sum;
              });
      if (kProductsWait) {
        asm volatile("" : "+m"(products) : "i"(decltype(form)::value));
      }
    });
  }

  // The row of ones has just left the segment's sum of weights in products[0].
  static NARROWMM_INLINE void AddOffsets(const Terms* terms,
                                         Products& products) {
    ForEachInTile<kRows - 1, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      products[r + 1][v] =
          Fma(products[0][v], Splat(terms[r + 1].offset), products[r + 1][v]);
    });
    Unrolled<kVectors>([&](int v)
                           NARROWMM_LAMBDA { products[0][v] = Splat(0.0f); });
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_TILE_INL_H_
