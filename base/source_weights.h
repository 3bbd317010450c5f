// Reading the floating-point weights that a family is about to pack.

#ifndef NARROWMM_BASE_SOURCE_WEIGHTS_H_
#define NARROWMM_BASE_SOURCE_WEIGHTS_H_

#include <cstdint>

#include "absl/base/casts.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm::internal {

inline float Widened(float value) { return value; }
// ToFloat, with the usual case inline. The public one cannot be: AVX-512
// sources include its header.
inline float Widened(Float16 value) {
  const uint32_t magnitude = value.bits & 0x7FFFu;
  if (magnitude < 0x0400 || magnitude >= 0x7C00) return ToFloat(value);
  return absl::bit_cast<float>((value.bits & 0x8000u) << 16 |
                               ((magnitude << 13) + (112 << 23)));
}
inline float Widened(BFloat16 value) {
  return absl::bit_cast<float>(uint32_t{value.bits} << 16);
}

// Returns whether there is an fp16 that equals `value`, and if so sets `half`.
inline bool NarrowExactly(float value, Float16& half) {
  const auto bits = absl::bit_cast<uint32_t>(value);
  const uint32_t rebiased = (bits & 0x7FFFFFFF) - (112 << 23);
  const bool normal = rebiased >= (1 << 23) && rebiased < (31 << 23);
  half = normal ? Float16{static_cast<uint16_t>((bits >> 16 & 0x8000) |
                                                rebiased >> 13)}
                : ToFloat16(value);
  return normal ? bits % (1 << 13) == 0 : ToFloat(half) == value;
}

// Checks the matrix, and that it holds no NaN and no magnitude above `limit`.
// Returns the largest magnitude. T is float, Float16 or BFloat16.
template <typename T>
absl::StatusOr<float> CheckWeights(MatrixView<const T> weights, float limit);

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_SOURCE_WEIGHTS_H_
