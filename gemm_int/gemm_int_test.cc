#include "narrowmm/gemm_int/gemm_int.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "narrowmm/testing/dense_suite.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using test::Random;
using test::SameBits;
using ::testing::Each;
using Bytes = Matrix<int8_t>;
using Floats = Matrix<float>;
using Shorts = Matrix<int16_t>;

template <typename Int>
test::DenseCase Case(const char* name, double tolerance, Scaling scaling) {
  return {name, tolerance,
          [=](MatrixView<const float> weights) {
            return IntWeights<Int>::Quantize(weights, scaling);
          },
          IntOptions()};
}

NARROWMM_DENSE_SUITE(Case<int8_t>("int8", 0.05, Scaling::kPerChannel),
                     Case<int16_t>("int16", 1e-3, Scaling::kPerTensor));

NARROWMM_ISA_SUITE(IntTest);

template <typename Int>
IntWeights<Int> Unscaled(const Matrix<Int>& codes) {
  return Must(IntWeights<Int>::FromCodes(codes, {1.0f}));
}

template <typename X, typename Int>
int64_t Dot(const Matrix<X>& x, const Matrix<Int>& w, Context* context,
            int32_t zero_point = 0) {
  // Alone and in a batch, which may take another kernel.
  Matrix<int64_t> y(1, 1);
  EXPECT_OK(MatMul(x, Unscaled(w), y, {{}, zero_point}, context));
  const auto batch =
      Matrix<X>::Of(17, x.cols(), [&](int64_t, int64_t k) { return x(0, k); });
  Matrix<int64_t> ys(17, 1);
  EXPECT_OK(MatMul(batch, Unscaled(w), ys, {{}, zero_point}, context));
  EXPECT_TRUE(SameBits(ys, Matrix<int64_t>::Filled(17, 1, y(0, 0))));
  return y(0, 0);
}

template <typename X, typename Int>
void CheckRandomShapes(Context* context) {
  for (int seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = random.Size(40);
    const int64_t k = random.Size(seed % 4 == 0 ? 1100 : 260);
    const int64_t n = random.Size(150);
    // Small int16 codes take the path that sums in 32 bits.
    const int64_t w_max = sizeof(Int) == 2 && seed % 3 == 0
                              ? 50
                              : std::numeric_limits<Int>::max();
    const auto w =
        random.Integers<Int>(n, k, random.AnyPlacement(), -w_max - 1, w_max);
    const auto x = random.Integers<X>(m, k, random.AnyPlacement());
    const int32_t zero_point =
        seed % 2 == 0 ? 0 : random.Integers<X>(1, 1)(0, 0);
    const Floats scales = random.Gaussians(1, n);
    const auto weights = Must(IntWeights<Int>::FromCodes(w, scales.span()));
    const auto expected = test::Product<int64_t>(
        Matrix<int32_t>::Of(
            m, k, [&](int64_t r, int64_t c) { return x(r, c) - zero_point; }),
        w);

    Matrix<int64_t> wide(m, n, random.AnyPlacement());
    ASSERT_OK(MatMul(x, weights, wide, {{}, zero_point}, context));
    ASSERT_TRUE(SameBits(wide, expected));
    ASSERT_TRUE(wide.GapsAreUntouched());
    if (sizeof(Int) == 1) {
      const ChannelRange channels = {n / 3, n / 2};
      Matrix<int32_t> narrow(m, channels.count, random.AnyPlacement());
      ASSERT_OK(MatMul(x, weights, narrow, {channels, zero_point}, context));
      ASSERT_TRUE(SameBits(
          narrow,
          Matrix<int32_t>::Of(m, n / 2, expected.view().Cols(n / 3, n / 2))));
    }
    Floats y(m, n, random.AnyPlacement());
    ASSERT_OK(MatMul(x, weights, y,
                     {{}, {}, Quantization::FromScale(0.3f, zero_point)},
                     context));
    ASSERT_TRUE(SameBits(y, Floats::Of(m, n, [&](int64_t r, int64_t c) {
                           return static_cast<float>(expected(r, c)) *
                                      scales(0, c) * 0.3f +
                                  0.0f;
                         })));
  }
}

TEST_P(IntTest, FullRangeCodesAreExact) {
  CheckRandomShapes<int8_t, int8_t>(&context_);
  CheckRandomShapes<uint8_t, int8_t>(&context_);
  CheckRandomShapes<int16_t, int16_t>(&context_);
}

