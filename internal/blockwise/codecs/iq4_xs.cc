// IQ4_XS: IQ4_NL whose d is multiplied by a signed 6-bit scale for each 32
// codes. Here each scale has a byte.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/iq4-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq4Xs {
  using Codes = TableCodes<NonLinearTable>;
  static constexpr GgufFormat kSource = {
      /*id=*/23, /*bytes=*/136, /*codes_at=*/8, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {/*superblock=*/256,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/NonLinearTable::kCentre,
                                          /*header_bytes=*/10};
  static constexpr ScaleSteps kSteps = {-32, 31};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(8, 16, 4, quad);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return (block.Field(4, 4 * i, 4) |
            ShiftedLeft(block.Field(2, 2 * i, 2), 4)) -
           Splat(32);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(header.first_half * header.Signed(block));
  }
};

constexpr Iq4XsCodec kKernels = {CodecOf<Iq4Xs>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq4XsCodec);
