// The types whose weights come from a grid, a point of four or eight at a time.
// A group is eight weights. The even groups are in the low halves of the words
// and the odd ones in the high halves, so a quad has two weights of each.
//
// The fields of a superblock are its indices, then its signs, then a nibble for
// each scale. A Format provides
//
//   kSource, kBlock
//   kPoints, kIndexBits     its grid
//   kPointSize              the weights that an index stands for
//   kSigns
//   kMagnitudes             what a point's digits stand for, if it has signs
//   kScaleUnit              a block's scale is the fp16 * this * (2 * step + 1)
//   Index(block, point), Step(block, i)
//   Signs(block, group)     as the file has them, unless they are kPerBlock

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_GRID_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_GRID_INL_H_

#include <cstddef>
#include <cstdint>
#include <iterator>

#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/codecs/fields-inl.h"
#include "narrowmm/internal/blockwise/codecs/grids.h"
#include "narrowmm/internal/blockwise/staged-inl.h"

NARROWMM_BEGIN_KERNELS

enum class SignBits : uint8_t {
  kEach,  // A bit for each weight.
  kEven,  // Seven for a group, which has an even number of negative weights.
  // The digits stand for -1, 0 and 1, and a bit says whether 1/8 is subtracted
  // from them or added. A block's is the top bit of its step.
  kPerGroup,
  kPerBlock,
};

// Where a group's weight has its digit in an entry, and its sign among the
// group's. Each quad is then the low or the high nibbles of a word.
constexpr int BitOfWeight(int weight) {
  return weight % 2 * 8 + weight / 2 % 2 * 4 + weight / 4 * 2;
}

template <typename Format>
struct Grid {
 private:
  static constexpr SignBits kSigns = Format::kSigns;
  static constexpr bool kIsTernary =
      kSigns == SignBits::kPerGroup || kSigns == SignBits::kPerBlock;
  static constexpr int kPointsInGroup = 8 / Format::kPointSize;
  static constexpr int kBase = Format::kPointSize == 8 ? 3 : 8;
  static constexpr int kBlocks = kStagedCols / Format::kBlock;

  // These count in one stream. A field of signs is for a run's two groups.
  static constexpr int kIndices = kStagedCols / Format::kPointSize / 2;
  static constexpr int kSignBits = kSigns == SignBits::kEach       ? 16
                                   : kSigns == SignBits::kEven     ? 14
                                   : kSigns == SignBits::kPerGroup ? 2
                                                                   : 0;
  static constexpr int kSignsAt = kIndices * Format::kIndexBits;
  static constexpr int kStepsAt = kSignsAt + kStagedRuns * kSignBits;
  static constexpr int kLines = (kStepsAt + 4 * kBlocks / 2) / 16;

  static constexpr int Centre() {
    if constexpr (kIsTernary) {
      return 9;  // In eighths.
    } else {
      return Format::kMagnitudes[kBase - 1];
    }
  }

 public:
  static constexpr GgufFormat kSource = Format::kSource;
  static constexpr BlockLayout kLayout =
      StagedLayout(Format::kBlock, kLines, Centre(), /*is_interleaved=*/true);
  static constexpr int kLargest = 2 * Centre();
  static constexpr int kWords = kIndices + kStagedRuns;

  static NARROWMM_INLINE void Pack(const SourceBlock& block, std::byte* lines) {
    FieldWriter fields(lines);
    for (int i = 0; i < kIndices; ++i) {
      const int point = i + i / kPointsInGroup * kPointsInGroup;
      fields.Add(Format::Index(block, point),
                 Format::Index(block, point + kPointsInGroup),
                 Format::kIndexBits);
    }
    if constexpr (kSignBits != 0) {
      for (int group = 0; group < 4 * kStagedRuns; group += 4) {
        fields.Add(SignField(block, group), SignField(block, group + 1),
                   kSignBits);
      }
    }
    for (int i = 0; i < kBlocks; i += 8) {
      for (int j = i; j < i + 4; ++j) {
        fields.Add(Format::Step(block, j), Format::Step(block, j + 4), 4);
      }
    }
  }

  static NARROWMM_INLINE void Stage(F32 half, const Lanes& lines,
                                    Staged<Grid>& to) {
    Unrolled<kIndices>([&](int64_t i) NARROWMM_LAMBDA {
      to.words[i] =
          ReadFields(lines, i * Format::kIndexBits, Format::kIndexBits);
    });
    Unrolled<kSignBits != 0 ? kStagedRuns : 0>(
        [&](int64_t run) NARROWMM_LAMBDA {
          const I32 bits =
              ReadFields(lines, kSignsAt + run * kSignBits, kSignBits);
          to.words[kIndices + run] =
              kSigns == SignBits::kEven ? bits ^ ShiftedLeft(bits, 2) : bits;
        });
    const F32 unit = half * Splat(Format::kScaleUnit);
    Unrolled<kBlocks>([&](int i) NARROWMM_LAMBDA {
      const I32 nibble = ShiftedRight(
          lines.Words(int64_t{kStepsAt / 16 + i / 8} * kLineBytes), i % 8 * 4);
      const I32 step = nibble & Splat(kIsTernary ? 7 : 15);
      to.scales[i] = Fma(IntToFloat(step), unit + unit, unit);
      if constexpr (kSigns == SignBits::kPerBlock) {
        const I32 subtracts = ShiftedRight(nibble, 3) & Splat(1);
        to.words[kIndices + i] = (subtracts - Splat(1)) & Splat(0x02020202);
      }
    });
  }

