#include "narrowmm/recurrent/recurrent.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Random;
using test::SameBits;
using ::testing::Each;
using Floats = Matrix<float>;
using Doubles = Matrix<double>;

// One of the three functions, with all of its inputs.
struct Layer {
  int64_t tokens;
  Floats state;
  // Runs y.rows() tokens, from `first` on.
  std::function<absl::Status(int64_t first, MatrixView<const float> state,
                             MatrixView<float> next_state, MatrixView<float> y,
                             Context* context)>
      run;
  // The oracle: takes a row of the state through a token, and returns its y.
  std::function<double(int64_t token, int64_t row, absl::Span<double> state)>
      step;
};

Floats Between(Random& random, int64_t rows, int64_t cols, double min,
               double max) {
  return Floats::Of(
      rows, cols,
      [&](int64_t, int64_t) { return min + (max - min) * random.Uniform(); },
      random.AnyPlacement());
}

Layer Convolution(Random& random, int64_t tokens, int64_t scale) {
  const int64_t channels = scale * (1 + random.Size(600));
  const int64_t taps = random.OneOf<int64_t>({1, 2, 3, 4, 4, 9, kMaxTaps});
  const Floats x = Between(random, tokens, channels, -2, 2);
  const Floats weights = Between(random, channels, taps, -1, 1);
  const Floats bias = random.Gaussians(1, random.Int(0, 1) * channels);
  return {tokens, Between(random, channels, taps - 1, -2, 2),
          [=](int64_t first, auto state, auto next, auto y, Context* context) {
            return CausalConvolution(x.view().Rows(first, y.rows()), weights,
                                     bias.span(), state, next, y, context);
          },
          [=](int64_t t, int64_t c, absl::Span<double> past) {
            std::vector<double> window(past.begin(), past.end());
            window.push_back(x(t, c));
            double sum = bias.cols() > 0 ? bias(0, c) : 0;
            for (int64_t i = 0; i < taps; ++i) sum += window[i] * weights(c, i);
            std::copy(window.begin() + 1, window.end(), past.begin());
            return sum;
          }};
}

Layer DeltaRule(Random& random, int64_t tokens, int64_t scale) {
  const int64_t size = 1 + random.Size(kMaxStateSize - 1);
  const int64_t value_size = 1 + random.Size(140);
  const int64_t key_heads = scale * random.Int(1, 2);
  const int64_t sharing = random.Int(1, 2);
  const int64_t heads = key_heads * sharing;
  const int64_t decays = random.OneOf<int64_t>({1, size});
  const double unit = 1 / std::sqrt(size);
  const Floats q = Between(random, tokens, key_heads * size, -1, 1);
  const Floats k = Between(random, tokens, key_heads * size, -unit, unit);
  const Floats v = Between(random, tokens, heads * value_size, -2, 2);
  const Floats g = Between(random, tokens, heads * decays, -0.5, 0);
  const Floats beta = Between(random, tokens, heads, 0, 1);
  return {tokens, Between(random, v.cols(), size, -1, 1),
          [=](int64_t first, auto state, auto next, auto y, Context* context) {
            const auto part = [&](const Floats& all) {
              return all.view().Rows(first, y.rows());
            };
            return GatedDeltaRule(
                {part(q), part(k), part(v), part(g), part(beta)}, state, next,
                y, context);
          },
          [=](int64_t t, int64_t row, absl::Span<double> s) {
            const int64_t head = row / value_size;
            const int64_t key = head / sharing * size;
            double error = v(t, row);
            for (int64_t i = 0; i < size; ++i) {
              s[i] *= std::exp(double{g(t, head * decays + i % decays)});
              error -= s[i] * k(t, key + i);
            }
            double y = 0;
            for (int64_t i = 0; i < size; ++i) {
              s[i] += beta(t, head) * error * k(t, key + i);
              y += s[i] * q(t, key + i);
            }
            return y * unit;
          }};
}

