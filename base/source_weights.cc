#include "narrowmm/base/source_weights.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/base/casts.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/validate.h"

namespace narrowmm::internal {
namespace {

// Magnitudes order as their bits do, with NaN on top.
template <typename T>
float LargestMagnitude(const T* values, int64_t count) {
  using Bits = std::conditional_t<sizeof(T) == 2, int16_t, int32_t>;
  Bits largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    largest = std::max<Bits>(largest, absl::bit_cast<Bits>(values[i]) &
                                          std::numeric_limits<Bits>::max());
  }
  return Widened(absl::bit_cast<T>(largest));
}

}  // namespace

template <typename T>
absl::StatusOr<float> CheckWeights(MatrixView<const T> weights, float limit) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrix({"weights", weights}));
  float largest = 0;
  for (int64_t row = 0; row < weights.rows() && !weights.empty(); ++row) {
    const float in_row = LargestMagnitude(weights.row(row), weights.cols());
    largest = std::max(largest, in_row);
    if (in_row <= limit) continue;
    int64_t col = 0;
    while (std::fabs(Widened(weights(row, col))) <= limit) ++col;
    const float value = Widened(weights(row, col));
    return Invalid(
        "the weight at row ", row, ", column ", col, " is ", value,
        std::isfinite(value) ? ", too large for the packed type" : "");
  }
  return largest;
}

template absl::StatusOr<float> CheckWeights(MatrixView<const float>, float);
template absl::StatusOr<float> CheckWeights(MatrixView<const Float16>, float);
template absl::StatusOr<float> CheckWeights(MatrixView<const BFloat16>, float);

}  // namespace narrowmm::internal
