#include "narrowmm/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/base/casts.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;

NARROWMM_ISA_SUITE(QuantizeTest);

template <typename Int>
Matrix<Int> OracleCodes(const Matrix<float>& x, Quantization quantization) {
  const double max = std::numeric_limits<Int>::max();
  const double min = max == 127 ? -127 : std::numeric_limits<Int>::min();
  return Matrix<Int>::Of(x.rows(), x.cols(), [&](int64_t r, int64_t c) {
    const float scaled = x(r, c) * quantization.multiplier();
    const double rounded = std::isnan(scaled) ? 0 : std::nearbyint(scaled);
    return std::clamp(rounded + quantization.zero_point(), min, max);
  });
}

template <typename Int>
void CheckRandomShapes(Context* context) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Matrix<float> x = random.Gaussians(random.Size(5), random.Size(1500),
                                             random.AnyPlacement());
    if (seed % 3 == 0 && !x.view().empty()) {
      x(0, random.Int(0, x.cols() - 1)) =
          random.OneOf({NAN, INFINITY, -INFINITY, 3e9f, -3e9f, -1e5f});
    }
    const auto quantization = Quantization::FromMultiplier(
        random.OneOf({0.5f, 25.0f, 70.0f, 1e4f}), random.OneOf({0, 0, 3, 127}));
    Matrix<Int> codes(x.rows(), x.cols(), random.AnyPlacement());
    ASSERT_OK(Quantize(x, quantization, codes, context));
    ASSERT_TRUE(SameBits(codes, OracleCodes<Int>(x, quantization))) << seed;
    ASSERT_TRUE(codes.GapsAreUntouched());

    Matrix<float> back(x.rows(), x.cols(), random.AnyPlacement());
    ASSERT_OK(Dequantize(codes.view(), quantization, back, context));
    ASSERT_TRUE(SameBits(
        back, Matrix<float>::Of(x.rows(), x.cols(), [&](int64_t r, int64_t c) {
          return double{quantization.scale()} *
                 (codes(r, c) - quantization.zero_point());
        })));
    ASSERT_TRUE(back.GapsAreUntouched());
  }
}

TEST_P(QuantizeTest, RandomShapesMatchTheOracle) {
  CheckRandomShapes<int8_t>(&context_);
  CheckRandomShapes<uint8_t>(&context_);
  CheckRandomShapes<int16_t>(&context_);
}

TEST_P(QuantizeTest, SpecialValuesAtEveryPosition) {
  const float special[] = {INFINITY, -INFINITY, 3e9f, NAN,
                           0.5f,     1.5f,      2.5f, -2.5f};
  for (int64_t first = 0; first + 8 <= 611; ++first) {
    const auto x = Matrix<float>::Filled(1, 611, 0);
    std::copy_n(special, 8, &x(0, first));
    Matrix<int8_t> codes(1, 611);
    ASSERT_OK(Quantize(x, Quantization::FromScale(1), codes, &context_));
    ASSERT_THAT(codes.span().subspan(first, 8),
                ElementsAre(127, -127, 127, 0, 0, 2, 2, -2));
  }
}

TEST_P(QuantizeTest, WritesExactlyAsManyAsItIsGiven) {
  const auto codes = Matrix<int8_t>::Filled(1, 64, 9);
  ASSERT_OK(Quantize(Matrix<float>::Filled(1, 17, 1),
                     Quantization::FromScale(1), codes.view().Cols(0, 17),
                     &context_));
  EXPECT_THAT(codes.span().first(17), Each(1));
  EXPECT_THAT(codes.span().subspan(17), Each(9));
}

TEST_P(QuantizeTest, ZeroKeepsACodeWhenTheZeroPointIsTheLowest) {
  Matrix<int8_t> codes(1, 4);
  ASSERT_OK(Quantize(Matrix<float>::Row({0, NAN, -5, 300}),
                     Quantization::FromScale(1, -128), codes, &context_));
  EXPECT_THAT(codes.values(), ElementsAre(-128, -128, -128, 127));
}

