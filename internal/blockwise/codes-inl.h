// The ways in which lines of words hold codes. A quad is four consecutive codes
// of a channel, in the four bytes of a lane. Each way provides
//
//   kBits              what a code takes
//   kLargest           the largest code
//   kGroup             the fewest codes, a run, that fill whole lines
//   kTable             the values that codes choose among, or null
//   Quad(lines, quad)  the codes, counting from a group at `lines`
//   Encode(quads, to)  writes a group

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODES_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODES_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/dense/cursor-inl.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// With no dot product, codes past 127 would saturate the product of bytes. Each
// activation is then packed as two digits from -8 to 8, which the tile takes
// as two rows.
[[maybe_unused]] constexpr int DigitsFor(int largest) {
  return !kHasQuadProducts && largest > 127 ? 2 : 1;
}

// How many quads' products fit an int16 sum, as a power of two.
[[maybe_unused]] constexpr int QuadsThatFitShorts(int largest) {
  if (largest <= 16 || largest > 127) return 8;
  return largest <= 32 ? 4 : largest <= 64 ? 2 : 1;
}

// Codes past 127 have a centre of 128. A dot product of signed bytes takes them
// less that.
[[maybe_unused]] constexpr bool kCentresBytes =
    kHasQuadProducts && kQuadBias == 0;

// A quad as the products take it.
template <typename Codes>
NARROWMM_INLINE I32 Operand(const Lanes& lines, int quad) {
  const I32 codes = Codes::Quad(lines, quad);
  return kCentresBytes && Codes::kLargest > 127 ? codes ^ Splat(~0x7F7F7F7F)
                                                : codes;
}

// `bits` bits of each Unit, moved from bit `from` to bit `to`.
template <typename Unit = uint8_t>
NARROWMM_INLINE I32 MovedBits(I32 v, int bits, int from, int to = 0) {
  constexpr uint32_t kOnes = UINT32_MAX / static_cast<Unit>(-1);
  const I32 moved =
      from >= to ? ShiftedRight(v, from - to) : ShiftedLeft(v, to - from);
  return moved &
         Splat(static_cast<int32_t>((((1u << bits) - 1) << to) * kOnes));
}

// Codes of any width, with no bit to spare. From its low bits up, each byte has
// a code from as many quads as fit it whole. The top bits that are left, line
// after line, make up the group's last quads. That takes fewer instructions to
// undo than a plane of high bits does.
template <int kCodeBits>
struct BitCodes {
  static constexpr int kBits = kCodeBits;
  static constexpr int kLargest = (1 << kBits) - 1;
  static constexpr int kGroup = kBits % 2 == 0 ? kShortRun : kLongRun;
  static constexpr const int* kTable = nullptr;

  static NARROWMM_INLINE I32 Quad(const Lanes& lines, int quad) {
    if (kBits == 8) return lines.Words(quad * kLineBytes);
    const int first = quad / kQuads * kLines;
    I32 codes = Splat(0);
    ForEachPiece(quad % kQuads, [&](int line, int at, int bits,
                                    int bit) NARROWMM_LAMBDA {
      codes = codes | MovedBits(lines.Words((first + line) * kLineBytes), bits,
                                at, bit);
    });
    return codes;
  }

  static NARROWMM_INLINE void Encode(const I32 (&quads)[kGroup / 4],
                                     std::byte* to) {
    I32 lines[kLines];
    Unrolled<kLines>([&](int line) NARROWMM_LAMBDA { lines[line] = Splat(0); });
    Unrolled<kQuads>([&](int quad) NARROWMM_LAMBDA {
      ForEachPiece(quad, [&](int line, int at, int bits,
                             int bit) NARROWMM_LAMBDA {
        lines[line] = lines[line] |
                      (bits == kBits ? ShiftedLeft(quads[quad], at)
                                     : MovedBits(quads[quad], bits, bit, at));
      });
    });
    Unrolled<kLines>([&](int64_t line) NARROWMM_LAMBDA {
      StoreWords(to + line * kLineBytes, lines[line]);
    });
  }

 private:
  static constexpr int kQuads = kGroup / 4;
  static constexpr int kLines = kGroup * kBits / 32;
  static constexpr int kWhole = 8 / kBits;
  static constexpr int kSpare = 8 % kBits;

  // Calls use(line, at, bits, bit) for each piece of a quad's codes: `bits` of
  // them from `bit` up lie in that line's bytes from bit `at` up.
  template <typename Use>
  static NARROWMM_INLINE void ForEachPiece(int quad, Use use) {
    if (kSpare == 0 || quad < kLines * kWhole) {
      return use(quad / kWhole, quad % kWhole * kBits, kBits, 0);
    }
    const int first = (quad - kLines * kWhole) * kBits;
    Unrolled<kLines>([&](int line) NARROWMM_LAMBDA {
      const int begin = Most(first, line * kSpare);
      const int end = Least(first + kBits, (line + 1) * kSpare);
      if (begin < end) {
        use(line, 8 - kSpare + begin - line * kSpare, end - begin,
            begin - first);
      }
    });
  }
};

// Nibbles that choose among Table::kValues. A code is that plus Table::kCentre.
template <typename Table>
struct TableCodes : BitCodes<4> {
  static constexpr int kLargest = Table::kLargestValue + Table::kCentre;
  static constexpr const int* kTable = Table::kValues;

  static NARROWMM_INLINE I32 Quad(const Lanes& lines, int quad) {
    static constexpr Bytes kCodes = Entries();
    return LookUpBytes(kCodes.entries, BitCodes<4>::Quad(lines, quad));
  }

 private:
  struct Bytes {
    uint8_t entries[16];
  };

  static constexpr Bytes Entries() {
    Bytes table = {};
    for (int i = 0; i < 16; ++i) {
      table.entries[i] = Table::kValues[i] + Table::kCentre;
    }
    return table;
  }
};

// Operands in a byte each, of codes no larger than kLargestCode.
template <int kLargestCode>
struct ExpandedCodes : BitCodes<8> {
  static constexpr int kLargest = kLargestCode;
};

template <typename Codes>
constexpr bool kIsExpanded =
    std::is_same_v<Codes, ExpandedCodes<Codes::kLargest>>;

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODES_INL_H_
