// Reading the floating-point weights that a family is about to pack.

#ifndef NARROWMM_BASE_SOURCE_WEIGHTS_H_
#define NARROWMM_BASE_SOURCE_WEIGHTS_H_

#include "absl/status/statusor.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm::internal {

inline float Widened(float value) { return value; }
inline float Widened(Float16 value) { return ToFloat(value); }
inline float Widened(BFloat16 value) { return ToFloat(value); }

// Checks the matrix, and that it holds no NaN and no magnitude above `limit`.
// Returns the largest magnitude. T is float, Float16 or BFloat16.
template <typename T>
absl::StatusOr<float> CheckWeights(MatrixView<const T> weights, float limit);

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_SOURCE_WEIGHTS_H_
