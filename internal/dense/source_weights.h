// Reading the floating-point weights that a family is about to pack.

#ifndef NARROWMM_INTERNAL_DENSE_SOURCE_WEIGHTS_H_
#define NARROWMM_INTERNAL_DENSE_SOURCE_WEIGHTS_H_

#include <algorithm>
#include <cstdint>
#include <variant>

#include "absl/base/casts.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

inline float Widened(float value) { return value; }
// ToFloat, with the usual case inline.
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

// Checks that row `row`, at any alignment, holds no NaN and no magnitude above
// `limit`. Returns the largest magnitude. T is float, Float16 or BFloat16.
template <typename T>
absl::StatusOr<float> CheckRow(const void* values, int64_t cols, int64_t row,
                               float limit);

// CheckMatrix, and CheckRow on each row.
template <typename T>
absl::StatusOr<float> CheckWeights(MatrixView<const T> weights, float limit) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrix({"weights", weights}));
  float largest = 0;
  for (int64_t row = 0; row < weights.rows() && !weights.empty(); ++row) {
    NARROWMM_ASSIGN_OR_RETURN(
        const float in_row,
        CheckRow<T>(weights.row(row), weights.cols(), row, limit));
    largest = std::max(largest, in_row);
  }
  return largest;
}

absl::Status CheckOrder(WeightOrder order);

// The N x K weights in a matrix of any floating-point type and either order.
class SourceWeights {
 public:
  template <typename T>
  SourceWeights(MatrixView<const T> stored, WeightOrder order)
      : stored_(stored),
        order_(order),
        rows_(order == WeightOrder::kKByN ? stored.cols() : stored.rows()),
        cols_(order == WeightOrder::kKByN ? stored.rows() : stored.cols()) {}

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  bool empty() const { return rows_ == 0 || cols_ == 0; }

  // CheckWeights, whose errors give positions as they are stored. It must pass
  // before a weight is read.
  absl::StatusOr<float> Check(float limit) const;

  // Whether the row's largest magnitude is above 0 and below `limit`.
  bool IsFaint(int64_t row, float limit) const;

  // Weight (rows.begin + n, cols.begin + k) goes to
  // to[n * row_step + k * col_step].
  void Read(Range rows, Range cols, float* to, int64_t row_step,
            int64_t col_step) const;

 private:
  std::variant<MatrixView<const float>, MatrixView<const Float16>,
               MatrixView<const BFloat16>>
      stored_;
  WeightOrder order_;
  int64_t rows_;
  int64_t cols_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_SOURCE_WEIGHTS_H_
