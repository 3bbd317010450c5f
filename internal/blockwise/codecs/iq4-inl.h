// The 16 unevenly spaced values of IQ4_NL and IQ4_XS.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_

#include "narrowmm/internal/simd/simd.h"

NARROWMM_BEGIN_KERNELS

struct NonLinearTable {
  static constexpr int kValues[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
  static constexpr int kLargestValue = 113;
  static constexpr int kCentre = 128;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_IQ4_INL_H_
