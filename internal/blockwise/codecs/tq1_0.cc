// TQ1_0: d * (q - 1), with five ternary codes in a byte.
//
// Here two quads make a quad of digits of base 9. Its even and its odd bytes
// each go to the halves of a word, and a half holds five digits as a fraction
// of 65,536. Two multiplications of 16 bits then give any one of them, where
// the file's bytes would take six instructions for half as many codes.

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/staged-inl.h"

NARROWMM_BEGIN_KERNELS

struct Tq1 {
  static constexpr GgufFormat kSource = {
      /*id=*/34, /*bytes=*/54, /*codes_at=*/0, /*halves_at=*/52, /*halves=*/1};
  static constexpr int kLines = 13;
  static constexpr BlockLayout kLayout = StagedLayout(
      /*block=*/32, kLines, /*centre=*/1, /*is_interleaved=*/false);
  static constexpr int kLargest = 2;
  static constexpr int kWords = kStagedCols / 8;

  static NARROWMM_INLINE void Pack(const SourceBlock& block, std::byte* lines) {
    for (int line = 0; line < kLines; ++line, lines += kLineBytes) {
      I32 numbers = Splat(0);
      for (int i = kDigits * line; i < kDigits * (line + 1); ++i) {
        numbers = numbers * Splat(9);
        if (i >= 2 * kWords) continue;
        numbers = numbers + SourceCodes(block, i / 2 * 2, i % 2) * Splat(3) +
                  SourceCodes(block, i / 2 * 2 + 1, i % 2);
      }
      StoreWords(lines,
                 Fraction(numbers & Splat(0xFFFF)) |
                     ShiftedLeft(Fraction(ShiftedRight(numbers, 16)), 16));
    }
  }

  static NARROWMM_INLINE void Stage(F32 half, const Lanes& lines,
                                    Staged<Tq1>& to) {
    I32 nine = Splat(0x00090009);
    KeepInRegister(nine);  // Or the product becomes a shift and a sum.
    I32 rest = nine;
    const auto next = [&](int64_t i) NARROWMM_LAMBDA {
      rest = i % kDigits == 0 ? lines.Words(i / kDigits * kLineBytes)
                              : LowProducts(rest, nine);
      return HighProducts(rest, nine);
    };
    Unrolled<kWords>([&](int64_t i) NARROWMM_LAMBDA {
      const I32 even = next(2 * i);
      to.words[i] = even | ShiftedLeft(next(2 * i + 1), 8);
    });
    for (F32& scale : to.scales) scale = half;
  }

  template <typename Use>
  static NARROWMM_INLINE void ForEachQuad(const I32* words, int64_t run,
                                          Use use) {
    static constexpr uint8_t kCodes[2][16] = {{0, 0, 0, 1, 1, 1, 2, 2, 2},
                                              {0, 1, 2, 0, 1, 2, 0, 1, 2}};
    Unrolled<kRunQuads>([&](int i) NARROWMM_LAMBDA {
      use(i, LookUpBytes(kCodes[i % 2], words[run * kRunQuads / 2 + i / 2]));
    });
  }

 private:
  static constexpr int kDigits = 5;

  // A quad's even or odd codes, one in each half. The file has 32 bytes of five
  // codes, then 16 of five and 4 of four. Each byte is a fraction of 256.
  static NARROWMM_INLINE I32 SourceCodes(const SourceBlock& block, int quad,
                                         int odd) {
    constexpr int kPowers[] = {1, 3, 9, 27, 81};
    const int start = quad < 40 ? 0 : quad < 60 ? 32 : 48;
    const int width = quad < 40 ? 32 : quad < 60 ? 16 : 4;
    const int k = 4 * quad - 5 * start;
    const I32 low_bytes = Splat(0x00FF00FF);
    const I32 bytes =
        ShiftedRight(block.Word(start + k % width), 8 * odd) & low_bytes;
    const I32 rest = (bytes * Splat(kPowers[k / width])) & low_bytes;
    return ShiftedRight(rest * Splat(3), 8) & low_bytes;
  }

  // The middle of the fractions whose first five digits are those of `number`.
  static NARROWMM_INLINE I32 Fraction(I32 number) {
    return RoundToInt((IntToFloat(number) + Splat(0.5f)) *
                      Splat(65536.0f / 59049));
  }
};

constexpr Tq1Codec kKernels = {StagedCodecOf<Tq1>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Tq1Codec);
