// How a file stores the codes of Q5_0 and Q5_1.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIFTH_BITS_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIFTH_BITS_INL_H_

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

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIFTH_BITS_INL_H_
