// Q4_1: d * q + m. Its layout is plain, so q4_0.cc has its kernels.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q4Offset {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {/*id=*/3, /*bytes=*/20, /*codes_at=*/4,
                                         /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout =
      PlainLayout(4, BlockForm::kOffset, 32, 2, 2);
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(4, 16, 4, quad);
  }
};

constexpr Q4OffsetCodec kKernels = {CodecOf<Q4Offset>({})};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q4OffsetCodec);