  template <typename Use>
  static NARROWMM_INLINE void ForEachQuad(const I32* words, int64_t run,
                                          Use use) {
    static constexpr Entries kEntries = MakeEntries();
    const I32* const indices = words + run * 2 * kPointsInGroup;
    const I32* const signs = words + kIndices + run;
    Unrolled<2>([&](int pair) NARROWMM_LAMBDA {
      I32 digits = Splat(0);
      Unrolled<2>([&](int half) NARROWMM_LAMBDA {
        if (half < kPointsInGroup) {
          digits = LookUpShorts(kEntries.values,
                                indices + pair * kPointsInGroup + half);
        }
        Unrolled<2>([&](int nibble) NARROWMM_LAMBDA {
          use(4 * pair + 2 * half + nibble,
              Quad(digits, signs, pair, half, nibble));
        });
      });
    });
  }

 private:
  struct Entries {
    // LookUpShorts may read one more.
    alignas(kCacheLine) uint16_t values[(1 << Format::kIndexBits) + 1];
  };
  struct Codes {
    uint8_t values[16];
  };

  static constexpr Entries MakeEntries() {
    Entries entries = {};
    int index = 0;
    for (int n = 0; index < 1 << Format::kIndexBits; ++n) {
      if ((Format::kPoints[n / 64] >> n % 64 & 1) == 0) continue;
      for (int i = 0, rest = n; i < Format::kPointSize; ++i, rest /= kBase) {
        entries.values[index] |= rest % kBase << BitOfWeight(i);
      }
      ++index;
    }
    return entries;
  }

  // By a digit with its sign above it.
  static constexpr Codes MakeCodes(int sign) {
    Codes codes = {};
    for (int digit = 0; digit < kBase; ++digit) {
      codes.values[digit] = Centre() + Format::kMagnitudes[digit];
      codes.values[digit + sign] = Centre() - Format::kMagnitudes[digit];
    }
    return codes;
  }

  // Quad 2 * half + nibble of a run's first or second pair of groups.
  static NARROWMM_INLINE I32 Quad(I32 digits, const I32* signs, int pair,
                                  int half, int nibble) {
    if constexpr (kSigns == SignBits::kPerBlock) {
      return MovedBits(digits, 2, 2 * half + 4 * nibble, 3) | *signs;
    } else if constexpr (kSigns == SignBits::kPerGroup) {
      const I32 adds = MovedBits<uint16_t>(*signs, 1, pair, 1);
      return MovedBits(digits, 2, 2 * half + 4 * nibble, 3) |
             (adds | ShiftedLeft(adds, 8));
    } else {
      constexpr int kSignBit = kBase == 3 ? 2 : 3;
      static constexpr Codes kCodes = MakeCodes(1 << kSignBit);
      if (kBase == 3) {
        digits = ShiftedRight(digits, 2 * half) & Splat(0x33333333);
      }
      const int move = kSignBit - 2 * half - pair;
      const I32 moved =
          move >= 0 ? ShiftedLeft(*signs, move) : ShiftedRight(*signs, -move);
      const I32 nibbles = ShiftedRight(
          digits |
              (moved & Splat(static_cast<int32_t>(0x11111111u << kSignBit))),
          4 * nibble);
      return kBase == 3
                 ? LookUpLowNibbles(kCodes.values, nibbles)
                 : LookUpBytes(kCodes.values, nibbles & Splat(0x0F0F0F0F));
    }
  }

  // The signs of `group` in the even bits, and of the next but one in the odd.
  static NARROWMM_INLINE I32 SignField(const SourceBlock& block, int group) {
    return Spread(Format::Signs(block, group)) |
           ShiftedLeft(Spread(Format::Signs(block, group + 2)), 1);
  }

  static NARROWMM_INLINE I32 Spread(I32 signs) {
    if (kSigns == SignBits::kPerGroup) return signs ^ Splat(1);
    I32 spread = Splat(0);
    Unrolled<kSignBits / 2>([&](int i) NARROWMM_LAMBDA {
      spread = spread | MovedBits<uint16_t>(signs, 1, i, BitOfWeight(i));
    });
    if (kSigns == SignBits::kEach) return spread;
    // Each bit becomes the parity of those up to it. Neighbours then differ by
    // a sign, and the last, which is always 0, need not be stored.
    Unrolled<3>([&](int i) NARROWMM_LAMBDA {
      spread = spread ^ ShiftedLeft(spread, 2 << i);
    });
    return spread & Splat(0x1555);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_GRID_INL_H_
