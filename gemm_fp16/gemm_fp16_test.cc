#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "narrowmm/gemm_fp16/fp8.h"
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
using Floats = Matrix<float>;

NARROWMM_DENSE_SUITE(test::DenseCase(
                         "fp16", 1e-5,
                         [](MatrixView<const float> weights) {
                           return Fp16Weights::Pack(weights);
                         },
                         DenseOptions()),
                     test::DenseCase(
                         "bf16", 1e-5,
                         [](MatrixView<const float> weights) {
                           return Bf16Weights::Pack(weights);
                         },
                         DenseOptions()),
                     test::DenseCase(
                         "bf16_rounded", 1e-2,
                         [](MatrixView<const float> weights) {
                           return Bf16Weights::Pack(weights);
                         },
                         Bf16Options{{}, {}, true}),
                     test::DenseCase(
                         "fp8", 1e-5,
                         [](MatrixView<const float> weights) {
                           return Fp8Weights::Pack(weights);
                         },
                         DenseOptions()),
                     test::DenseCase(
                         "f32", 1e-5,
                         [](MatrixView<const float> weights) {
                           return F32Weights::Pack(weights);
                         },
                         DenseOptions()));

NARROWMM_ISA_SUITE(F32Test);

TEST_P(F32Test, AnOutputIsOneChainOfFusedMultiplyAddsOfTheExactWeights) {
  Random random(1);
  const Floats source = random.Gaussians(77, 1203);
  source(0, 0) = 3e38f;
  source(1, 1) = 1e-44f;
  const F32Weights weights =
      Must(F32Weights::Pack(source, WeightOrder::kNByK, &context_));
  Floats values(77, 1203);
  ASSERT_OK(weights.Unpack(values));
  EXPECT_TRUE(SameBits(values, source));
  for (const int64_t rows : {1, 5, 31}) {
    const Floats x = random.Gaussians(rows, 1203);
    Floats y(rows, 77);
    ASSERT_OK(MatMul(x, weights, y, {}, &context_));
    EXPECT_TRUE(SameBits(y, Floats::Of(rows, 77, [&](int64_t m, int64_t n) {
                           float sum = 0;
                           for (int64_t k = 0; k < 1203; ++k) {
                             sum = std::fma(x(m, k), source(n, k), sum);
                           }
                           return sum;
                         })));
  }
}

// Among these are sums that a double would round to a tie between two floats,
// both normal and subnormal, and sums that overflow or cancel.
TEST_P(F32Test, AMultiplyAddRoundsOnce) {
  std::vector<float> values;
  for (const float value : {0x1.001p0f, 0x1.003p0f, 0x1.8p0f, 0x1.000002p0f,
                            0x1p-80f, 0x1.000002p-75f, 0x1.FFFFFCp-76f,
                            0x1.000004p-127f, 0x1p-149f, 0x1.FFFFFEp127f}) {
    values.insert(values.end(), {value, -value});
  }
  const int64_t count = values.size();
  const Floats x = Floats::Of(count * count, 2, [&](int64_t m, int64_t k) {
    return values[k == 0 ? m / count : m % count];
  });
  const Floats w = Floats::Of(
      count, 2, [&](int64_t n, int64_t k) { return k == 0 ? 1 : values[n]; });
  Floats y(x.rows(), count);
  ASSERT_OK(MatMul(x, Must(F32Weights::Pack(w)), y, {}, &context_));
  EXPECT_TRUE(
      SameBits(y, Floats::Of(x.rows(), count, [&](int64_t m, int64_t n) {
                 return std::fma(x(m, 1), w(n, 1), x(m, 0)) + 0.0f;
               })));
}

NARROWMM_ISA_SUITE(Bf16Test);

// One step of vdpbf16ps, as Intel's manual has it. Scaling a tiny sum up rounds
// it as if exponents had no bound.
float FlushingStep(float x, float w, float sum) {
  const auto flushed = [](float value) {
    return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value)
                                                  : value;
  };
  // A sum of two floats rounds to float alike, whether through double or not.
  const double exact = static_cast<double>(flushed(x)) * flushed(w) + sum;
  const bool is_tiny = std::abs(static_cast<float>(exact * 0x1p64)) < 0x1p-62f;
  return static_cast<float>(is_tiny ? exact * 0 : exact);
}