Layer Scan(Random& random, int64_t tokens, int64_t scale) {
  const int64_t size = 1 + random.Size(kMaxStateSize - 1);
  const int64_t head_size = random.OneOf({1, 1, 5, 64, 80});
  const int64_t groups = scale * random.Int(1, 2);
  const int64_t sharing = random.Int(1, 160 / head_size);
  const int64_t heads = groups * sharing;
  const Floats x = Between(random, tokens, heads * head_size, -2, 2);
  const Floats steps = Between(random, tokens, heads, -5, 3);
  const Floats a =
      Between(random, heads, random.OneOf<int64_t>({1, size}), -2, 0);
  const Floats b = Between(random, tokens, groups * size, -1, 1);
  const Floats c = Between(random, tokens, groups * size, -1, 1);
  return {tokens, Between(random, x.cols(), size, -1, 1),
          [=](int64_t first, auto state, auto next, auto y, Context* context) {
            const auto part = [&](const Floats& all) {
              return all.view().Rows(first, y.rows());
            };
            return SelectiveScan({part(x), part(steps), a, part(b), part(c)},
                                 state, next, y, context);
          },
          [=](int64_t t, int64_t row, absl::Span<double> h) {
            const int64_t head = row / head_size;
            const int64_t group = head / sharing * size;
            const double dt = std::log1p(std::exp(double{steps(t, head)}));
            double y = 0;
            for (int64_t i = 0; i < size; ++i) {
              h[i] = h[i] * std::exp(dt * a(head, i % a.cols())) +
                     dt * x(t, row) * b(t, group + i);
              y += h[i] * c(t, group + i);
            }
            return y;
          }};
}

constexpr decltype(&Scan) kLayers[] = {Convolution, DeltaRule, Scan};

struct Result {
  Floats y;
  Floats state;
};

Result InOneCall(const Layer& layer, Context* context) {
  Result result = {Floats(layer.tokens, layer.state.rows(), {3}),
                   Floats(layer.state.rows(), layer.state.cols(), {1})};
  EXPECT_OK(layer.run(0, layer.state, result.state, result.y, context));
  EXPECT_TRUE(result.y.GapsAreUntouched() && result.state.GapsAreUntouched());
  return result;
}

template <typename Check>
void ForRandomLayers(const Check& check) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t tokens = random.Int(0, 9);
    check(kLayers[seed % 3](random, tokens, 1), random);
  }
}

NARROWMM_ISA_SUITE(RecurrentTest);

TEST_P(RecurrentTest, MatchesTheOracle) {
  ForRandomLayers([&](const Layer& layer, Random&) {
    const Result result = InOneCall(layer, &context_);
    const Doubles state =
        Doubles::Of(layer.state.rows(), layer.state.cols(), layer.state);
    const Doubles y =
        Doubles::Of(layer.tokens, state.rows(), [&](int64_t t, int64_t row) {
          return layer.step(t, row, state.span(row));
        });
    if (layer.tokens > 0) {
      EXPECT_LT(test::WorstError(result.y, y), 1e-5);
    }
    if (state.cols() > 0) {
      EXPECT_LT(test::WorstError(result.state, state), 1e-5);
    }
  });
}

TEST_P(RecurrentTest, ATokenHasTheBaselinesBitsInAnyChunk) {
  ForRandomLayers([&](const Layer& layer, Random& random) {
    const Result whole = InOneCall(layer, &baseline_);
    Floats state = Floats::Copy(layer.state, random.AnyPlacement());
    const Floats y(layer.tokens, state.rows());
    for (int64_t first = 0; first < layer.tokens;) {
      const int64_t count =
          random.Int(0, std::min<int64_t>(4, layer.tokens - first));
      ASSERT_OK(layer.run(first, state, state, y.view().Rows(first, count),
                          &context_));
      first += count;
    }
    EXPECT_TRUE(SameBits(y, whole.y));
    EXPECT_TRUE(SameBits(state, whole.state));
  });
}

