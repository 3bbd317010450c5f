// Q5_0, which is d * (q - 16), and Q5_1, which is d * q + m.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q5_0_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q5_0_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

// A word at `offset` has each code's fifth bit, and the nibbles follow it.
NARROWMM_INLINE I32 FiveBitQuad(const SourceBlock& block, int offset,
                                int quad) {
  const I32 four_bits = ShiftedRight(block.Word(offset), 4 * quad) & Splat(15);
  // Copies seven bits apart put each of them at the bottom of its own byte.
  const I32 spread = four_bits * Splat(0x00204081);
  return block.Plane(offset + 4, 16, 4, quad) | MovedBits(spread, 1, 0, 4);
}

struct Q5Symmetric {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {/*id=*/6, /*bytes=*/22, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*span=*/32,  /*block=*/32,  BlockForm::kCentred,
      Codes::kBits, /*centre=*/16, /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return FiveBitQuad(block, 2, quad);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return Unshifted(header.first_half);
  }
};

struct Q5Offset {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {/*id=*/7, /*bytes=*/24, /*codes_at=*/4,
                                         /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*span=*/32,  /*block=*/32, BlockForm::kOffset,
      Codes::kBits, /*centre=*/0, /*header_bytes=*/4};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return FiveBitQuad(block, 4, quad);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return {header.first_half, header.second_half};
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q5_0_INL_H_
