// The errors that docs/numerics.md states, against libm in f64.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/internal/math/activation.h"
#include "narrowmm/internal/math/bare_kernel.h"
#include "narrowmm/internal/math/doubles.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::internal {
namespace {

using test::Must;

// Calls use(x) for runs of bit patterns, NARROWMM_STEP apart.
template <typename Use>
void ForEachRun(const Use& use) {
  const char* const given = std::getenv("NARROWMM_STEP");
  const uint64_t step = given != nullptr ? std::stoull(given) : 4099;
  std::vector<float> x = {INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, -0.0f};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += step) {
    x.push_back(__builtin_bit_cast(float, static_cast<uint32_t>(bits)));
    if (x.size() == 4001 || bits + step > UINT32_MAX) {
      use(x);
      x.clear();
    }
  }
}

// Each result must be within `ulps` of the exact one, or else within
// `absolute`. Inputs above `last` are left out.
template <typename Kernel, typename Exact>
void ExpectWithin(double ulps, double absolute, const Kernel& kernel,
                  const Exact& exact, float last = INFINITY) {
  double worst_ulps = 0;
  double worst_absolute = 0;
  std::vector<float> y;
  ForEachRun([&](const std::vector<float>& x) {
    y.resize(x.size());
    kernel(x.data(), y.data(), x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      if (x[i] > last) continue;
      const double wanted = exact(x[i]);
      if (wanted == y[i] || (std::isnan(wanted) && std::isnan(y[i]))) continue;
      const double error = std::fabs(y[i] - wanted);
      const auto magnitude = __builtin_bit_cast(
          double, __builtin_bit_cast(uint64_t, wanted) & uint64_t{0x7FF} << 52);
      const double in_ulps = error / std::max(magnitude * 0x1p-23, 0x1p-149);
      ASSERT_TRUE(in_ulps <= ulps || error <= absolute)
          << x[i] << " gives " << y[i] << ", " << in_ulps << " ulp or " << error
          << " from " << wanted;
      if (error > absolute) worst_ulps = std::max(worst_ulps, in_ulps);
      if (in_ulps > ulps) worst_absolute = std::max(worst_absolute, error);
    }
  });
  std::cout << "Within " << worst_ulps << " ulp or " << worst_absolute << "\n";
}

NARROWMM_ISA_SUITE(AccuracyTest);

const BareKernels& Bare(const Context& context) {
  return *Must(KernelsFor<BareKernels>(&context));
}

auto Activator(Activation activation, Context& context) {
  return [kernel = Must(ChooseActivation(Call(&context), activation))](
             const float* x, float* y, int64_t size) {
    kernel({1, size, x, 0, y, 0});
  };
}

double Radians(float bits) {
  return __builtin_bit_cast(int32_t, bits) * (2 * M_PI * 0x1p-32);
}

// At -Inf the formulas give NaN, where their limit is 0.
double Times(double x, double share) { return share == 0 ? 0 : x * share; }

TEST_P(AccuracyTest, Exp) {
  ExpectWithin(
      2, 1e-38, Bare(context_).exp, [](double x) { return std::exp(x); },
      88.3f);
}

TEST_P(AccuracyTest, Tanh) {
  ExpectWithin(2, 0, Bare(context_).tanh,
               [](double x) { return std::tanh(x); });
}

TEST_P(AccuracyTest, Log) {
  ExpectWithin(3, 0, Bare(context_).log, [](double x) { return std::log(x); });
}

TEST_P(AccuracyTest, SigmoidAndSoftplus) {
  ExpectWithin(5, 1e-38, Bare(context_).sigmoid,
               [](double x) { return 1 / (1 + std::exp(-x)); });
  ExpectWithin(5, 1e-38, Bare(context_).softplus,
               [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); });
}

TEST_P(AccuracyTest, SineAndCosine) {
  ExpectWithin(3, 1e-15, Bare(context_).sine,
               [](float x) { return std::sin(Radians(x)); });
  ExpectWithin(3, 1e-15, Bare(context_).cosine,
               [](float x) { return std::cos(Radians(x)); });
}

TEST_P(AccuracyTest, Silu) {
  ExpectWithin(4, 1e-7, Activator(Activation::kSilu, context_),
               [](double x) { return Times(x, 1 / (1 + std::exp(-x))); });
}

TEST_P(AccuracyTest, Gelu) {
  ExpectWithin(4, 1e-7, Activator(Activation::kGelu, context_), [](double x) {
    return Times(x, std::erfc(-x * M_SQRT1_2) / 2);
  });
}

TEST_P(AccuracyTest, GeluTanh) {
  ExpectWithin(
      4, 1e-7, Activator(Activation::kGeluTanh, context_), [](double x) {
        const double inner = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
        return Times(x, (1 + std::tanh(inner)) / 2);
      });
}

// Of f32 bases, since those are what files hold.
TEST(DoublesTest, LogAndPower) {
  double worst_log = 0;
  double worst_power = 0;
  ForEachRun([&](const std::vector<float>& bases) {
    for (size_t i = 0; i < bases.size(); ++i) {
      const double base = bases[i];
      if (!(base > 0 && base <= FLT_MAX) || base == 1) continue;
      const double exponent = -1.0 / static_cast<double>(2 + i % 511);
      const double log_error = std::fabs(Log(base) / std::log(base) - 1);
      const double power_error =
          std::fabs(Power(base, exponent) / std::pow(base, exponent) - 1);
      ASSERT_TRUE(log_error < 1e-15 && power_error < 2e-14) << base;
      worst_log = std::max(worst_log, log_error);
      worst_power = std::max(worst_power, power_error);
    }
  });
  std::cout << "Within " << worst_log << " and " << worst_power << "\n";
  EXPECT_EQ(Log(1), 0);
}

}  // namespace
}  // namespace narrowmm::internal