TEST_P(RecurrentTest, RunsOnAHostsThreadsAndDoesNotAllocate) {
  for (const auto make : kLayers) {
    Random random(5);
    const Layer layer = make(random, 40, 12);
    const Result alone = InOneCall(layer, &context_);
    Floats y(layer.tokens, layer.state.rows());
    Floats state = Floats::Copy(layer.state);
    test::RunAsHost(
        GetParam(), 3, test::FakeExecutor::Order::kThreads,
        [](const Context*) { return absl::StatusOr<size_t>(0); },
        [&](Context* context) {
          return layer.run(0, state, state, y, context);
        });
    EXPECT_TRUE(SameBits(y, alone.y));
    EXPECT_TRUE(SameBits(state, alone.state));
    EXPECT_EQ(test::CountAllocations(
                  [&] { EXPECT_OK(layer.run(0, state, state, y, &context_)); }),
              0);
  }
}

TEST_P(RecurrentTest, AConvolutionMayBeInPlace) {
  Floats x = Floats::Of(3, 1, [](int64_t t, int64_t) { return t + 2; });
  Floats state = Floats::Row({1});
  ASSERT_OK(CausalConvolution(x, Floats::Row({10, 1}), {}, state, state, x,
                              &context_));
  EXPECT_THAT(x.values(), ::testing::ElementsAre(12, 23, 34));
  EXPECT_EQ(state(0, 0), 4);
}

TEST(RecurrentArgumentsTest, BadOnesAreNamedAndLeaveTheOutputs) {
  const auto ones = [](int64_t rows, int64_t cols) {
    return Floats::Filled(rows, cols, 1);
  };
  const Floats x = ones(2, 6);
  Floats state = Floats::Filled(6, 4, 7);
  Floats y = Floats::Filled(2, 6, 7);
  const auto convolve = [&](const Floats& weights,
                            absl::Span<const float> bias) {
    return CausalConvolution(x, weights, bias, state, state, y);
  };
  EXPECT_THAT(convolve(ones(6, 17), {}), FailsWith("17 taps"));
  EXPECT_THAT(convolve(ones(6, 4), {}), FailsWith("must be 6x3"));
  EXPECT_THAT(convolve(ones(5, 5), {}), FailsWith("weights is 5x5"));
  EXPECT_THAT(convolve(ones(6, 5), {1, 2}), FailsWith("bias has 2"));
  EXPECT_THAT(convolve(ones(6, 5), y.span()),
              FailsWith("y shares memory with bias"));

  const auto delta = [&](int64_t keys, int64_t decays, int64_t rates) {
    return GatedDeltaRule(
        {ones(2, keys), ones(2, keys), x, ones(2, decays), ones(2, rates)},
        state, state, y);
  };
  EXPECT_THAT(delta(5, 2, 2), FailsWith("5 columns of the keys"));
  EXPECT_THAT(delta(8, 3, 3), FailsWith("2 heads of the keys"));
  EXPECT_THAT(delta(0, 2, 2), FailsWith("0 heads of the keys"));
  EXPECT_THAT(delta(4, 4, 4), FailsWith("6 columns of the values"));
  EXPECT_THAT(delta(4, 0, 0), FailsWith("the 0 rates"));
  EXPECT_THAT(delta(4, 3, 2), FailsWith("log_decays is 2x3"));

  const auto scan = [&](int64_t heads, int64_t a, int64_t b, Floats& s) {
    return SelectiveScan(
        {x, ones(2, heads), ones(heads, a), ones(2, b), ones(2, b)}, s, s, y);
  };
  Floats wide = ones(6, kMaxStateSize + 1);
  Floats few = ones(5, 4);
  EXPECT_THAT(scan(2, 1, 4, wide), FailsWith("257 columns"));
  EXPECT_THAT(scan(2, 1, 4, few), FailsWith("state is 5x4"));
  EXPECT_THAT(scan(2, 3, 4, state), FailsWith("a is 2x3"));
  EXPECT_THAT(scan(3, 1, 8, state), FailsWith("2 groups of b"));
  EXPECT_THAT(scan(4, 1, 4, state), FailsWith("6 columns of x"));
  EXPECT_THAT(state.values(), Each(7));
  EXPECT_THAT(y.values(), Each(7));
}

}  // namespace
}  // namespace narrowmm
