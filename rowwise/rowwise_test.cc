#include "narrowmm/rowwise/rowwise.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;
using Floats = Matrix<float>;
using Doubles = std::vector<double>;
using Call = std::function<absl::Status(MatrixView<const float>,
                                        MatrixView<float>, Context*)>;

NARROWMM_ISA_SUITE(RowwiseTest);

Doubles RowOf(const Floats& x, int64_t r) {
  return {x.span(r).begin(), x.span(r).end()};
}

// Also checks that the call gives the same bits in place and on the baseline.
Floats Result(const Call& call, const Floats& x, Context* context) {
  Floats y(x.rows(), x.cols(), {3});
  EXPECT_OK(call(x, y, context));
  EXPECT_TRUE(y.GapsAreUntouched());
  Floats in_place = Floats::Copy(x);
  EXPECT_OK(call(in_place, in_place, context));
  EXPECT_TRUE(SameBits(y, in_place));
  Context baseline = test::ContextFor(Isa::kBaseline);
  EXPECT_OK(call(x, in_place, &baseline));
  EXPECT_TRUE(SameBits(y, in_place));
  return y;
}

// exact(r) gives row r. The tolerance is relative from `floor` up.
template <typename Exact>
void ExpectNear(const Floats& y, const Exact& exact, double tolerance,
                double floor = 1) {
  for (int64_t r = 0; r < y.rows() && y.cols() > 0; ++r) {
    const Doubles wanted = exact(r);
    for (int64_t c = 0; c < y.cols(); ++c) {
      ASSERT_NEAR(y(r, c), wanted[c],
                  tolerance * std::max(floor, std::fabs(wanted[c])))
          << r << ", " << c << " of " << y.cols();
    }
  }
}

template <typename Check>
void ForRandomMatrices(const Check& check) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rows = random.Int(0, 4);
    const int64_t cols = random.Size(seed % 4 == 0 ? 5000 : 150);
    check(random.Gaussians(rows, cols, random.AnyPlacement()), random);
  }
}

Call Norm(bool centered, const NormOptions& options = {}) {
  return [=](auto x, auto y, Context* context) {
    return (centered ? LayerNorm : RmsNorm)(x, y, options, context);
  };
}

Call Activating(Activation activation) {
  return [=](auto x, auto y, Context* context) {
    return Activate(activation, x, y, context);
  };
}

Call Turning(const std::vector<int32_t>& positions,
             const RopeOptions& options) {
  return [=](auto x, auto y, Context* context) {
    return Rope(x, positions, y, options, context);
  };
}

Doubles ExactNorm(Doubles x, bool centered, const NormOptions& options) {
  const auto size = static_cast<double>(x.size());
  const double mean =
      centered ? std::accumulate(x.begin(), x.end(), 0.0) / size : 0;
  double variance = 0;
  for (const double value : x) variance += std::pow(value - mean, 2) / size;
  for (size_t c = 0; c < x.size(); ++c) {
    x[c] = (x[c] - mean) / std::sqrt(variance + options.epsilon) *
               (options.gains.empty() ? 1 : options.gains[c]) +
           (options.bias.empty() ? 0 : options.bias[c]);
  }
  return x;
}

TEST_P(RowwiseTest, NormsMatchTheOracle) {
  ForRandomMatrices([&](const Floats& x, Random& random) {
    const Floats gains = random.Gaussians(1, random.Int(0, 1) * x.cols());
    const Floats bias = random.Gaussians(1, random.Int(0, 1) * x.cols());
    const NormOptions options = {gains.span(), bias.span(),
                                 random.OneOf({1e-5f, 0.3f})};
    for (const bool centered : {false, true}) {
      ExpectNear(
          Result(Norm(centered, options), x, &context_),
          [&](int64_t r) { return ExactNorm(RowOf(x, r), centered, options); },
          1e-6);
    }
  });
}

