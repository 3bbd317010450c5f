#include "narrowmm/int4_block/int4_block.h"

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
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::FloatNear;
using Codes = Matrix<uint8_t>;
using Floats = Matrix<float>;

test::DenseCase Case(const char* name, Int4Format format,
                     std::optional<ActivationFormat> activations = {},
                     bool f32_activations = false) {
  const BlockOptions options = {{}, {}, activations, f32_activations};
  return {name, f32_activations ? 1e-5 : 0.05,
          [=](MatrixView<const float> weights) {
            return Int4Weights::Quantize(weights, format);
          },
          options};
}

NARROWMM_DENSE_SUITE(
    Case("block32", {}), Case("block16_zero_point", {16, Int4Form::kZeroPoint}),
    Case("block128_offsets", {128, Int4Form::kOffset}, {{64, true}}),
    Case("whole_row", {kWholeRow}), Case("f32_activations", {}, {}, true));

NARROWMM_ISA_SUITE(Int4Test);

int64_t Blocks(int64_t cols, int64_t block) {
  return block == kWholeRow ? 1 : (cols + block - 1) / block;
}

Floats Multiply(const Floats& x, const Int4Weights& weights, Context* context,
                const BlockOptions& options = {}) {
  Floats y(x.rows(), weights.rows());
  EXPECT_OK(MatMul(x, weights, y, options, context));
  return y;
}

// With small powers of two for parameters, every step is exact.
TEST_P(Int4Test, EveryPairOfFormatsIsExact) {
  for (int seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = random.Size(40);
    const int64_t k = random.Size(seed % 4 == 0 ? 1100 : 200);
    const int64_t n = random.Size(100);
    const Int4Format format = {
        random.OneOf<int64_t>({16, 32, 64, 128, 256, 512, kWholeRow}),
        static_cast<Int4Form>(seed % 3)};
    const int64_t x_block =
        random.OneOf<int64_t>({16, 32, 48, 96, 128, 1024, k + 1, kWholeRow});
    const auto parameters = [&](int64_t rows, int64_t block, int64_t min,
                                int64_t max) {
      return random.Integers<float>(rows, Blocks(k, block),
                                    random.AnyPlacement(), min, max);
    };

    const Codes q =
        random.Integers<uint8_t>(n, k, random.AnyPlacement(), 0, 15);
    const Floats s = parameters(n, format.block, -2, 2);
    const Floats shift = format.form == Int4Form::kSymmetric
                             ? Floats(0, 0)
                             : parameters(n, format.block, 0, 15);
    const Floats w = Floats::Of(n, k, [&](int64_t r, int64_t c) {
      const int64_t b = c / format.block;
      if (format.form == Int4Form::kOffset) {
        return s(r, b) * q(r, c) + shift(r, b);
      }
      return s(r, b) *
             (q(r, c) -
              (format.form == Int4Form::kSymmetric ? 8 : shift(r, b)));
    });

    const auto a = random.Integers<int8_t>(m, k, random.AnyPlacement());
    const Floats sa = parameters(m, x_block, -2, 2);
    const Floats oa =
        seed % 2 == 0 ? Floats(0, 0) : parameters(m, x_block, -3, 3);
    const Floats x = Floats::Of(m, k, [&](int64_t r, int64_t c) {
      return a(r, c) * sa(r, c / x_block) +
             (seed % 2 == 0 ? 0 : oa(r, c / x_block));
    });

    Floats y(m, n, random.AnyPlacement());
    ASSERT_OK(MatMul(Must(QuantizedActivations::View(a, x_block, sa, oa)),
                     Must(Int4Weights::FromCodes(q, format, s, shift)), y, {},
                     &context_));
    ASSERT_EQ(test::WorstError(y, test::Product<double>(x, w)), 0);
  }
}

TEST_P(Int4Test, TheLargestProductsDoNotSaturate) {
  const Floats one = Floats::Row({1});
  const auto weights = Must(Int4Weights::FromCodes(
      Codes::Filled(1, 4096, 15), {kWholeRow, Int4Form::kZeroPoint}, one,
      Floats::Row({0})));
  for (const int8_t code : {-128, 127}) {
    const auto codes = Matrix<int8_t>::Filled(1, 4096, code);
    Floats y(1, 1);
    ASSERT_OK(MatMul(Must(QuantizedActivations::View(codes, kWholeRow, one)),
                     weights, y, {}, &context_));
    EXPECT_EQ(y(0, 0), 4096 * 15 * code);
  }
}

TEST_P(Int4Test, QuantizingBeforehandGivesTheSameBits) {
  Random random(1);
  const Floats x = random.Gaussians(11, 333);
  const auto weights =
      Must(Int4Weights::Quantize(random.Gaussians(50, 333), {64}));
  for (const ActivationFormat format :
       {ActivationFormat{64}, {kWholeRow}, {32, true}}) {
    BlockOptions options;
    if (format.block != 64) options.activations = format;
    Floats y(11, 50);
    ASSERT_OK(MatMul(Must(QuantizedActivations::Quantize(x, format)), weights,
                     y, {}, &context_));
    EXPECT_TRUE(SameBits(y, Multiply(x, weights, &context_, options)));
  }
}

TEST_P(Int4Test, ChannelsKeepTheirOwnScales) {
  const Floats source =
      Floats::Of(48, 4, [](int64_t n, int64_t) { return n / 16 + 1; });
  const Floats y = Multiply(Floats::Filled(1, 4, 1),
                            Must(Int4Weights::Quantize(source)), &context_);
  for (int n = 0; n < 48; ++n) EXPECT_FLOAT_EQ(y(0, n), 4 * source(n, 0));
}

