// NVFP4: 4-bit floats, with an 8-bit float as the scale of each 16.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/fp4-inl.h"

NARROWMM_BEGIN_KERNELS

struct Nvfp4 {
  using Codes = TableCodes<Fp4Table>;
  static constexpr GgufFormat kSource = {
      /*id=*/40, /*bytes=*/36, /*codes_at=*/4, /*halves_at=*/0, /*halves=*/0};
  static constexpr BlockLayout kLayout = {/*superblock=*/64,
                                          /*block=*/16,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/Fp4Table::kCentre,
                                          /*header_bytes=*/4};
  static constexpr ScaleSteps kSteps = {0, 126, ScaleSteps::kE4M3};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(4, 8, 4, quad);
  }

  // The sign is dropped, and the NaN, 0x7F, stands for 0.
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    const I32 byte = block.Byte(i);
    return byte & ShiftedRight(Splat(0) - (byte ^ Splat(0x7F)), 25);
  }

  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(HalfOfE4M3(header.Byte(block)));
  }
};

constexpr Nvfp4Codec kKernels = {CodecOf<Nvfp4>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Nvfp4Codec);