TEST_P(RowwiseTest, AResidualIsAddedFirstAndItsSumKept) {
  Random random(1);
  const Floats x = random.Gaussians(3, 77);
  const Floats residual = random.Gaussians(3, 77);
  const Floats sum = Floats::Of(
      3, 77, [&](int64_t r, int64_t c) { return x(r, c) + residual(r, c); });
  for (const bool centered : {false, true}) {
    const Floats expected = Result(Norm(centered), sum, &context_);
    NormOptions options;
    options.residual = residual.view();
    EXPECT_TRUE(
        SameBits(Result(Norm(centered, options), x, &context_), expected));

    const Floats carried = Floats::Copy(residual);
    options.residual = options.sum = carried.view();
    Floats y = Floats::Copy(x);
    ASSERT_OK(Norm(centered, options)(y, y, &context_));
    EXPECT_TRUE(SameBits(y, expected));
    EXPECT_TRUE(SameBits(carried, sum));
  }
}

TEST_P(RowwiseTest, LayerNormIsAccurateFarFromZero) {
  Random random(1);
  for (const double mean : {0.9, 1.1, 1e4, -1e6, 3e7}) {
    const Floats x = Floats::Of(
        8, 4099, [&](int64_t, int64_t) { return mean + random.Gaussian(); });
    ExpectNear(
        Result(Norm(true), x, &context_),
        [&](int64_t r) { return ExactNorm(RowOf(x, r), true, {}); }, 1e-6);
  }
}

TEST_P(RowwiseTest, LayerNormIsAccurateWithAnOutlierInAnyColumn) {
  for (const int64_t outlier : {0, 1, 4095}) {
    const Floats x = Floats::Of(1, 4096, [&](int64_t, int64_t c) {
      return c == outlier ? 1000 : 0.3f;
    });
    ExpectNear(
        Result(Norm(true), x, &context_),
        [&](int64_t r) { return ExactNorm(RowOf(x, r), true, {}); }, 1e-6);
  }
}

TEST_P(RowwiseTest, NormsOfFlatRowsGiveTheBias) {
  const Floats bias = Floats::Filled(1, 21, 2);
  const auto of = [&](bool centered, float value, float epsilon) {
    return Result(Norm(centered, {{}, bias.span(), epsilon}),
                  Floats::Filled(1, 21, value), &context_)
        .values();
  };
  EXPECT_THAT(of(false, 0, 0), Each(2));
  EXPECT_THAT(of(true, 0.1f, 0), Each(2));
  EXPECT_THAT(of(true, 3e38f, 1e-5f), Each(2));
}

TEST_P(RowwiseTest, NormsTakeValuesWhoseSquaresF32CannotHold) {
  for (const double size : {1e-44, 1e-38, 1e-23, 1e-20, 1e18, 1e25, 3e37}) {
    for (const float epsilon : {0.0f, 1e-44f, 1e-5f}) {
      SCOPED_TRACE(::testing::Message() << size << " " << epsilon);
      Random random(1);
      const Floats x = Floats::Of(2, 1100, [&](int64_t r, int64_t) {
        return size * (5.0 * static_cast<double>(r) + random.Gaussian());
      });
      const NormOptions options = {{}, {}, epsilon};
      for (const bool centered : {false, true}) {
        ExpectNear(
            Result(Norm(centered, options), x, &context_),
            [&](int64_t r) {
              return ExactNorm(RowOf(x, r), centered, options);
            },
            1e-6);
      }
    }
  }
}

Doubles ExactSoftmax(Doubles x, bool logarithm) {
  const double largest = *std::max_element(x.begin(), x.end());
  double sum = 0;
  for (const double value : x) sum += std::exp(value - largest);
  for (double& value : x) {
    value -= largest + std::log(sum);
    if (!logarithm) value = std::exp(value);
  }
  return x;
}

TEST_P(RowwiseTest, SoftmaxMatchesTheOracle) {
  ForRandomMatrices([&](const Floats& gaussians, Random& random) {
    const float shift = random.OneOf({0.0f, -500.0f, 500.0f});
    const Floats x = Floats::Of(
        gaussians.rows(), gaussians.cols(),
        [&](int64_t r, int64_t c) { return 3 * gaussians(r, c) + shift; });
    ExpectNear(
        Result(Softmax, x, &context_),
        [&](int64_t r) { return ExactSoftmax(RowOf(x, r), false); }, 2e-6, 0);
    ExpectNear(
        Result(LogSoftmax, x, &context_),
        [&](int64_t r) { return ExactSoftmax(RowOf(x, r), true); }, 5e-7);
  });
}

