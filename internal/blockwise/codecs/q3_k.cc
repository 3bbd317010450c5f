// Q3_K: (d * scale) * (q - 4), with a signed 6-bit scale for each 16 codes.
// Here each scale has a byte.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q3K {
  using Codes = BitCodes<3>;
  static constexpr GgufFormat kSource = {/*id=*/11, /*bytes=*/110,
                                         /*codes_at=*/0, /*halves_at=*/108,
                                         /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/16, BlockForm::kCentred,
      Codes::kBits,       /*centre=*/4, /*header_bytes=*/18};
  static constexpr ScaleSteps kSteps = {-32, 31};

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

constexpr Q3KCodec kKernels = {CodecOf<Q3K>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q3KCodec);
