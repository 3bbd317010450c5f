#include "narrowmm/internal/dense/source_weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/base/casts.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::internal {
namespace {

// Magnitudes order as their bits do, with NaN on top.
template <typename T>
float LargestMagnitude(const std::byte* values, int64_t count) {
  using Bits = std::conditional_t<sizeof(T) == 2, int16_t, int32_t>;
  Bits largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    largest =
        std::max<Bits>(largest, LoadUnaligned<Bits>(values + i * sizeof(T)) &
                                    std::numeric_limits<Bits>::max());
  }
  return Widened(absl::bit_cast<T>(largest));
}

}  // namespace

template <typename T>
absl::StatusOr<float> CheckRow(const void* values, int64_t cols, int64_t row,
                               float limit) {
  const auto* const bytes = static_cast<const std::byte*>(values);
  const float largest = LargestMagnitude<T>(bytes, cols);
  if (largest <= limit) return largest;
  for (int64_t col = 0;; ++col) {
    const float value = Widened(LoadUnaligned<T>(bytes + col * sizeof(T)));
    if (std::fabs(value) <= limit) continue;
    return Invalid(
        "the weight at row ", row, ", column ", col, " is ", value,
        std::isfinite(value) ? ", too large for the packed type" : "");
  }
}

template absl::StatusOr<float> CheckRow<float>(const void*, int64_t, int64_t,
                                               float);
template absl::StatusOr<float> CheckRow<Float16>(const void*, int64_t, int64_t,
                                                 float);
template absl::StatusOr<float> CheckRow<BFloat16>(const void*, int64_t, int64_t,
                                                  float);

}  // namespace narrowmm::internal
