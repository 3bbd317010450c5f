// Q4_0: d * (q - 8). Its layout is plain, and its kernels serve every plain
// layout of 4 bits.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q4Symmetric {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {/*id=*/2, /*bytes=*/18, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout =
      PlainLayout(4, BlockForm::kCentred, 32, 2, 0);
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(2, 16, 4, quad);
  }
};

constexpr Q4SymmetricCodec kKernels = {
    CodecOf<Q4Symmetric>(KernelsOf<Plain<BitCodes<4>>>())};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q4SymmetricCodec);
