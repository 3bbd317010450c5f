// TQ2_0: d * (q - 1), with one d for 256 codes. Here each 32 are a block, so
// that activations keep the blocks that they have with other types.

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Tq2 : OneScale {
  using Codes = BitCodes<2>;
  static constexpr GgufFormat kSource = {
      /*id=*/35, /*bytes=*/66, /*codes_at=*/0, /*halves_at=*/64, /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/256, /*block=*/32, BlockForm::kCentred,
      Codes::kBits,       /*centre=*/1, /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(0, 32, 2, quad);
  }
};

constexpr Tq2Codec kKernels = {CodecOf<Tq2>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Tq2Codec);