TEST_P(Int4Test, AZeroPointAboveTheCodeGivesANegativeSum) {
  const auto weights = Must(Int4Weights::FromCodes(
      Codes::Filled(96, 256, 2), {32, Int4Form::kZeroPoint},
      Floats::Filled(96, 8, 0.5f), Floats::Filled(96, 8, 3)));
  EXPECT_THAT(Multiply(Floats::Filled(1, 256, 1), weights, &context_).values(),
              Each(FloatNear(-128, 1e-4f)));
}

TEST_P(Int4Test, ABlockSumPastFloat16StaysFinite) {
  const Floats one = Floats::Row({1});
  const auto weights = Must(Int4Weights::FromCodes(
      Codes::Filled(1, 32, 0), {32, Int4Form::kOffset}, one, one));
  for (const bool has_offsets : {false, true}) {
    BlockOptions options;
    options.activations = {32, has_offsets};
    EXPECT_FLOAT_EQ(Multiply(Floats::Filled(1, 32, 3000), weights, &context_,
                             options)(0, 0),
                    96000);
  }
}

TEST_P(Int4Test, OneLongBlockOfOnes) {
  const Floats ones = Floats::Filled(1, 512, 1);
  EXPECT_FLOAT_EQ(
      Multiply(ones, Must(Int4Weights::Quantize(ones, {512})), &context_)(0, 0),
      512);
}

TEST_P(Int4Test, F32ActivationsKeepWhatAnOutlierWouldFlatten) {
  const Floats ones = Floats::Filled(1, 32, 1);
  const Floats x = Floats::Copy(ones);
  x(0, 0) = 1000;
  EXPECT_EQ(Multiply(x, Must(Int4Weights::Quantize(ones)), &context_,
                     {{}, {}, {}, true})(0, 0),
            1031);
}

TEST_P(Int4Test, F32ActivationsAreOneChainWithTheUnpackedWeights) {
  for (int seed = 0; seed < 21; ++seed) {
    Random random(seed);
    const Floats x = random.Gaussians(random.Size(60), random.Size(700));
    Floats w = random.Gaussians(random.Size(70), x.cols());
    const auto weights = Must(
        Int4Weights::Quantize(w, {seed % 7 == 6 ? kWholeRow : 16 << seed % 7,
                                  static_cast<Int4Form>(seed % 3)}));
    ASSERT_OK(weights.Unpack(w));
    ASSERT_TRUE(
        SameBits(Multiply(x, weights, &context_, {{}, {}, {}, true}),
                 Floats::Of(x.rows(), w.rows(), [&](int64_t m, int64_t n) {
                   float sum = 0;
                   for (int64_t k = 0; k < x.cols(); ++k) {
                     sum = std::fma(x(m, k), w(n, k), sum);
                   }
                   return sum;
                 })));
  }
}

// Here the code that pads a row would stand for minus infinity.
TEST_P(Int4Test, PaddingAddsNothingToF32Activations) {
  const auto weights = Must(Int4Weights::FromCodes(Codes::Filled(1, 5, 9), {},
                                                   Floats::Row({0x1p126f})));
  EXPECT_EQ(Multiply(Floats::Filled(1, 5, 0x1p-126f), weights, &context_,
                     {{}, {}, {}, true})(0, 0),
            5);
}

TEST_P(Int4Test, InfinityMakesItsRowNan) {
  const Floats x = Floats::Filled(1, 40, 1);
  const auto weights = Must(Int4Weights::Quantize(x));
  x(0, 35) = -INFINITY;
  EXPECT_TRUE(std::isnan(Multiply(x, weights, &context_)(0, 0)));
}

TEST(Int4ArgumentsTest, BlocksThatCannotBeMultipliedAreRefused) {
  const Floats x = Floats::Filled(1, 100, 1);
  BlockOptions options;
  options.activations = {24};
  EXPECT_THAT(MatMul(x, Must(Int4Weights::Quantize(x)), Floats(1, 1), options),
              FailsWith("blocks of 24"));
  options.activations = {0};
  EXPECT_THAT(MatMul(x, Must(Int4Weights::Quantize(x)), Floats(1, 1), options),
              FailsWith("a block of 0"));
}

NARROWMM_ISA_SUITE(ZeroSignTest);

// The first block underflows to -0, and the second adds 0 times a negative
// scale. A batch has a shorter way to scale a block, which would give +0.
TEST_P(ZeroSignTest, ABiasOfNegativeZeroShowsTheSameSignInAnyBatch) {
  const auto weights = test::Must(
      Int4Weights::FromCodes(test::Matrix<uint8_t>::Filled(1, 64, 9), {32},
                             test::Matrix<float>::Filled(1, 2, -0x1p-24f)));
  const auto codes = test::Matrix<int8_t>::Of(
      70, 64, [](int64_t, int64_t k) { return k == 0 ? 1 : 0; });
  const auto scales = test::Matrix<float>::Filled(70, 2, 0x1p-140f);
  const float bias[] = {-0.0f};
  for (const int64_t m : {1, 70}) {
    test::Matrix<float> y(m, 1);
    ASSERT_OK(
        MatMul(test::Must(QuantizedActivations::View(
                   codes.view().Rows(0, m), 32, scales.view().Rows(0, m))),
               weights, y, {{1, 0, bias}}, &context_));
    EXPECT_TRUE(test::SameBits(y, test::Matrix<float>::Filled(m, 1, -0.0f)));
  }
}

}  // namespace
}  // namespace narrowmm
