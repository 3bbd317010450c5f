#include "narrowmm/gemm_int/block_int8.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "narrowmm/testing/dense_suite.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using Floats = Matrix<float>;

test::DenseCase Case(const char* name, BlockInt8Format format,
                     bool f32_activations) {
  const auto pack = [=](MatrixView<const float> weights) {
    return BlockInt8Weights::Quantize(weights, format);
  };
  return {name, f32_activations ? 1e-5 : 0.05, pack,
          BlockOptions{{}, {}, {}, f32_activations}};
}

NARROWMM_DENSE_SUITE(Case("block32", {32}, false),
                     Case("block16_offsets", {16, true}, false),
                     Case("f32_activations", {32, true}, true));

NARROWMM_ISA_SUITE(BlockInt8Test);

// With small integers for parameters, every step is exact.
TEST_P(BlockInt8Test, FullRangeCodesAreExact) {
  for (int seed = 0; seed < 80; ++seed) {
    test::Random random(seed);
    const BlockInt8Format format = {seed % 2 == 0 ? 16 : 32, seed % 3 == 0};
    const int64_t x_block = random.OneOf({16, 32, 64});
    const auto q = random.Integers<int8_t>(random.Size(100), random.Size(200));
    const auto a = random.Integers<int8_t>(random.Size(50), q.cols(),
                                           random.AnyPlacement());
    const auto parameters = [&](const Matrix<int8_t>& codes, int64_t block,
                                int64_t limit) {
      return random.Integers<float>(
          codes.rows(), (codes.cols() + block - 1) / block, {}, -limit, limit);
    };
    const auto values = [](const Matrix<int8_t>& codes, int64_t block,
                           const Floats& s, const Floats& m) {
      return Floats::Of(codes.rows(), codes.cols(), [&](int64_t r, int64_t k) {
        return s(r, k / block) * codes(r, k) +
               (m.cols() == 0 ? 0 : m(r, k / block));
      });
    };
    const Floats s = parameters(q, format.block, 2);
    const Floats m =
        format.has_offsets ? parameters(q, format.block, 9) : Floats(0, 0);
    const Floats sa = parameters(a, x_block, 1);
    const Floats oa = seed % 5 < 2 ? parameters(a, x_block, 3) : Floats(0, 0);
    const auto weights = Must(BlockInt8Weights::FromCodes(q, format, s, m));
    Floats unpacked(q.rows(), q.cols());
    ASSERT_OK(weights.Unpack(unpacked));
    ASSERT_EQ(unpacked.values(), values(q, format.block, s, m).values());
    Floats y(a.rows(), q.rows());
    ASSERT_OK(MatMul(Must(QuantizedActivations::View(a, x_block, sa, oa)),
                     weights, y, {}, &context_));
    ASSERT_EQ(test::WorstError(y, test::Product<double>(
                                      values(a, x_block, sa, oa), unpacked)),
              0)
        << seed;
  }
}

TEST(BlockInt8WeightsTest, OtherBlocksAreRefused) {
  EXPECT_THAT(BlockInt8Weights::FromCodes(Matrix<int8_t>(1, 64), {64},
                                          Floats::Row({1})),
              FailsWith("a block of 64: it must be 16 or 32"));
}

TEST_P(BlockInt8Test, EachWeightIsWithinHalfAStepWhateverItsRowsMagnitude) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    test::Random random(seed);
    const BlockInt8Format format = {seed % 2 == 0 ? 16 : 32, seed % 3 == 0};
    const float all = random.OneOf({1.0f, 1e-20f, 1e20f});
    const Floats source = Floats::Of(
        random.Size(70), random.Size(5) * 32,
        [&](int64_t n, int64_t) {
          return std::ldexp(all * random.Gaussian(),
                            n % 2 == 0 ? 0 : -seed / 2);
        },
        random.AnyPlacement());
    const auto weights =
        Must(BlockInt8Weights::Quantize(source, format, &context_));
    ASSERT_TRUE(
        weights.bytes() ==
        Must(BlockInt8Weights::Quantize(source, format, &baseline_)).bytes());
    Floats values(source.rows(), source.cols());
    ASSERT_OK(weights.Unpack(values));
    for (int64_t n = 0; n < source.rows(); ++n) {
      float largest = 0;
      for (const float weight : source.span(n)) {
        largest = std::max(largest, std::fabs(weight));
      }
      for (int64_t k = 0; k < source.cols(); ++k) {
        ASSERT_NEAR(values(n, k), source(n, k), 0.535 * largest / 127) << n;
      }
    }
  }
}

TEST(BlockInt8WeightsTest, EitherOrderTakesEightAndAHalfBits) {
  const Floats source = test::Random(1).Gaussians(64, 4094);
  const Floats turned =
      Floats::Of(4094, 64, [&](int64_t k, int64_t n) { return source(n, k); });
  const auto weights = Must(BlockInt8Weights::Quantize(source));
  EXPECT_NEAR(static_cast<double>(weights.bytes().size()) * 8 / (64 * 4096),
              8.5, 0.02);
  EXPECT_TRUE(
      Must(BlockInt8Weights::QuantizeWith(turned, {{}, WeightOrder::kKByN}))
          .bytes() == weights.bytes());
}

TEST(BlockInt8WeightsTest, FromRowsTakesSignedCodes) {
  const auto weights = test::Must(BlockInt8Weights::FromRows(
      2, 3, {16, true},
      [](int64_t row, absl::Span<int8_t> codes, absl::Span<float> scales,
         absl::Span<float> offsets) {
        codes[0] = -128;
        codes[1] = 0;
        codes[2] = 127;
        scales[0] = 0.5f;
        offsets[0] = static_cast<float>(row);
      }));
  test::Matrix<float> values(2, 3);
  ASSERT_OK(weights.Unpack(values));
  EXPECT_THAT(values.values(),
              ::testing::ElementsAre(-64, 0, 63.5f, -63, 1, 64.5f));
}

}  // namespace
}  // namespace narrowmm
