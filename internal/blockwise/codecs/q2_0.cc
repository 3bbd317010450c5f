// Q2_0: d * (q - 1), with one d for 64 codes, which are two blocks here.

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q2Symmetric : OneScale {
  using Codes = BitCodes<2>;
  static constexpr GgufFormat kSource = {
      /*id=*/42, /*bytes=*/18, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/64, /*block=*/32, BlockForm::kCentred,
      Codes::kBits,      /*centre=*/1, /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Consecutive(2, 2, quad);
  }
};

constexpr Q2SymmetricCodec kKernels = {CodecOf<Q2Symmetric>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q2SymmetricCodec);