// Rounding x - largest costs a small probability up to 2^-18 of itself.
TEST_P(RowwiseTest, SoftmaxKeepsItsBoundForTheSmallestProbabilities) {
  const Floats x = Floats::Of(1, 5000, [](int64_t, int64_t c) {
    return 40.3 - 0.0171 * static_cast<double>(c);
  });
  ExpectNear(
      Result(Softmax, x, &context_),
      [&](int64_t r) { return ExactSoftmax(RowOf(x, r), false); }, 5e-6, 1e-37);
}

TEST_P(RowwiseTest, MinusInfinityMasks) {
  const Floats some = Floats::Row({-INFINITY, 7, -INFINITY, 7});
  EXPECT_THAT(Result(Softmax, some, &context_).values(),
              ElementsAre(0, 0.5, 0, 0.5));
  const auto half = static_cast<float>(std::log(0.5));
  EXPECT_THAT(Result(LogSoftmax, some, &context_).values(),
              ElementsAre(-INFINITY, half, -INFINITY, half));
  const Floats all = Floats::Filled(2, 137, -INFINITY);
  EXPECT_THAT(Result(Softmax, all, &context_).values(), Each(0));
  EXPECT_THAT(Result(LogSoftmax, all, &context_).values(), Each(-INFINITY));
}

TEST_P(RowwiseTest, ANanOrAnInfinityTakesItsRowAndNoOther) {
  const Floats clean = Random(1).Gaussians(3, 150);
  for (const Call& call :
       {Norm(false), Norm(true), Call(Softmax), Call(LogSoftmax)}) {
    const Floats expected = Result(call, clean, &context_);
    std::fill_n(expected.view().row(1), 150, NAN);
    for (const float value : {NAN, INFINITY}) {
      for (const int64_t col : {0, 70, 149}) {
        const Floats x = Floats::Copy(clean);
        x(1, col) = value;
        EXPECT_TRUE(SameBits(Result(call, x, &context_), expected)) << col;
      }
    }
  }
}

