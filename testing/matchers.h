#ifndef NARROWMM_TESTING_MATCHERS_H_
#define NARROWMM_TESTING_MATCHERS_H_

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/testing/guarded.h"

#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())

namespace narrowmm::test {

// The value of a result that a test cannot go on without.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    ADD_FAILURE() << result.status();
    std::abort();
  }
  return *std::move(result);
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr whose message holds `text`.
MATCHER_P(FailsWith, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() &&
         std::string(status.message()).find(text) != std::string::npos;
}

// Any NaN counts as the same as any other.
template <typename T>
::testing::AssertionResult SameBits(MatrixView<T> a, MatrixView<T> b) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  for (int64_t r = 0; r < a.rows(); ++r) {
    for (int64_t c = 0; c < a.cols(); ++c) {
      bool same = a(r, c) == b(r, c);
      if constexpr (std::is_floating_point_v<T>) {
        same = same ? std::signbit(a(r, c)) == std::signbit(b(r, c))
                    : std::isnan(a(r, c)) && std::isnan(b(r, c));
      }
      if (!same) {
        return ::testing::AssertionFailure()
               << "at (" << r << ", " << c << "): " << +a(r, c) << " and "
               << +b(r, c);
      }
    }
  }
  return ::testing::AssertionSuccess();
}

template <typename T>
::testing::AssertionResult SameBits(const Matrix<T>& a, const Matrix<T>& b) {
  return SameBits(a.view(), b.view());
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_MATCHERS_H_
