// Q6_K: (d * scale) * (q - 32), with a signed byte of scale for each 16 codes.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q6K {
  using Codes = BitCodes<6>;
  static constexpr GgufFormat kSource = {/*id=*/14, /*bytes=*/210,
                                         /*codes_at=*/0, /*halves_at=*/208,
                                         /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/16,  BlockForm::kCentred,
      Codes::kBits,       /*centre=*/32, /*header_bytes=*/18};
  static constexpr ScaleSteps kSteps = {-128, 127};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(0, 64, 4, quad) | block.Plane(128, 32, 2, quad, 4);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return block.Byte(192 + i);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(header.first_half * header.Signed(block));
  }
};

constexpr Q6KCodec kKernels = {CodecOf<Q6K>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q6KCodec);