// internal/math/accuracy_test.cc checks each function closely.
TEST_P(RowwiseTest, ActivationsAndTheirGatedForms) {
  const std::pair<Activation, double (*)(double)> functions[] = {
      {Activation::kNone, [](double x) { return x; }},
      {Activation::kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
      {Activation::kGelu,
       [](double x) { return x * (1 + std::erf(x * M_SQRT1_2)) / 2; }},
      {Activation::kGeluTanh, [](double x) {
         return x / 2 *
                (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
       }}};
  const auto check = [&](const Floats& x, Random& random) {
    const Floats up = random.Gaussians(x.rows(), x.cols(), {5});
    for (const auto& function : functions) {
      const Floats y = Result(Activating(function.first), x, &context_);
      const auto exact = [&](int64_t r) {
        Doubles row = RowOf(x, r);
        std::transform(row.begin(), row.end(), row.begin(), function.second);
        return row;
      };
      ExpectNear(y, exact, 3e-7);
      Floats gated = Floats::Copy(up);
      ASSERT_OK(ActivateGated(function.first, x, gated, gated, &context_));
      EXPECT_TRUE(SameBits(
          gated, Floats::Of(x.rows(), x.cols(), [&](int64_t r, int64_t c) {
            return y(r, c) * up(r, c);
          })));
    }
  };
  ForRandomMatrices(check);
  Random random(1);
  check(random.Gaussians(2, 40'001), random);
  check(random.Gaussians(4001, 9), random);
}

TEST_P(RowwiseTest, L2NormMatchesTheOracleAtAnySize) {
  ForRandomMatrices([&](const Floats& drawn, Random& random) {
    const float size = random.OneOf({1e-30f, 1e-4f, 1.0f, 1e30f});
    const float epsilon = random.OneOf({0.0f, 1e-28f, 1e-2f});
    const Floats x =
        Floats::Of(drawn.rows(), drawn.cols(),
                   [&](int64_t r, int64_t c) { return drawn(r, c) * size; });
    const Call call = [&](auto in, auto y, Context* context) {
      return L2Norm(in, y, {{}, {}, epsilon}, context);
    };
    const auto exact = [&](int64_t r) {
      Doubles row = RowOf(x, r);
      const double length = std::sqrt(
          std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
      for (double& value : row) value /= std::max<double>(length, epsilon);
      return row;
    };
    ExpectNear(Result(call, x, &context_), exact, 1e-6, 1e-36);
  });
}

TEST_P(RowwiseTest, TopKIsTheStartOfAStableSort) {
  ForRandomMatrices([&](const Floats& x, Random& random) {
    const bool ascending = random.Int(0, 1) == 1;
    const float last = ascending ? INFINITY : -INFINITY;
    for (int64_t i = 0; i < x.rows() * x.cols() / 2; ++i) {
      x(random.Int(0, x.rows() - 1), random.Int(0, x.cols() - 1)) =
          random.OneOf({0.0f, -0.0f, 1.0f, NAN, INFINITY, -INFINITY});
    }
    Matrix<int32_t> top(x.rows(),
                        random.OneOf({x.cols(), random.Int(0, x.cols())}));
    ASSERT_OK(TopK(x,
                   ascending ? SortOrder::kAscending : SortOrder::kDescending,
                   top, &context_));
    for (int64_t r = 0; r < x.rows(); ++r) {
      const auto key = [&](int c) {
        return std::isnan(x(r, c)) ? last : x(r, c);
      };
      std::vector<int32_t> all(x.cols());
      std::iota(all.begin(), all.end(), 0);
      std::stable_sort(all.begin(), all.end(), [&](int a, int b) {
        return ascending ? key(a) < key(b) : key(a) > key(b);
      });
      EXPECT_TRUE(
          std::equal(top.span(r).begin(), top.span(r).end(), all.begin()));
    }
  });
}

// By its paper, in terms of how many turns a pair makes.
double YarnsFactor(const RopeOptions& options, int64_t pair, int64_t pairs) {
  const Yarn yarn = options.yarn.value_or(Yarn{1, 1, 1, false, 0});
  if (yarn.extrapolation == 0) return 1 / options.stretch;
  const auto index = [&](double turns) {
    return pairs * std::log(yarn.original_context / (2 * M_PI * turns)) /
           std::log(options.base);
  };
  double low = index(yarn.beta_fast);
  double high = index(yarn.beta_slow);
  if (yarn.truncate) {
    std::tie(low, high) = std::pair(std::floor(low), std::ceil(high));
  }
  const double spared =
      yarn.extrapolation * std::clamp((high - pair) / (high - low), 0.0, 1.0);
  return spared + (1 - spared) / options.stretch;
}

// Pair i follows position axes[i], and has the frequency of pair ranks[i].
// Without those lists it follows the first, at its own.
Doubles ExactRope(const Doubles& x, const std::vector<int32_t>& positions,
                  const RopeOptions& options, const std::vector<int>& axes = {},
                  const std::vector<int>& ranks = {}) {
  const int64_t size = options.head_size.value_or(x.size());
  const int64_t pairs =
      options.rotated.value_or(size - options.first_rotated) / 2;
  const bool halves = options.pairing == RopePairing::kHalves;
  const double magnitude =
      options.magnitude *
      (options.yarn ? 1 + std::log(options.stretch) / 10 : 1);
  Doubles y = x;
  for (size_t head = options.first_rotated; head < x.size(); head += size) {
    for (int64_t i = 0; i < pairs; ++i) {
      const double angle =
          positions[axes.empty() ? 0 : axes[i]] *
          (options.backward ? -1.0 : 1.0) *
          std::pow(options.base,
                   -1.0 * (ranks.empty() ? i : ranks[i]) / pairs) *
          YarnsFactor(options, i, pairs) /
          (options.frequency_factors.empty() ? 1
                                             : options.frequency_factors[i]);
      const size_t a = head + (halves ? i : 2 * i);
      const size_t b = a + (halves ? pairs : 1);
      y[a] = magnitude * (x[a] * std::cos(angle) - x[b] * std::sin(angle));
      y[b] = magnitude * (x[b] * std::cos(angle) + x[a] * std::sin(angle));
    }
  }
  return y;
}

TEST_P(RowwiseTest, RopeIsStretchedAndMayStartWithinAHead) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    RopeOptions options = {
        80, random.OneOf<std::optional<int64_t>>({64, std::nullopt}),
        random.OneOf({RopePairing::kNeighbours, RopePairing::kHalves})};
    options.first_rotated = random.OneOf({0, 6, 16});
    options.stretch = random.OneOf({0.5, 4.0, 40.0});
    options.magnitude = random.OneOf({1.0, 0.7});
    options.backward = seed % 3 == 0;
    if (seed % 4 != 0) {
      options.yarn = {4096, 32, 1, seed % 2 == 0, random.OneOf({1.0, 0.3})};
    }
    const std::vector<int32_t> positions = {0, 9, 100'000};
    const Floats x = random.Gaussians(3, 160, random.AnyPlacement());
    ExpectNear(
        Result(Turning(positions, options), x, &context_),
        [&](int64_t r) {
          return ExactRope(RowOf(x, r), {positions[r]}, options);
        },
        1e-6);
  }
}

TEST_P(RowwiseTest, EachSectionOfRopeFollowsItsPosition) {
  const Floats x = Random(1).Gaussians(2, 40);
  const auto expect = [&](RopeSections sections, const std::vector<int>& axes,
                          const std::vector<int>& ranks) {
    for (const auto pairing :
         {RopePairing::kNeighbours, RopePairing::kHalves}) {
      RopeOptions options = {20, 20, pairing, 10};
      options.sections = sections;
      ExpectNear(
          Result(Turning({1, 2, 11, 12, 21, 22, 31, 32}, options), x,
                 &context_),
          [&](int32_t r) {
            return ExactRope(RowOf(x, r), {1 + r, 11 + r, 21 + r, 31 + r},
                             options, axes, ranks);
          },
          6e-7);
    }
  };
  expect({{2, 3, 0, 2}}, {0, 0, 1, 1, 1, 3, 3, 0, 0, 1}, {});
  expect({{4, 2, 1, 2}, RopeSections::kInterleaved},
         {0, 1, 2, 0, 1, 3, 0, 3, 3, 0}, {});
  expect({{3, 4, 1, 2}, RopeSections::kRestarting},
         {0, 0, 0, 1, 1, 1, 1, 2, 3, 3}, {0, 1, 2, 0, 1, 2, 3, 0, 0, 1});
}

TEST_P(RowwiseTest, RopeMatchesTheOracle) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t size = 1 + random.Size(seed % 10 == 0 ? 1023 : 130);
    const int64_t pairs = random.OneOf({size / 2, random.Int(0, size / 2)});
    const Floats factors =
        Floats::Of(1, random.Int(0, 1) * pairs, [&](int64_t, int64_t) {
          return random.OneOf({1.0f, 0.4f, 8.0f, 31.7f, INFINITY});
        });
    const RopeOptions options = {
        size, 2 * pairs,
        random.OneOf({RopePairing::kNeighbours, RopePairing::kHalves}),
        random.OneOf({1.0, 1e4, 5e5}), factors.span()};
    const std::vector<int32_t> positions = {0, 1, -77, 4095, 1 << 20};
    const Floats x =
        random.Gaussians(5, size * random.Int(1, 3), random.AnyPlacement());
    ExpectNear(
        Result(Turning(positions, options), x, &context_),
        [&](int64_t r) {
          return ExactRope(RowOf(x, r), {positions[r]}, options);
        },
        6e-7);
  }
}

TEST_P(RowwiseTest, RopesAnglesAreAccurateAtAnyPosition) {
  Random random(1);
  std::vector<int32_t> positions(500);
  for (int32_t& position : positions) position = random.Int(0, 1 << 20);
  // Each pair is (1, 0), and turns into its cosine and sine.
  const Floats x =
      Floats::Of(500, 256, [](int64_t, int64_t c) { return 1 - c % 2; });
  ExpectNear(
      Result(Turning(positions, {}), x, &context_),
      [&](int64_t r) { return ExactRope(RowOf(x, r), {positions[r]}, {}); },
      1.2e-7);
}

TEST_P(RowwiseTest, NoCallAllocates) {
  Floats x = Random(1).Gaussians(2, 64);
  for (const Call& call :
       {Norm(false), Norm(true), Call(Softmax), Activating(Activation::kGelu),
        Turning({3, 4}, {})}) {
    EXPECT_EQ(test::CountAllocations([&] { EXPECT_OK(call(x, x, nullptr)); }),
              0);
  }
}

TEST_P(RowwiseTest, RunsInPlaceOnAHostsThreads) {
  const Floats x = Random(1).Gaussians(300, 512);
  for (const Call& call :
       {Norm(false), Norm(true), Call(Softmax), Activating(Activation::kGelu),
        Turning(std::vector<int32_t>(300, 5), {})}) {
    const Floats expected = Result(call, x, &context_);
    for (const int threads : {1, 3, 50}) {
      Floats y = Floats::Copy(x);
      test::RunAsHost(
          GetParam(), threads, test::FakeExecutor::Order::kThreads,
          [](const Context*) { return absl::StatusOr<size_t>(0); },
          [&](Context* context) { return call(y, y, context); });
      EXPECT_TRUE(SameBits(y, expected)) << threads;
    }
  }
}

TEST(RowwiseArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const Floats x = Floats::Filled(2, 8, 1);
  const Floats three = Floats::Filled(1, 3, 1);
  Floats y = Floats::Filled(2, 8, 7);
  const MatrixView<float> shifted = y.view().Cols(1, 7);
  for (const Call& call :
       {Norm(false), Norm(true), Call(Softmax), Activating(Activation::kSilu),
        Turning({0, 1}, {})}) {
    EXPECT_THAT(call(x, shifted, nullptr), FailsWith("must be 2x8"));
    EXPECT_THAT(call(y.view().Cols(0, 7), shifted, nullptr),
                FailsWith("y shares memory with x"));
  }
  EXPECT_THAT(RmsNorm(x, y, {three.span()}), FailsWith("gains has 3"));
  EXPECT_THAT(RmsNorm(x, y, {{}, three.span()}), FailsWith("bias has 3"));
  EXPECT_THAT(RmsNorm(x, y, {y.span()}), FailsWith("memory with gains"));
  EXPECT_THAT(RmsNorm(x, y, {{}, {}, -1}), FailsWith("epsilon"));
  EXPECT_THAT(RmsNorm(x, y, {{}, {}, 1, three.view()}),
              FailsWith("residual is 1x3"));
  EXPECT_THAT(RmsNorm(x, y, {{}, {}, 1, {}, x.view()}),
              FailsWith("no residual"));
  EXPECT_THAT(RmsNorm(x, y, {{}, {}, 1, x.view(), y.view()}),
              FailsWith("sum shares memory with y"));
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_THAT(Activate(static_cast<Activation>(9), x, y),
              FailsWith("no activation 9"));
  EXPECT_THAT(ActivateGated(Activation::kSilu, x, three, y),
              FailsWith("up is 1x3"));
  EXPECT_THAT(Rope(x, {0}, y), FailsWith("1 values for 2 rows"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {3}), FailsWith("whole heads of 3"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {0}), FailsWith("whole heads of 0"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {4, 3}), FailsWith("even number"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {4, 6}), FailsWith("up to 4"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {4, 4, {}, NAN}), FailsWith("base"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {4, 4, {}, 10, three.span()}),
              FailsWith("3 values for 2 pairs"));
  EXPECT_THAT(Rope(x, {0, 1}, y, {4, 4, {}, 10, {1, 0}}),
              FailsWith("frequency_factors has 0"));
  const auto turn = [&](const auto& change,
                        const std::vector<int32_t>& positions = {0, 1}) {
    RopeOptions options;
    change(options);
    return Rope(x, positions, y, options);
  };
  EXPECT_THAT(turn([](auto& o) { o.first_rotated = 9; }),
              FailsWith("first_rotated is 9"));
  EXPECT_THAT(turn([](auto& o) { o.stretch = 0; }), FailsWith("stretch is 0"));
  EXPECT_THAT(turn([](auto& o) { o.yarn.emplace(); }),
              FailsWith("original_context is 0"));
  const auto divide = [](auto& o) { o.sections.emplace(); };
  EXPECT_THAT(turn(divide), FailsWith("four each"));
  EXPECT_THAT(turn(divide, std::vector<int32_t>(8)), FailsWith("are empty"));
  Matrix<int32_t> columns(2, 9);
  EXPECT_THAT(TopK(x, SortOrder::kDescending, columns), FailsWith("9 of 8"));
  EXPECT_THAT(y.values(), Each(7));
}

}  // namespace
}  // namespace narrowmm
