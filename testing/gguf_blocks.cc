#include "narrowmm/testing/gguf_blocks.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/internal/blockwise/codecs/grids.h"
#include "narrowmm/testing/oracle.h"

namespace narrowmm::test {

namespace {

using Element = GgufKind::Element;
using Block = const uint8_t*;

constexpr int kNonLinear[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};

float Half(Block b) {
  return static_cast<float>(
      ValueOf(Float16{static_cast<uint16_t>(b[0] | b[1] << 8)}));
}
float Times(Block half, int factor) {
  return Half(half) * static_cast<float>(factor);
}

// Of runs of `run` elements, whose first half is in the low nibbles.
int Nibble(Block b, int i, int run) {
  const int byte = b[i / run * run / 2 + i % (run / 2)];
  return i % run < run / 2 ? byte % 16 : byte / 16;
}
int Pair(Block b, int i) {
  return b[i / 128 * 32 + i % 32] >> i % 128 / 32 * 2 & 3;
}
int Bit(Block b, int i) { return b[i % 32] >> i / 32 & 1; }
int FiveBits(Block b, int i) {
  return Nibble(b + 4, i, 32) + 16 * (b[i / 8] >> i % 8 & 1);
}

// Twice the float of two exponent bits and one of fraction.
int Fp4(int bits) {
  const int exponent = bits >> 1 & 3;
  const int size =
      exponent == 0 ? bits & 1 : (2 + (bits & 1)) << (exponent - 1);
  return bits >= 8 ? -size : size;
}

Element WithSixBitScales(Block b, int i, int code) {
  const Block s = b + 4;
  const int j = i / 32;
  const int scale = j < 4 ? s[j] % 64 : s[j + 4] % 16 + s[j - 4] / 64 * 16;
  const int min = j < 4 ? s[j + 4] % 64 : s[j + 4] / 16 + s[j] / 64 * 16;
  return {code, Times(b, scale), -Times(b + 2, min)};
}

Element DecodeQ3K(Block b, int i) {
  const int g = i / 16;
  const int scale =
      Nibble(b + 96, g, 16) + 16 * (b[104 + g % 4] >> g / 4 * 2 & 3) - 32;
  return {Pair(b + 32, i) + 4 * Bit(b, i) - 4, Times(b + 108, scale)};
}

Element DecodeIq4Xs(Block b, int i) {
  const int g = i / 32;
  const int scale =
      Nibble(b + 4, g, 2) + 16 * (b[2 + g / 4] >> g % 4 * 2 & 3) - 32;
  return {kNonLinear[Nibble(b + 8, i, 32)], Times(b, scale)};
}

Element DecodeNvfp4(Block b, int i) {
  const int byte = b[i / 16];
  const int exponent = byte >> 3 & 15;
  const auto fraction = static_cast<float>(byte & 7);
  const float scale = exponent == 0 ? std::ldexp(fraction, -10)
                                    : std::ldexp(8 + fraction, exponent - 11);
  return {Fp4(Nibble(b + 4, i, 16)), byte == 0x7F ? 0 : scale};
}

// `count` bits from bit `first` on, low bits first.
int Bits(Block b, int first, int count) {
  int value = 0;
  for (int i = first + count - 1; i >= first; --i) {
    value = 2 * value + (b[i / 8] >> i % 8 & 1);
  }
  return value;
}

// A digit of a grid's point. The plug-in's tests check the grids against ggml.
template <const auto& kPoints, int kBase>
int Digit(int index, int place) {
  static const std::vector<int>& points = *new std::vector<int>([] {
    std::vector<int> found;
    for (int n = 0; n < 8 * static_cast<int>(sizeof(kPoints)); ++n) {
      if (Bits(reinterpret_cast<Block>(kPoints), n, 1) != 0) found.push_back(n);
    }
    return found;
  }());
  int point = points.at(index);
  for (; place > 0; --place) point /= kBase;
  return point % kBase;
}

// The eighth bit makes the number of ones even.
int WithParity(int signs) { return signs + 128 * __builtin_parity(signs); }
int Signed(int size, int signs, int i) {
  return (signs >> i % 8 & 1) != 0 ? -size : size;
}

template <const auto& kPoints>
Element Iq2(Block b, int i, int index, int signs, int step) {
  constexpr int kSizes[] = {8, 25, 43};
  return {Signed(kSizes[Digit<kPoints, 3>(index, i % 8)], signs, i),
          Times(b, 2 * step + 1) / 8};
}

Element DecodeIq2Xxs(Block b, int i) {
  const Block run = b + 2 + i / 32 * ptrdiff_t{8};
  return Iq2<internal::kIq2XxsPoints>(
      b, i, run[i / 8 % 4], WithParity(Bits(run + 4, i / 8 % 4 * 7, 7)),
      run[7] / 16);
}

Element DecodeIq2Xs(Block b, int i) {
  const int both = Bits(b + 2, i / 8 * 16, 16);
  return Iq2<internal::kIq2XsPoints>(b, i, both % 512, WithParity(both / 512),
                                     Nibble(b + 66, i / 16, 2));
}

Element DecodeIq2S(Block b, int i) {
  return Iq2<internal::kIq2SPoints>(
      b, i, b[2 + i / 8] + 256 * Bits(b + 66, i / 8 * 2, 2), b[34 + i / 8],
      Nibble(b + 74, i / 16, 2));
}

Element DecodeIq3Xxs(Block b, int i) {
  const int digit = Digit<internal::kIq3XxsPoints, 8>(b[2 + i / 4], i % 4);
  const Block word = b + 66 + i / 32 * ptrdiff_t{4};
  return {Signed(digit == 7 ? 62 : 8 * digit + 4,
                 WithParity(Bits(word, i / 8 % 4 * 7, 7)), i),
          Times(b, 2 * (word[3] / 16) + 1) / 4};
}

Element DecodeIq3S(Block b, int i) {
  const int index = b[2 + i / 4] + 256 * Bits(b + 66, i / 4, 1);
  return {Signed(2 * Digit<internal::kIq3SPoints, 8>(index, i % 4) + 1,
                 b[74 + i / 8], i),
          Times(b, 2 * Nibble(b + 106, i / 32, 2) + 1)};
}

// In eighths.
Element Iq1(Block half, int i, int index, int is_lower, int step) {
  const int digit = Digit<internal::kIq1Points, 3>(index, i % 8);
  return {8 * (digit - 1) + (is_lower != 0 ? -1 : 1),
          Times(half, 2 * step + 1) / 8};
}

Element DecodeIq1S(Block b, int i) {
  const int high = Bits(b + 34, i / 32 * 16, 16);
  return Iq1(b, i, b[2 + i / 8] + 256 * (high >> i / 8 % 4 * 3 & 7), high >> 15,
             high >> 12 & 7);
}

Element DecodeIq1M(Block b, int i) {
  const uint8_t half[] = {static_cast<uint8_t>(b[49] / 16 + (b[51] & 0xF0)),
                          static_cast<uint8_t>(b[53] / 16 + (b[55] & 0xF0))};
  const int high = Nibble(b + 32, i / 8, 2);
  return Iq1(half, i, b[i / 8] + 256 * (high % 8), high / 8,
             Bits(b + 48, i / 64 * 16 + i / 16 % 4 * 3, 3));
}

Element DecodeTq1(Block b, int i) {
  const int byte = i < 160 ? i % 32 : i < 240 ? 32 + i % 16 : 48 + i % 4;
  const int place = i < 160 ? i / 32 : i < 240 ? i / 16 - 10 : i / 4 - 60;
  int fraction = b[byte];
  for (int n = 0; n < place; ++n) fraction = 3 * fraction % 256;
  return {3 * fraction / 256 - 1, Half(b + 52)};
}

constexpr GgufKind kKinds[] = {
    {"Q4_0", 32, 18, 32, false, 0, 1,
     [](Block b, int i) { return Element{Nibble(b + 2, i, 32) - 8, Half(b)}; }},
    {"Q4_1", 32, 20, 32, true, 0, 2,
     [](Block b, int i) {
       return Element{Nibble(b + 4, i, 32), Half(b), Half(b + 2)};
     }},
    {"Q5_0", 32, 22, 32, false, 0, 1,
     [](Block b, int i) { return Element{FiveBits(b + 2, i) - 16, Half(b)}; }},
    {"Q5_1", 32, 24, 32, true, 0, 2,
     [](Block b, int i) {
       return Element{FiveBits(b + 4, i), Half(b), Half(b + 2)};
     }},
    {"Q8_0", 32, 34, 32, false, 0, 1,
     [](Block b, int i) { return Element{(b[2 + i] ^ 128) - 128, Half(b)}; }},
    {"Q2_K", 256, 84, 16, true, 80, 2,
     [](Block b, int i) {
       return Element{Pair(b + 16, i), Times(b + 80, b[i / 16] % 16),
                      -Times(b + 82, b[i / 16] / 16)};
     }},
    {"Q3_K", 256, 110, 16, false, 108, 1, DecodeQ3K},
    {"Q4_K", 256, 144, 32, true, 0, 2,
     [](Block b, int i) {
       return WithSixBitScales(b, i, Nibble(b + 16, i, 64));
     }},
    {"Q5_K", 256, 176, 32, true, 0, 2,
     [](Block b, int i) {
       return WithSixBitScales(b, i,
                               Nibble(b + 48, i, 64) + 16 * Bit(b + 16, i));
     }},
    {"Q6_K", 256, 210, 16, false, 208, 1,
     [](Block b, int i) {
       return Element{Nibble(b, i, 128) + 16 * Pair(b + 128, i) - 32,
                      Times(b + 208, (b[192 + i / 16] ^ 128) - 128)};
     }},
    {"IQ4_NL", 32, 18, 32, false, 0, 1,
     [](Block b, int i) {
       return Element{kNonLinear[Nibble(b + 2, i, 32)], Half(b)};
     }},
    {"IQ4_XS", 256, 136, 32, false, 0, 1, DecodeIq4Xs},
    {"MXFP4", 32, 17, 32, false, 0, 0,
     [](Block b, int i) {
       return Element{Fp4(Nibble(b + 1, i, 32)), std::ldexp(1.0f, b[0] - 128)};
     }},
    {"NVFP4", 64, 36, 16, false, 0, 0, DecodeNvfp4},
    {"IQ1_S", 256, 50, 32, false, 0, 1, DecodeIq1S},
    {"IQ1_M", 256, 56, 16, false, 55, 0, DecodeIq1M},
    {"IQ2_XXS", 256, 66, 32, false, 0, 1, DecodeIq2Xxs},
    {"IQ2_XS", 256, 74, 16, false, 0, 1, DecodeIq2Xs},
    {"IQ2_S", 256, 82, 16, false, 0, 1, DecodeIq2S},
    {"IQ3_XXS", 256, 98, 32, false, 0, 1, DecodeIq3Xxs},
    {"IQ3_S", 256, 110, 32, false, 0, 1, DecodeIq3S},
    {"TQ1_0", 256, 54, 32, false, 52, 1, DecodeTq1},
    {"TQ2_0", 256, 66, 32, false, 64, 1,
     [](Block b, int i) { return Element{Pair(b, i) - 1, Half(b + 64)}; }},
    {"Q1_0", 128, 18, 32, false, 0, 1,
     [](Block b, int i) {
       return Element{2 * Bits(b + 2, i, 1) - 1, Half(b)};
     }},
    {"Q2_0", 64, 18, 32, false, 0, 1,
     [](Block b, int i) {
       return Element{Bits(b + 2, 2 * i, 2) - 1, Half(b)};
     }},
};

}  // namespace

absl::Span<const GgufKind> AllGgufKinds() { return kKinds; }

std::string RandomBlocks(const GgufKind& kind, int64_t rows, int64_t cols,
                         Random& random) {
  std::string data(rows * cols / kind.values * kind.bytes, 0);
  for (char& byte : data) byte = static_cast<char>(random.Int(0, 255));
  for (size_t at = 0; at < data.size(); at += kind.bytes) {
    for (size_t h = 0; h < static_cast<size_t>(kind.halves); ++h) {
      data[at + kind.halves_at + 2 * h + 1] &= ~0x40;
    }
    // Its fp16 is scattered, and ends here.
    if (absl::string_view(kind.name) == "IQ1_M") data[at + 55] &= ~0x40;
    if (absl::string_view(kind.name) == "MXFP4") {
      data[at] = static_cast<char>(
          random.Int(0, 9) == 0 ? data[at] & 3 : 120 + (data[at] & 7));
    }
  }
  return data;
}

BlockValues ValuesOf(const GgufKind& kind, absl::string_view data, int64_t rows,
                     int64_t cols) {
  BlockValues values = {{rows, cols},
                        {rows, cols / kind.block},
                        {rows, cols / kind.block},
                        kind.block,
                        kind.has_offsets ? BlockValues::Shift::kOffset
                                         : BlockValues::Shift::kNone};
  for (int64_t i = 0; i < rows * cols; ++i) {
    const Element element = kind.decode(
        reinterpret_cast<Block>(data.data()) + i / kind.values * kind.bytes,
        static_cast<int>(i % kind.values));
    values.codes(i / cols, i % cols) = element.code;
    values.scales(i / cols, i % cols / kind.block) = element.scale;
    values.shifts(i / cols, i % cols / kind.block) = element.offset;
  }
  return values;
}

}  // namespace narrowmm::test