TEST_P(Bf16Test, RoundedActivationsGiveTheBitsOfTheDotProduct) {
  Random random(1);
  // Ordinary values, and then products near the least and the largest f32.
  for (const auto& [least, most] :
       {std::pair(-8, 8), {-76, -58}, {-130, 10}, {58, 64}}) {
    const auto draw = [&, low = least, high = most](int64_t, int64_t) {
      const float value =
          random.Int(0, 1) == 0 ? random.OneOf({1, -1, 0}) : random.Gaussian();
      return std::ldexp(value, random.Int(low, high));
    };
    for (const int64_t k : {1, 2, 3, 4, 5, 8, 13, 70}) {
      const Floats x = Floats::Of(random.OneOf({1, 6, 45}), k, draw);
      const auto weights = Must(Bf16Weights::Pack(Floats::Of(200, k, draw)));
      Floats w(200, k);
      ASSERT_OK(weights.Unpack(w));
      const Floats bias = Floats::Filled(1, 200, -0.0f);
      Floats y(x.rows(), 200);
      ASSERT_OK(
          MatMul(x, weights, y, {{1, 0, bias.span()}, {}, true}, &context_));
      ASSERT_TRUE(SameBits(
          y, Floats::Of(
                 x.rows(), 200,
                 [&](int64_t m, int64_t n) {
                   float sum = 0;
                   for (int64_t step = 0; step < (k + 3) / 4 * 4; ++step) {
                     const int64_t i = step ^ 1;
                     sum = i < k ? FlushingStep(ToFloat(ToBFloat16(x(m, i))),
                                                w(n, i), sum)
                                 : sum + 0;
                   }
                   return sum;
                 })))
          << least << " " << k;
    }
  }
}

TEST_P(Bf16Test, ASumIsFlushedOnlyAfterItIsRounded) {
  const auto weights =
      Must(Bf16Weights::Pack(Floats::Row({-0x1p-126f, 0x1p-126f})));
  for (const auto& [x, sum] :
       {std::pair(0x1p-25f, 0x1p-126f), {0x1.02p-25f, 0.0f}}) {
    Floats y(1, 1);
    ASSERT_OK(
        MatMul(Floats::Row({x, 1}), weights, y, {{}, {}, true}, &context_));
    EXPECT_EQ(y(0, 0), sum);
  }
}

TEST_P(Bf16Test, EveryFiniteValueIsKeptInEitherOrder) {
  const auto bits = [](int64_t n, int64_t k) {
    return BFloat16{
        static_cast<uint16_t>(n / 255 << 15 | n % 255 << 7 | k % 128)};
  };
  const auto source = Matrix<BFloat16>::Of(510, 129, bits);
  const auto transposed = Matrix<BFloat16>::Of(
      129, 510, [&](int64_t k, int64_t n) { return bits(n, k); });
  const Bf16Weights weights =
      Must(Bf16Weights::Pack(source, WeightOrder::kNByK, &context_));
  EXPECT_TRUE(weights.bytes() ==
              Must(Bf16Weights::Pack(transposed, WeightOrder::kKByN)).bytes());
  Floats values(510, 129);
  ASSERT_OK(weights.Unpack(values));
  EXPECT_TRUE(SameBits(values, Floats::Of(510, 129, [&](int64_t n, int64_t k) {
                         return test::ValueOf(bits(n, k));
                       })));

  const Floats x = Random(1).Gaussians(14, 129);
  Floats y(14, 510);
  ASSERT_OK(MatMul(x, weights, y, {}, &context_));
  EXPECT_TRUE(SameBits(y, Floats::Of(14, 510, [&](int64_t m, int64_t n) {
                         float sum = 0;
                         for (int64_t k = 0; k < 129; ++k) {
                           sum = std::fma(x(m, k), values(n, k), sum);
                         }
                         return sum + 0.0f;
                       })));
}

TEST_P(Bf16Test, FloatsRoundToNearestEven) {
  const auto pack = [&](const std::vector<float>& row) {
    return Bf16Weights::Pack(Floats::Row(row), WeightOrder::kNByK, &context_);
  };
  Floats values(1, 5);
  ASSERT_OK(Must(pack({0x1.01p0f, 0x1.03p0f, -0x1.010002p0f, 0x1.FEFFFEp127f,
                       0x1.8p-133f}))
                .Unpack(values));
  EXPECT_THAT(values.values(), ::testing::ElementsAre(1, 0x1.04p0f, -0x1.02p0f,
                                                      0x1.FEp127f, 0x1p-132f));
  EXPECT_THAT(pack({1, 0x1.FFp127f}), FailsWith("row 0, column 1"));
}

NARROWMM_ISA_SUITE(Fp16Test);

TEST_P(Fp16Test, AnOutputIsOneChainOfFusedMultiplyAdds) {
  Random random(1);
  const Floats x = random.Gaussians(14, 203);
  const Floats source = random.Gaussians(45, 203);
  Floats y(14, 45);
  ASSERT_OK(MatMul(x, Must(Fp16Weights::Pack(source)), y, {}, &context_));
  EXPECT_TRUE(SameBits(y, Floats::Of(14, 45, [&](int64_t m, int64_t n) {
                         float sum = 0;
                         for (int64_t k = 0; k < 203; ++k) {
                           const auto weight = static_cast<float>(test::ValueOf(
                               test::NearestFloat16(source(n, k))));
                           sum = std::fma(x(m, k), weight, sum);
                         }
                         return sum;
                       })));
}