TEST_P(QuantizeTest, AHugeInputOnAnyExecutor) {
  const auto x = Matrix<float>::Of(
      3, 2'800'001, [](int64_t r, int64_t c) { return (r + c) % 251 - 125; });
  x(1, 100'000) = NAN;
  const auto quantization = Quantization::FromScale(1);
  const Matrix<int8_t> expected = OracleCodes<int8_t>(x, quantization);
  for (test::FakeExecutor& executor : test::VariedExecutors()) {
    context_.set_executor(&executor);
    Matrix<int8_t> codes(x.rows(), x.cols(), {executor.Concurrency() % 2});
    ASSERT_OK(Quantize(x, quantization, codes, &context_));
    ASSERT_TRUE(SameBits(codes, expected));
    EXPECT_EQ(executor.calls(), 1);
  }
}

template <typename Half>
void CheckEveryValueWidens(Context* context) {
  const auto halves = Matrix<Half>::Of(1, 65536 + 3, [](int64_t, int64_t c) {
    return Half{static_cast<uint16_t>(c)};
  });
  Matrix<float> wide(1, halves.cols());
  ASSERT_OK(Convert(halves, wide, context));
  EXPECT_TRUE(SameBits(
      wide, Matrix<float>::Of(1, halves.cols(), [&](int64_t, int64_t c) {
        return test::ValueOf(halves(0, c));
      })));
}

TEST_P(QuantizeTest, EveryHalfWidensExactly) {
  CheckEveryValueWidens<Float16>(&context_);
  CheckEveryValueWidens<BFloat16>(&context_);
}

TEST_P(QuantizeTest, NarrowsToTheNearestEvenFloat16) {
  std::vector<float> values = {65519.996f, 65520, -1e30f,
                               INFINITY,   -0.0f, 1e-45f};
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float tie = (ToFloat(Float16{bits}) +
                       ToFloat(Float16{static_cast<uint16_t>(bits + 1)})) /
                      2;
    values.insert(values.end(), {std::nextafter(tie, 0.0f), -tie,
                                 std::nextafter(tie, INFINITY)});
  }
  values.push_back(NAN);
  const auto x = Matrix<float>::Row(values);
  Matrix<Float16> halves(1, x.cols());
  ASSERT_OK(Convert(x, halves, &context_));
  for (int64_t i = 0; i + 1 < x.cols(); ++i) {
    ASSERT_EQ(halves(0, i).bits, test::NearestFloat16(x(0, i)).bits) << x(0, i);
  }
  EXPECT_TRUE(std::isnan(test::ValueOf(halves(0, x.cols() - 1))));
}

TEST_P(QuantizeTest, NarrowsToBFloat16AsOneValueDoes) {
  const auto in =
      test::Matrix<float>::Of(5, 1 << 16, [](int64_t r, int64_t upper) {
        constexpr uint32_t kLower[] = {0, 1, 0x8000, 0x8001, 0xFFFF};
        return absl::bit_cast<float>(static_cast<uint32_t>(upper) << 16 |
                                     kLower[r]);
      });
  test::Matrix<BFloat16> out(5, 1 << 16);
  ASSERT_OK(Convert(in, out, &context_));
  EXPECT_TRUE(test::SameBits(test::Widened(out),
                             test::Widened(test::Narrowed<BFloat16>(in))));
}

TEST(QuantizeArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const auto x = Matrix<float>::Filled(2, 3, 1);
  auto codes = Matrix<uint8_t>::Filled(2, 3, 9);
  for (const float scale : {0.0f, -1.0f, NAN, INFINITY, 1e-44f}) {
    EXPECT_THAT(Quantize(x, Quantization::FromScale(scale), codes),
                FailsWith("the scale of"));
  }
  EXPECT_THAT(Quantize(x, Quantization::FromScale(1, 256), codes),
              FailsWith("zero point of 256"));
  EXPECT_THAT(Quantize(Matrix<float>(3, 2), Quantization::FromScale(1), codes),
              FailsWith("out is 2x3 but must be 3x2"));
  EXPECT_THAT(Convert(x, MatrixView<Float16>(
                             reinterpret_cast<Float16*>(&x(0, 0)), 2, 3)),
              FailsWith("out shares memory with in"));
  EXPECT_THAT(codes.values(), Each(9));
  EXPECT_EQ(test::CountAllocations([&] {
              EXPECT_OK(Quantize(x, Quantization::FromScale(1), codes));
            }),
            0);
}

