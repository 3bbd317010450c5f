// Q5_K: Q4_K with a fifth bit for each code.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/six_bit_scales-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q5K : SixBitScalesAndMins {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {
      /*id=*/13, /*bytes=*/176, /*codes_at=*/16, /*halves_at=*/0, /*halves=*/2};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/32, BlockForm::kOffset,
      Codes::kBits,       /*centre=*/0, /*header_bytes=*/20};
  static constexpr ScaleSteps kSteps = {0, 63};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(48, 32, 4, quad) | block.Plane(16, 32, 1, quad, 4);
  }
};

constexpr Q5KCodec kKernels = {CodecOf<Q5K>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q5KCodec);
