// Q5_1: d * q + m.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/fifth_bits-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q5Offset {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {/*id=*/7, /*bytes=*/24, /*codes_at=*/4,
                                         /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/32, /*block=*/32, BlockForm::kOffset,
      Codes::kBits,      /*centre=*/0, /*header_bytes=*/4};
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return FiveBitQuad(block, 4, quad);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return {header.first_half, header.second_half};
  }
};

constexpr Q5OffsetCodec kKernels = {CodecOf<Q5Offset>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q5OffsetCodec);
