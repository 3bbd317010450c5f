#include "narrowmm/internal/dense/source_weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/base/casts.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"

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

absl::Status CheckOrder(WeightOrder order) {
  if (order == WeightOrder::kNByK || order == WeightOrder::kKByN) {
    return absl::OkStatus();
  }
  return Invalid("there is no order of weights ", static_cast<int>(order));
}

absl::StatusOr<float> SourceWeights::Check(float limit) const {
  NARROWMM_RETURN_IF_ERROR(CheckOrder(order_));
  return std::visit([&](auto stored) { return CheckWeights(stored, limit); },
                    stored_);
}

bool SourceWeights::IsFaint(int64_t row, float limit) const {
  float largest = 0;
  std::visit(
      [&](auto stored) {
        for (int64_t k = 0; k < cols_ && largest < limit; ++k) {
          const float weight = Widened(
              order_ == WeightOrder::kKByN ? stored(k, row) : stored(row, k));
          largest = std::max(largest, std::fabs(weight));
        }
      },
      stored_);
  return largest > 0 && largest < limit;
}

void SourceWeights::Read(Range rows, Range cols, float* to, int64_t row_step,
                         int64_t col_step) const {
  if (order_ == WeightOrder::kKByN) {
    std::swap(rows, cols);
    std::swap(row_step, col_step);
  }
  std::visit(
      [&](auto stored) {
        for (int64_t r = 0; r < Size(rows); ++r) {
          const auto* const from = &stored(rows.begin + r, cols.begin);
          for (int64_t c = 0; c < Size(cols); ++c) {
            to[r * row_step + c * col_step] = Widened(from[c]);
          }
        }
      },
      stored_);
}

}  // namespace narrowmm::internal
