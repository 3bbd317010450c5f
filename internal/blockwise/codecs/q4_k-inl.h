// Q4_K and Q5_K: (d * scale) * q - dmin * min, with a 6-bit scale and min for
// each 32 codes. Here each has a byte, scales first, which costs 3% in size and
// spares the kernels their unpacking.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_K_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_K_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct SixBitScalesAndMins {
  // The file has the first four scales and the first four mins in the low bits
  // of eight bytes. Each of the others has its top two bits above one of those,
  // and its low four in the four bytes that follow.
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    const int is_min = i / 8;
    const int own = 4 + 4 * is_min + i % 4;
    if (i % 8 < 4) return block.Field(own, 0, 6);
    return block.Field(12 + i % 4, 4 * is_min, 4) |
           ShiftedLeft(block.Field(own, 6, 2), 4);
  }

  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return {header.first_half * header.Unsigned(block),
            Negated(header.second_half) * header.Unsigned(8 + block)};
  }
};

struct Q4K : SixBitScalesAndMins {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {
      /*id=*/12, /*bytes=*/144, /*codes_at=*/16, /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*span=*/256, /*block=*/32, BlockForm::kOffset,
      Codes::kBits, /*centre=*/0, /*header_bytes=*/20};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(16, 32, 4, quad);
  }
};

struct Q5K : SixBitScalesAndMins {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {
      /*id=*/13, /*bytes=*/176, /*codes_at=*/16, /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*span=*/256, /*block=*/32, BlockForm::kOffset,
      Codes::kBits, /*centre=*/0, /*header_bytes=*/20};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(48, 32, 4, quad) | block.Plane(16, 32, 1, quad, 4);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_K_INL_H_
