#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/testing/dense_formats.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;

class SelectTest : public ::testing::TestWithParam<DenseFormat> {};

INSTANTIATE_TEST_SUITE_P(, SelectTest, ::testing::ValuesIn(AllDenseFormats()),
                         ::testing::PrintToStringParamName());

TEST_P(SelectTest, ChannelsKeepTheirBitsInAnyOrder) {
  Random random(1);
  // Channels are copied in fours, so each remainder is here.
  for (const int64_t count : {0, 1, 5, 31, 70, 200}) {
    const int64_t step = GetParam().cols_step;
    const int64_t k = step * random.Size(600 / step);
    const int64_t n = random.Int(1, 100);
    const DenseWeights made = GetParam().make(n, k, random);
    const ReadOnlyBytes stored(made.bytes());
    const DenseWeights all = Must(DenseWeights::View(stored.bytes()));
    std::vector<int64_t> channels(count);
    for (int64_t& channel : channels) channel = random.Int(0, n - 1);
    const DenseWeights selected = Must(all.Select(channels));
    const DenseWeights viewed = Must(DenseWeights::View(selected.bytes()));

    const Floats x = random.Gaussians(random.OneOf({1, 15}), k);
    Floats full(x.rows(), n);
    ASSERT_OK(MatMul(x, all, full));
    const Floats expected =
        Floats::Of(x.rows(), count,
                   [&](int64_t r, int64_t c) { return full(r, channels[c]); });
    for (const DenseWeights* some : {&selected, &viewed}) {
      Floats y(x.rows(), count);
      ASSERT_OK(MatMul(x, *some, y));
      EXPECT_TRUE(SameBits(y, expected)) << count << " of " << n << "x" << k;
    }
  }
}

TEST_P(SelectTest, AChannelOutOfRangeIsNamed) {
  Random random(1);
  const DenseWeights weights = GetParam().make(5, GetParam().cols_step, random);
  EXPECT_THAT(weights.Select({0, 5}),
              FailsWith("channels[1] is 5, but the weights have 5"));
  EXPECT_THAT(weights.Select({-1}), FailsWith("channels[0] is -1"));
}

TEST(SelectIntTest, KeepsWhatRemovesAZeroPointAndGuardsAgainstOverflow) {
  const auto codes = Matrix<int16_t>::Of(
      40, 64, [](int64_t n, int64_t) { return n == 35 ? 32767 : n; });
  const auto weights =
      Must(Must(Int16Weights::FromCodes(codes, {1.0f})).Select({2, 35, 3}));
  Matrix<int64_t> sums(1, 3);
  ASSERT_OK(MatMul(Matrix<int16_t>::Filled(1, 64, 2007), weights, sums,
                   RawSumOptions{std::nullopt, 7}));
  EXPECT_THAT(sums.values(), ::testing::ElementsAre(
                                 256'000, int64_t{128'000} * 32767, 384'000));
}

TEST(SelectNothingTest, DefaultWeightsHaveNoChannel) {
  EXPECT_EQ(Must(Int4Weights().Select({})).rows(), 0);
  EXPECT_THAT(Fp16Weights().Select({0}), FailsWith("the weights have 0"));
}

}  // namespace
}  // namespace narrowmm::test
