// internal/math/accuracy_test.cc has the errors of Apply's functions.

#include "narrowmm/rowwise/pointwise.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Random;
using Floats = test::Matrix<float>;
using In = MatrixView<const float>;
using Out = MatrixView<float>;

NARROWMM_ISA_SUITE(PointwiseTest);

// call(x, up, y) must be near exact(x, up), also in place.
void ExpectElements(const std::function<absl::Status(In, In, Out)>& call,
                    const std::function<double(double, double)>& exact,
                    double tolerance) {
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const int64_t rows = random.Int(1, 3);
    const int64_t cols = seed == 0 ? 20'001 : 1 + random.Size(100);
    const auto draw = [&](int64_t, int64_t) {
      return random.Gaussian() * random.OneOf({1e-4f, 1.0f, 9.0f});
    };
    const Floats x = Floats::Of(rows, cols, draw, random.AnyPlacement());
    const Floats up = Floats::Of(rows, cols, draw, random.AnyPlacement());
    x(0, 0) = NAN;
    Floats y(rows, cols, {3});
    ASSERT_OK(call(x, up, y));
    EXPECT_TRUE(y.GapsAreUntouched() && std::isnan(y(0, 0)));
    for (int64_t i = 1; i < rows * cols; ++i) {
      const int64_t r = i / cols;
      const int64_t c = i % cols;
      const double wanted = exact(x(r, c), up(r, c));
      ASSERT_THAT(
          double{y(r, c)},
          ::testing::NanSensitiveDoubleNear(
              wanted, std::isnan(wanted)
                          ? 0
                          : tolerance * std::max(std::fabs(wanted), 1.0)))
          << x(r, c);
    }
    Floats in_place = Floats::Copy(x);
    ASSERT_OK(call(in_place, up, in_place));
    EXPECT_TRUE(test::SameBits(y, in_place));
  }
}

TEST_P(PointwiseTest, EachFunctionIsTheOneThatItNames) {
  const std::pair<Function, double (*)(double)> functions[] = {
      {Function::kExp, std::exp},
      {Function::kLog, std::log},
      {Function::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {Function::kSoftplus, [](double x) { return std::log1p(std::exp(x)); }},
      {Function::kTanh, std::tanh}};
  for (const auto& function : functions) {
    ExpectElements(
        [&](In x, In, Out y) { return Apply(function.first, x, y, &context_); },
        [&](double x, double) { return function.second(x); }, 5e-7);
  }
}

TEST_P(PointwiseTest, ScaleAndShiftRoundsOnce) {
  ExpectElements(
      [&](In x, In, Out y) {
        return ScaleAndShift(x, 0.3f, -1.7f, y, &context_);
      },
      [](float x, double) { return std::fma(x, 0.3f, -1.7f); }, 0);
}

TEST_P(PointwiseTest, Xielu) {
  ExpectElements(
      [&](In x, In, Out y) {
        return Xielu(x, {0.75f, 1.25f, 0.5f, -0.125f}, y, &context_);
      },
      [](double x, double) {
        return x / 2 + (x > 0 ? 0.75 * x * x
                              : 1.25 * (std::expm1(std::min(x, -0.125)) - x));
      },
      5e-7);
}

TEST_P(PointwiseTest, ClampedSwiglu) {
  for (const SwigluParameters p : {SwigluParameters(), {7, 1.702f, 1}}) {
    ExpectElements(
        [&](In x, In up, Out y) {
          return ClampedSwiglu(x, up, p, y, &context_);
        },
        [&](double x, double up) {
          const double g = std::min<double>(x, p.limit);
          return g / (1 + std::exp(-p.alpha * g)) *
                 (std::clamp<double>(up, -p.limit, p.limit) + p.offset);
        },
        1e-6);
  }
}

TEST(PointwiseArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const Floats x = Floats::Filled(2, 8, 1);
  Floats y = Floats::Filled(2, 8, 7);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_THAT(Apply(static_cast<Function>(5), x, y),
              FailsWith("no function 5"));
  EXPECT_THAT(ScaleAndShift(Floats(2, 7), 1, 1, y), FailsWith("must be 2x7"));
  EXPECT_THAT(ClampedSwiglu(x, Floats(1, 8), {}, y), FailsWith("up is 1x8"));
  EXPECT_THAT(ClampedSwiglu(x, x, {-1}, y), FailsWith("the limit is -1"));
  EXPECT_THAT(y.values(), ::testing::Each(7));
}

}  // namespace
}  // namespace narrowmm
