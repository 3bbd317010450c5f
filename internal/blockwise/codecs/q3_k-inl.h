// Q3_K: (d * scale) * (q - 4), with a signed 6-bit scale for each 16 codes.
// Here each scale has a byte.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q3_K_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q3_K_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q3K {
  using Codes = BitCodes<3>;
  static constexpr GgufFormat kSource = {/*id=*/11, /*bytes=*/110,
                                         /*codes_at=*/0, /*halves_at=*/108,
                                         /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*span=*/256, /*block=*/16, BlockForm::kCentred,
      Codes::kBits, /*centre=*/4, /*header_bytes=*/18};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(32, 32, 2, quad) | block.Plane(0, 32, 1, quad, 2);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    const I32 low = block.Field(96 + i % 8, i / 8 * 4, 4);
    const I32 high = block.Field(104 + i % 4, i / 4 * 2, 2);
    return (low | ShiftedLeft(high, 4)) - Splat(32);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(header.first_half * header.Signed(block));
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q3_K_INL_H_
