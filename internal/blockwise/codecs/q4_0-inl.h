// Q4_0, which is d * (q - 8), and Q4_1, which is d * q + m. Both are plain.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_0_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_0_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q4Symmetric {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {/*id=*/2, /*bytes=*/18, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout =
      PlainLayout(4, BlockForm::kCentred, 32, 2, 0);

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(2, 16, 4, quad);
  }
};

struct Q4Offset {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {/*id=*/3, /*bytes=*/20, /*codes_at=*/4,
                                         /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout =
      PlainLayout(4, BlockForm::kOffset, 32, 2, 2);

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(4, 16, 4, quad);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_Q4_0_INL_H_
