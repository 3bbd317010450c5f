// MXFP4 and NVFP4: 4-bit floats under a scale of one byte. Their values are
// doubled here, to make them integers, and the scales halved.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_

#include "narrowmm/internal/simd/simd.h"

NARROWMM_BEGIN_KERNELS

struct Fp4Table {
  static constexpr int kValues[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                    0, -1, -2, -3, -4, -6, -8, -12};
  static constexpr int kLargestValue = 12;
  static constexpr int kCentre = 12;
};

// 2^(byte - 128). The two smallest are subnormal.
NARROWMM_INLINE F32 HalfOfE8M0(I32 byte) {
  const I32 normal = ShiftedLeft(byte - Splat(1), 23);
  const I32 subnormal = ShiftedLeft(byte + Splat(1), 21);
  return FromBits(MaxOf(normal, subnormal));
}

// Four bits of exponent and three of fraction. With an exponent of 0 there is
// no leading 1, and only then is the second value the smaller.
NARROWMM_INLINE F32 HalfOfE4M3(I32 byte) {
  const F32 normal = FromBits(ShiftedLeft(byte, 20) + Splat(119 << 23));
  return MinOf(normal, normal + normal - Splat(0x1p-7f));
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_FP4_INL_H_
