// The two 16-bit floating-point formats, as storage types with no arithmetic.

#ifndef NARROWMM_BASE_FLOAT16_H_
#define NARROWMM_BASE_FLOAT16_H_

#include <cstdint>

namespace narrowmm {

// IEEE 754 binary16.
struct Float16 {
  uint16_t bits;
};

// The upper half of an IEEE 754 binary32.
struct BFloat16 {
  uint16_t bits;
};

// Exact. For whole matrices, quantize/quantize.h has Convert.
float ToFloat(Float16 value);
float ToFloat(BFloat16 value);

// Rounds to nearest, ties to even. Magnitudes from 65520 up become infinite.
Float16 ToFloat16(float value);
// Likewise, from about 3.396e38 up.
BFloat16 ToBFloat16(float value);

}  // namespace narrowmm

#endif  // NARROWMM_BASE_FLOAT16_H_
