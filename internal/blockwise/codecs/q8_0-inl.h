// Q8_0, which is d * q for a signed q. It is plain.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q8_0_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q8_0_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q8Symmetric {
  using Codes = BitCodes<8>;
  static constexpr GgufFormat kSource = {/*id=*/8, /*bytes=*/34, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout =
      PlainLayout(8, BlockForm::kCentred, 32, 2, 0);

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Word(2 + 4 * quad) ^ Splat(~0x7F7F7F7F);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q8_0_INL_H_
