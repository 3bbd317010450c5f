// MXFP4: 4-bit floats, with a power of two as the scale of each 32.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/fp4-inl.h"

NARROWMM_BEGIN_KERNELS

struct Mxfp4 {
  using Codes = TableCodes<Fp4Table>;
  static constexpr GgufFormat kSource = {
      /*id=*/39, /*bytes=*/17, /*codes_at=*/1, /*halves_at=*/0, /*halves=*/0};
  static constexpr BlockLayout kLayout = {/*superblock=*/32,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/Fp4Table::kCentre,
                                          /*header_bytes=*/1};
  static constexpr ScaleSteps kSteps = {0, 254, ScaleSteps::kE8M0};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(1, 16, 4, quad);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return block.Byte(i);
  }

  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(HalfOfE8M0(header.Byte(block)));
  }
};

constexpr Mxfp4Codec kKernels = {CodecOf<Mxfp4>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Mxfp4Codec);