TEST_P(IntTest, ByteSumsNeitherSaturateNorWrap) {
  const auto all = [](int64_t k, int8_t value) {
    return Bytes::Filled(1, k, value);
  };
  EXPECT_EQ(Dot(all(128, 127), all(128, 127), &context_), 2'064'512);
  EXPECT_EQ(Dot(all(133'184, 127), all(133'184, 127), &context_),
            2'148'124'736);
  EXPECT_EQ(
      Dot(all(256, 127),
          Bytes::Of(1, 256,
                    [](int64_t, int64_t k) { return k < 128 ? 127 : -127; }),
          &context_),
      0);
  EXPECT_EQ(Dot(Matrix<uint8_t>::Row({255, 255}), all(2, 127), &context_),
            64'770);
  EXPECT_EQ(Dot(all(2, -128), all(2, -128), &context_), 32'768);
  for (const int64_t k : {65'536, 65'537, 65'794, 200'001}) {
    EXPECT_EQ(
        Dot(Matrix<uint8_t>::Filled(1, k, 0), all(k, -128), &context_, 255),
        k * 255 * 128);
    EXPECT_EQ(Dot(all(k, 127), all(k, -128), &context_, -128), k * 255 * -128);
  }
}

// x86's byte multiply saturates unless the magnitudes of two neighbouring codes
// of one sign add up to at most 128, and it is used only near a zero point of
// 0.
TEST_P(IntTest, EveryPairOfCodesIsExactAgainstExtremeWeights) {
  const Bytes x = Bytes::Of(256, 512, [](int64_t m, int64_t k) {
    return (k % 2 == 0 ? m : k / 2) - 128;
  });
  const Bytes w = Bytes::Of(4, 512, [](int64_t n, int64_t k) {
    return (n >> k % 2 & 1) != 0 ? 127 : -128;
  });
  for (const int32_t zero_point : {-25, -24, 0, 24, 25}) {
    const auto centred = Matrix<int32_t>::Of(
        256, 512, [&](int64_t m, int64_t k) { return x(m, k) - zero_point; });
    Matrix<int64_t> y(256, 4);
    ASSERT_OK(MatMul(x, Unscaled(w), y, {{}, zero_point}, &context_));
    EXPECT_TRUE(SameBits(y, test::Product<int64_t>(centred, w))) << zero_point;
  }
}

TEST_P(IntTest, ShortSumsNeitherSaturateNorWrap) {
  const auto square = [&](int64_t k, int16_t value) {
    return Dot(Shorts::Filled(1, k, value), Shorts::Filled(1, k, value),
               &context_);
  };
  EXPECT_EQ(square(32, 32767), 34'357'641'248);
  EXPECT_EQ(square(2047, 1024), 2047 << 20);
  EXPECT_EQ(square(2048, 1024), int64_t{1} << 31);
  EXPECT_EQ(square(2, -32768), int64_t{1} << 31);
  EXPECT_EQ(Dot(Shorts::Filled(1, 70'000, 32767),
                Shorts::Filled(1, 70'000, -32768), &context_, -32768),
            int64_t{70'000} * 65535 * -32768);
}

TEST_P(IntTest, OneLargeRowOrChannelIsEnoughToLeaveTheFastPath) {
  for (const int64_t row : {0, 2}) {
    const Shorts x = Shorts::Of(
        3, 64, [&](int64_t r, int64_t) { return r == row ? 30000 : 1; });
    const Shorts w = Shorts::Of(
        128, 64, [](int64_t n, int64_t) { return n == 100 ? 30000 : 1; });
    Matrix<int64_t> y(3, 128);
    ASSERT_OK(MatMul(x, Unscaled(w), y, {}, &context_));
    EXPECT_TRUE(SameBits(y, test::Product<int64_t>(x, w)));
  }
}

TEST_P(IntTest, OddSizesIntoAnOutputAlignedToFourBytes) {
  for (const int64_t k : {32, 96, 172}) {
    const Matrix<int32_t> y(1, 9);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(&y(0, 0)) % 8, 4);
    ASSERT_OK(MatMul(Bytes::Filled(1, k, 1), Unscaled(Bytes::Filled(9, k, 1)),
                     y.view(), {}, &context_));
    EXPECT_THAT(y.values(), Each(k));
  }
}

TEST_P(IntTest, Int32OutputIsRefusedWhereItMightOverflow) {
  auto y = Matrix<int32_t>::Filled(1, 1, 7);
  const auto multiply = [&](auto x, auto w, int64_t k) {
    return MatMul(Matrix<decltype(x)>::Filled(1, k, x),
                  Unscaled(Matrix<decltype(w)>::Filled(1, k, w)), y, {},
                  &context_);
  };
  EXPECT_THAT(multiply(int8_t{0}, int8_t{0}, 131'072), FailsWith("K = 131072"));
  EXPECT_THAT(multiply(uint8_t{0}, int8_t{0}, 65'794), FailsWith("use int64"));
  EXPECT_THAT(multiply(int16_t{0}, int16_t{0}, 2), FailsWith("use int64"));
  EXPECT_EQ(y(0, 0), 7);
  EXPECT_OK(multiply(int8_t{-128}, int8_t{-128}, 131'071));
  EXPECT_EQ(y(0, 0), 131'071 * 128 * 128);
  EXPECT_OK(multiply(uint8_t{255}, int8_t{-128}, 65'793));
  EXPECT_EQ(y(0, 0), 65'793 * 255 * -128);
}

TEST_P(IntTest, QuantizingBeforehandGivesTheSameBits) {
  Random random(1);
  const Floats x = random.Gaussians(7, 700);
  const auto weights = Must(Int8Weights::Quantize(random.Gaussians(40, 700)));
  Floats direct(7, 40);
  Floats y(7, 40);
  ASSERT_OK(MatMul(x, weights, direct, {}, &context_));
  ASSERT_OK(MatMul(Must(QuantizedActivations::Quantize(x, {kWholeRow})),
                   weights, y, {}, &context_));
  EXPECT_TRUE(SameBits(y, direct));
  EXPECT_THAT(MatMul(Must(QuantizedActivations::Quantize(x)), weights, y),
              FailsWith("x has blocks"));

  const IntOptions fixed = {{}, {}, Quantization::FromScale(0.02f, -5)};
  Bytes codes(7, 700);
  ASSERT_OK(Quantize(x, *fixed.activations, codes));
  ASSERT_OK(MatMul(x, weights, direct, fixed, &context_));
  ASSERT_OK(MatMul(codes, weights, y, fixed, &context_));
  EXPECT_TRUE(SameBits(y, direct));
}

TEST_P(IntTest, OurInt16ScalesAreAccurateAndKeepSumsWithin32Bits) {
  Random random(1);
  const Floats x = random.Gaussians(4, 4096);
  const Floats source = random.Gaussians(32, 4096);
  const auto weights =
      Must(Int16Weights::Quantize(source, Scaling::kPerChannel, &context_));
  Floats y(4, 32);
  ASSERT_OK(MatMul(x, weights, y, {}, &context_));
  EXPECT_LT(test::RelativeError(y, test::Product<double>(x, source)), 1e-3);
  Shorts codes(32, 4096);
  ASSERT_OK(weights.Unpack(codes));
  EXPECT_THAT(test::Product<int64_t>(codes, codes).values(),
              Each(::testing::Lt(46340 * 46340)));
}

template <typename Int>
void CheckQuantizing(Context* context, Context* baseline) {
  Random random(2);
  const Floats source = Floats::Of(70, 601, [&](int64_t n, int64_t) {
    return random.Gaussian() * std::pow(10.0, n - 35);
  });
  for (const Scaling scaling : {Scaling::kPerChannel, Scaling::kPerTensor}) {
    const auto weights =
        Must(IntWeights<Int>::Quantize(source, scaling, context));
    Floats back(70, 601);
    Floats reference(70, 601);
    ASSERT_OK(weights.Unpack(back));
    ASSERT_OK(Must(IntWeights<Int>::Quantize(source, scaling, baseline))
                  .Unpack(reference));
    EXPECT_TRUE(SameBits(back, reference));
    EXPECT_EQ(weights.scale(10) == weights.scale(69),
              scaling == Scaling::kPerTensor);
    for (int64_t i = 0; i < int64_t{70} * 601; ++i) {
      ASSERT_NEAR(back(i / 601, i % 601), source(i / 601, i % 601),
                  0.51 * weights.scale(i / 601));
    }
  }
}

TEST_P(IntTest, WeightsOfAnyMagnitudeComeBackWithinHalfAStep) {
  test::FakeExecutor executor(2, test::FakeExecutor::Order::kThreads);
  context_.set_executor(&executor);
  CheckQuantizing<int8_t>(&context_, &baseline_);
  CheckQuantizing<int16_t>(&context_, &baseline_);
  EXPECT_GT(executor.calls(), 0);
}

TEST(IntWeightsTest, HalvesAreQuantizedAsTheirValues) {
  Bytes codes(1, 2);
  ASSERT_OK(
      Must(Int8Weights::Quantize(Matrix<Float16>::Row({{0xBC00}, {0x3400}})))
          .Unpack(codes));
  EXPECT_THAT(codes.values(), ::testing::ElementsAre(-127, 32));
  ASSERT_OK(
      Must(Int8Weights::Quantize(Matrix<BFloat16>::Row({{0x3E80}, {0x3F80}})))
          .Unpack(codes));
  EXPECT_THAT(codes.values(), ::testing::ElementsAre(32, 127));
}

TEST(IntWeightsTest, TakeTheirBitsAndLittleMore) {
  EXPECT_LT(Unscaled(Bytes(64, 3072)).bytes().size(), 64 * (3072 + 16));
  EXPECT_LT(Unscaled(Shorts(64, 3072)).bytes().size(), 64 * (6144 + 16));
  // Here panels are padded to keep clear of 128 KiB.
  EXPECT_LT(Unscaled(Bytes(64, 4096)).bytes().size(), 64 * (4096 + 44));
  EXPECT_LT(Unscaled(Shorts(64, 4096)).bytes().size(), 64 * (8192 + 44));
}

TEST(IntWeightsTest, BadArgumentsAreNamed) {
  const Bytes codes(3, 4);
  EXPECT_THAT(Int8Weights::FromCodes(codes, {1, 2}),
              FailsWith("scales has 2 values for 3"));
  EXPECT_THAT(Int8Weights::FromCodes(codes, {1, 2, NAN}),
              FailsWith("scale of row 2"));
  EXPECT_THAT(MatMul(codes, Unscaled(codes), Matrix<int64_t>(3, 3), {{}, 128}),
              FailsWith("zero point of 128"));
  EXPECT_THAT(MatMul(codes, Unscaled(codes), Matrix<int64_t>(3, 2)),
              FailsWith("y is 3x2"));
}

}  // namespace
}  // namespace narrowmm
