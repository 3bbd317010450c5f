// Q8_0: d * q for a signed q. Its layout is plain, and its kernels serve every
// plain layout of 8 bits.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q8Symmetric {
  using Codes = BitCodes<8>;
  static constexpr GgufFormat kSource = {/*id=*/8, /*bytes=*/34, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout =
      PlainLayout(8, BlockForm::kCentred, 32, 2, 0);
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Word(2 + 4 * quad) ^ Splat(~0x7F7F7F7F);
  }
};

constexpr Q8SymmetricCodec kKernels = {
    CodecOf<Q8Symmetric>(KernelsOf<Plain<BitCodes<8>>>())};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q8SymmetricCodec);
