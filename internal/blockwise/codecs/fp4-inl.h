// MXFP4 and NVFP4: 4-bit floats under a scale of one byte. Their values are
// doubled here, to make them integers, and the scales halved.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/gguf-inl.h"

NARROWMM_BEGIN_KERNELS

struct Fp4Table {
  static constexpr int kValues[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                    0, -1, -2, -3, -4, -6, -8, -12};
  static constexpr int kLargestValue = 12;
  static constexpr int kCentre = 12;
};

struct Mxfp4 {
  using Codes = TableCodes<Fp4Table>;
  static constexpr GgufFormat kSource = {
      /*id=*/39, /*bytes=*/17, /*codes_at=*/1, /*halves_at=*/0, /*halves=*/0};
  static constexpr BlockLayout kLayout = {/*span=*/32,
                                          /*block=*/32,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/Fp4Table::kCentre,
                                          /*header_bytes=*/1};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(1, 16, 4, quad);
  }
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    return block.Byte(i);
  }

  // 2^(byte - 128). The two smallest are subnormal.
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    const I32 byte = header.Byte(block);
    const I32 normal = ShiftedLeft(byte - Splat(1), 23);
    const I32 subnormal = ShiftedLeft(byte + Splat(1), 21);
    return Unshifted(FromBits(MaxOf(normal, subnormal)));
  }
};

struct Nvfp4 {
  using Codes = TableCodes<Fp4Table>;
  static constexpr GgufFormat kSource = {
      /*id=*/40, /*bytes=*/36, /*codes_at=*/4, /*halves_at=*/0, /*halves=*/0};
  static constexpr BlockLayout kLayout = {/*span=*/64,
                                          /*block=*/16,
                                          BlockForm::kCentred,
                                          Codes::kBits,
                                          /*centre=*/Fp4Table::kCentre,
                                          /*header_bytes=*/4};

  static NARROWMM_INLINE I32 SourceQuad(const SourceBlock& block, int quad) {
    return block.Plane(4, 8, 4, quad);
  }

  // The sign is dropped, and the NaN, 0x7F, stands for 0.
  static NARROWMM_INLINE I32 SourceByte(const SourceBlock& block, int i) {
    const I32 byte = block.Byte(i);
    return byte & ShiftedRight(Splat(0) - (byte ^ Splat(0x7F)), 25);
  }

  // Four bits of exponent and three of fraction. With an exponent of 0 there is
  // no leading 1, and only then is the second value the smaller.
  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t block) {
    const F32 normal =
        FromBits(ShiftedLeft(header.Byte(block), 20) + Splat(119 << 23));
    return Unshifted(MinOf(normal, normal + normal - Splat(0x1p-7f)));
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_
