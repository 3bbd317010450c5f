// Q5_0: d * (q - 16).

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/fifth_bits-inl.h"

NARROWMM_BEGIN_KERNELS

struct Q5Symmetric : OneScale {
  using Codes = BitCodes<5>;
  static constexpr GgufFormat kSource = {/*id=*/6, /*bytes=*/22, /*codes_at=*/2,
                                         /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {
      /*superblock=*/32, /*block=*/32,  BlockForm::kCentred,
      Codes::kBits,      /*centre=*/16, /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return FiveBitQuad(block, 2, quad);
  }
};

constexpr Q5SymmetricCodec kKernels = {CodecOf<Q5Symmetric>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Q5SymmetricCodec);
