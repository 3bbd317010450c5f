// Q4_K: (d * scale) * q - dmin * min, with a scale and a min for each 32 codes.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/six_bit_scales-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q4K : SixBitScalesAndMins {
  using Codes = BitCodes<4>;
  static constexpr GgufFormat kSource = {
      /*id=*/12, /*bytes=*/144, /*codes_at=*/16, /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/32, BlockForm::kOffset,
      Codes::kBits,       /*centre=*/0, /*header_bytes=*/20};
  static constexpr ScaleSteps kSteps = {0, 63};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(16, 32, 4, quad);
  }
};

constexpr Q4KCodec kKernels = {CodecOf<Q4K>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q4KCodec);