template <typename Int>
std::vector<Int> OnnxCodes(float value, Quantization rule, Context* context) {
  // Enough for the vectors' body and for their tail.
  Matrix<Int> codes(1, 517);
  EXPECT_OK(
      Quantize(Matrix<float>::Filled(1, 517, value), rule, codes, context));
  return codes.values();
}

TEST_P(QuantizeTest, OnnxsRuleDividesAndReachesTheLowestCode) {
  const auto int8 = [&](float value, float scale) {
    return OnnxCodes<int8_t>(value, Quantization::Onnx(scale), &context_);
  };
  EXPECT_THAT(int8(-200, 1), Each(-128));
  EXPECT_THAT(int8(1.55f, 0.1f), Each(15));
  EXPECT_THAT(int8(1.65f, 0.3f), Each(5));
  EXPECT_THAT(int8(0.09f, 0.02f), Each(5));
  EXPECT_THAT(int8(2.5f, 1), Each(2));
  EXPECT_THAT(int8(NAN, 1), Each(0));
  EXPECT_THAT(int8(0x1p-140f, 0x1p-143f), Each(8));
  EXPECT_THAT(OnnxCodes<uint8_t>(1.55f, Quantization::Onnx(0.1f, 7), &context_),
              Each(22));
  EXPECT_THAT(OnnxCodes<int16_t>(-INFINITY, Quantization::Onnx(1), &context_),
              Each(-32768));
  EXPECT_THAT(
      OnnxCodes<int8_t>(1.55f, Quantization::FromScale(0.1f), &context_),
      Each(16));
  EXPECT_THAT(Quantize(Matrix<float>(1, 1), Quantization::Onnx(0),
                       Matrix<int8_t>(1, 1).view()),
              FailsWith("the scale of 0"));
}

TEST_P(QuantizeTest, DynamicFollowsOnnxsFormulas) {
  test::FakeExecutor executor(3, test::FakeExecutor::Order::kThreads);
  Context context = test::ContextFor(GetParam(), &executor);
  for (int seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const float shift = random.OneOf({0.0f, 1.0f, 9.0f, -9.0f});
    const auto x = Matrix<float>::Of(
        seed == 0 ? 3000 : 1 + random.Size(9),
        seed == 0 ? 300 : 1 + random.Size(99),
        [&](int64_t, int64_t) { return random.Gaussian() + shift; },
        random.AnyPlacement());
    const std::vector<float> all = x.values();
    const float min = std::min(0.0f, *std::min_element(all.begin(), all.end()));
    const float max = std::max(0.0f, *std::max_element(all.begin(), all.end()));
    const float scale = (max - min) / 255;
    const float zero =
        std::nearbyint(std::clamp(0 - min / scale, 0.0f, 255.0f));
    Matrix<uint8_t> codes(x.rows(), x.cols(), random.AnyPlacement());
    const Quantization rule = test::Must(QuantizeDynamic(x, codes, &context));
    ASSERT_EQ(rule.scale(), scale);
    ASSERT_EQ(rule.zero_point(), zero);
    ASSERT_TRUE(SameBits(
        codes,
        Matrix<uint8_t>::Of(x.rows(), x.cols(), [&](int64_t r, int64_t c) {
          return std::clamp(std::nearbyint(x(r, c) / scale) + zero, 0.0f,
                            255.0f);
        })));
  }
  EXPECT_GT(executor.calls(), 0);
}

TEST_P(QuantizeTest, DynamicWithNoRangeOrNoFiniteOne) {
  Matrix<uint8_t> codes(1, 2);
  for (const float bad : {NAN, -NAN, INFINITY, -3e38f}) {
    EXPECT_THAT(
        QuantizeDynamic(Matrix<float>::Row({3e38f, bad}), codes, &context_),
        FailsWith("no finite scale"));
  }
  EXPECT_THAT(codes.values(), Each(255));
  EXPECT_EQ(test::Must(QuantizeDynamic(Matrix<float>::Row({0, -0.0f}), codes,
                                       &context_))
                .scale(),
            1);
  EXPECT_THAT(codes.values(), Each(0));
  EXPECT_EQ(test::Must(QuantizeDynamic({}, {}, &context_)).scale(), 1);
}

}  // namespace
}  // namespace narrowmm
