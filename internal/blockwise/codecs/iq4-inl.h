// IQ4_NL: d * value, where each nibble chooses one of 16 unevenly spaced
// values. IQ4_XS multiplies d by a signed 6-bit scale for each 32, which here
// has a byte.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct NonLinearTable {
  static constexpr int kValues[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
  static constexpr int kLargestValue = 113;
  static constexpr int kCentre = 128;
};

struct Iq4Nl {
  using Codes = TableCodes<NonLinearTable>;
  static constexpr GgufFormat kSource = {
      /*id=*/20, /*bytes=*/18, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {/*span=*/32,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/NonLinearTable::kCentre,
                                          /*header_bytes=*/2};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(2, 16, 4, quad);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return Unshifted(header.first_half);
  }
};

struct Iq4Xs {
  using Codes = TableCodes<NonLinearTable>;
  static constexpr GgufFormat kSource = {
      /*id=*/23, /*bytes=*/136, /*codes_at=*/8, /*halves_at=*/0, /*halves=*/1};
  static constexpr BlockLayout kLayout = {/*span=*/256,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/NonLinearTable::kCentre,
                                          /*header_bytes=*/10};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(8, 16, 4, quad);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return (block.Field(4, 4 * i, 4) |
            ShiftedLeft(block.Field(2, 2 * i, 2), 4)) -
           Splat(32);
  }
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    return Unshifted(header.first_half * header.Signed(block));
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_
