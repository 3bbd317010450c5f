// IQ4_NL: d * value, where each nibble chooses a value.

#include "narrowmm/internal/blockwise/codecs/codec-inl.h"
#include "narrowmm/internal/blockwise/codecs/iq4-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq4Nl : OneScale {
  using Codes = TableCodes<NonLinearTable>;
  static constexpr GgufFormat kSource = {
      /*id=*/20, /*bytes=*/18, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {/*superblock=*/32,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/NonLinearTable::kCentre,
                                          /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(2, 16, 4, quad);
  }
};

constexpr Iq4NlCodec kKernels = {CodecOf<Iq4Nl>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq4NlCodec);