TEST_P(Fp16Test, ActivationsAreNotRoundedToFloat16) {
  Floats y(1, 1);
  ASSERT_OK(MatMul(Floats::Filled(1, 32, 1e5f),
                   Must(Fp16Weights::Pack(Floats::Filled(1, 32, 0.5f))), y, {},
                   &context_));
  EXPECT_EQ(y(0, 0), 1.6e6f);
}

TEST_P(Fp16Test, PaddingDoesNotTurnInfinityIntoNan) {
  Floats y(1, 1);
  ASSERT_OK(MatMul(Floats::Row({INFINITY}),
                   Must(Fp16Weights::Pack(Floats::Row({2}))), y, {},
                   &context_));
  EXPECT_EQ(y(0, 0), INFINITY);
}

template <typename T, typename Draw, typename Value>
void CheckPacking(Context* context, Draw draw, Value value) {
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const bool transposed = seed % 2 == 1;
    const auto source = Matrix<T>::Of(
        random.Size(150), random.Size(150),
        [&](int64_t, int64_t) { return draw(random); }, random.AnyPlacement());
    const auto weights = Must(Fp16Weights::Pack(
        source, transposed ? WeightOrder::kKByN : WeightOrder::kNByK, context));
    ASSERT_EQ(weights.rows(), transposed ? source.cols() : source.rows());
    Floats back(weights.rows(), weights.cols());
    ASSERT_OK(weights.Unpack(back));
    ASSERT_TRUE(SameBits(
        back, Floats::Of(back.rows(), back.cols(), [&](int64_t n, int64_t k) {
          return test::ValueOf(test::NearestFloat16(
              value(transposed ? source(k, n) : source(n, k))));
        })));
  }
}

TEST_P(Fp16Test, PacksEachTypeInEitherOrder) {
  const auto value_of = [](auto half) { return test::ValueOf(half); };
  CheckPacking<float>(
      &context_,
      [](Random& random) {
        return random.Gaussian() * random.OneOf({1.0f, 1e-6f});
      },
      [](float value) { return value; });
  CheckPacking<Float16>(
      &context_,
      [](Random& random) {
        return Float16{static_cast<uint16_t>(random.Int(0x8000, 0xFBFF))};
      },
      value_of);
  CheckPacking<BFloat16>(
      &context_,
      [](Random& random) {
        return BFloat16{static_cast<uint16_t>(random.Int(0x3000, 0x477F))};
      },
      value_of);
}

TEST(Fp16WeightsTest, OverflowIsRefusedWithItsPosition) {
  const Floats source = Floats::Filled(3, 4, std::nextafter(65520.0f, 0.0f));
  EXPECT_OK(Fp16Weights::Pack(source).status());
  source(2, 1) = -65520;
  EXPECT_THAT(Fp16Weights::Pack(source),
              FailsWith("row 2, column 1 is -65520, too large"));
  EXPECT_THAT(Fp16Weights::Pack(Matrix<Float16>::Row({{0}, {0x7C00}})),
              FailsWith("column 1 is inf"));
  EXPECT_THAT(Fp16Weights::Pack(Matrix<BFloat16>::Row({{0x4780}})),
              FailsWith("is 65536"));
}

// Stored weights depend on these distances, and are too large for golden files.
TEST(Fp16WeightsTest, PanelsKeepClearOfMultiplesOf128KiB) {
  const auto panel_lines = [](int64_t k) {
    const auto size = [&](int64_t n) {
      return Must(Fp16Weights::Pack(Floats::Filled(n, k, 1))).bytes().size();
    };
    return (size(64) - size(32)) / 64;
  };
  EXPECT_EQ(panel_lines(4), 5);
  EXPECT_EQ(panel_lines(2024), 2025);
  EXPECT_EQ(panel_lines(2028), 2069);
  EXPECT_EQ(panel_lines(2048), 2069);
  EXPECT_EQ(panel_lines(2072), 2073);
  EXPECT_EQ(panel_lines(4096), 4117);
}

TEST(Fp16WeightsTest, TakeSixteenBitsEachWhateverTheExecutor) {
  const Floats source = Random(1).Integers<float>(128, 1024, {}, -2000, 2000);
  test::FakeExecutor executor(2, test::FakeExecutor::Order::kThreads);
  Context context(&executor);
  const auto weights =
      Must(Fp16Weights::Pack(source, WeightOrder::kNByK, &context));
  EXPECT_NEAR(static_cast<double>(weights.bytes().size()) * 8 / (128 * 1024),
              16, 0.02);
  Floats back(128, 1024);
  ASSERT_OK(weights.Unpack(back));
  EXPECT_TRUE(SameBits(back, source));
  EXPECT_EQ(executor.calls(), 1);
}

}  // namespace
}  // namespace narrowmm
