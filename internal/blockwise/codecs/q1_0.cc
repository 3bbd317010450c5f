// Q1_0: d or -d, which is 2 * d * (q - 1/2). One d has 128 codes, which are
// four blocks here.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q1 {
  using Codes = BitCodes<1>;
  static constexpr GgufFormat kSource = {
      /*id=*/41, /*bytes=*/18, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/128, /*block=*/32, BlockForm::kZeroPoint,
      Codes::kBits,       /*centre=*/0, /*header_bytes=*/2};
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Consecutive(2, 1, quad);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return {header.first_half + header.first_half, Splat(0.5f)};
  }
};

constexpr Q1Codec kKernels = {CodecOf<Q1>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q1Codec);
