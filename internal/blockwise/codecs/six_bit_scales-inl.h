// The 6-bit scale and min that Q4_K and Q5_K have for each 32 codes. Here each
// has a byte, scales first, which costs 3% in size and spares the kernels their
// unpacking.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_SIX_BIT_SCALES_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_SIX_BIT_SCALES_INL_H_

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
            header.second_half * header.Unsigned(8 + block)};
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_SIX_BIT_SCALES_INL_H_
