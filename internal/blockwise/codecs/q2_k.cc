// Q2_K: (d * scale) * q - dmin * min. Each 16 codes have a byte, with the scale
// in its low half and the min in its high one.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q2K {
  using Codes = BitCodes<2>;
  static constexpr GgufFormat kSource = {
      /*id=*/10, /*bytes=*/84, /*codes_at=*/16, /*halves_at=*/80, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/16, BlockForm::kOffset,
      Codes::kBits,       /*centre=*/0, /*header_bytes=*/20};
  static constexpr ScaleSteps kSteps = {0, 15};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(16, 32, 2, quad);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return block.Byte(i);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    const I32 both = header.Byte(block);
    return {header.first_half * IntToFloat(both & Splat(15)),
            header.second_half * IntToFloat(ShiftedRight(both, 4))};
  }
};

constexpr Q2KCodec kKernels = {CodecOf<Q2K>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q2KCodec);
