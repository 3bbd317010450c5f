#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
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
using Codes = Matrix<uint8_t>;
using Floats = Matrix<float>;

constexpr Int4Form kForms[] = {Int4Form::kSymmetric, Int4Form::kZeroPoint,
                               Int4Form::kOffset};

NARROWMM_ISA_SUITE(Int4PackTest);

Floats Unpacked(const absl::StatusOr<Int4Weights>& weights) {
  EXPECT_OK(weights.status());
  Floats values(weights->rows(), weights->cols());
  EXPECT_OK(weights->Unpack(values));
  return values;
}

double Error(const Floats& actual, const Floats& source) {
  return test::RelativeError(
      actual, Matrix<double>::Of(source.rows(), source.cols(), source));
}

TEST_P(Int4PackTest, EveryFormatIsCloseAndTheSameOnEveryPath) {
  for (int seed = 0; seed < 63; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Int4Format format = {seed % 7 == 6 ? kWholeRow : 16 << seed % 7,
                               kForms[seed % 3]};
    const float magnitude = random.OneOf({1.0f, 0.02f, 1e-30f, 1e30f});
    const Floats source = Floats::Of(
        random.Size(70), random.Size(600),
        [&](int64_t, int64_t) { return magnitude * random.Gaussian(); },
        random.AnyPlacement());
    const Floats values =
        Unpacked(Int4Weights::Quantize(source, format, &context_));
    ASSERT_LT(Error(values, source), 0.13);
    ASSERT_TRUE(SameBits(
        values, Unpacked(Int4Weights::Quantize(source, format, &baseline_))));
  }
}

// Each row of `source` is one block.
void ExpectNoWorseThanQ4Zero(const Floats& source, Context* context) {
  const Floats ours = Unpacked(Int4Weights::Quantize(source, {}, context));
  for (int64_t n = 0; n < source.rows(); ++n) {
    const auto row = source.span(n);
    const double step = *std::max_element(row.begin(), row.end(),
                                          [](float a, float b) {
                                            return std::fabs(a) < std::fabs(b);
                                          }) /
                        -8.0;
    double their_error = 0;
    double our_error = 0;
    for (int64_t k = 0; k < 32; ++k) {
      const double code = std::min(7.0, std::floor(row[k] / step + 0.5));
      their_error += std::pow(
          code * test::ValueOf(test::NearestFloat16(step)) - row[k], 2);
      our_error += std::pow(ours(n, k) - row[k], 2);
    }
    ASSERT_LE(our_error, their_error * (1 + 1e-6)) << n;
  }
}

TEST_P(Int4PackTest, NoBlockIsWorseThanGgmlsRounding) {
  ExpectNoWorseThanQ4Zero(Random(1).Gaussians(2000, 32), &context_);
}

TEST_P(Int4PackTest, NorIsOneWhoseLargestMagnitudeHasBothSigns) {
  Random random(1);
  const Floats source = Floats::Of(2000, 32, [&](int64_t n, int64_t k) {
    const double end = n % 2 == 0 ? 8 : -8;
    // Some lean to one end, where Q4_0 is exact.
    const double other = n % 3 == 0 ? random.Uniform() * 16 - 8
                                    : std::copysign(random.Int(0, 8), end);
    return k == 0 ? end : k == 1 ? -end : other;
  });
  ExpectNoWorseThanQ4Zero(source, &context_);
}

TEST_P(Int4PackTest, AFaintRowKeepsItsAccuracyAndItsNeighboursTheirValues) {
  for (const Int4Form form : kForms) {
    const Floats usual = Random(1).Gaussians(40, 256);
    const auto narrow = Int4Weights::Quantize(usual, {32, form}, &context_);
    for (int exponent = -8; exponent > -110;
         exponent -= exponent > -30 ? 1 : 20) {
      SCOPED_TRACE(exponent);
      const Floats source = Floats::Copy(usual);
      for (float& weight : source.span(35)) {
        weight = std::ldexp(weight, exponent);
      }
      const auto weights = Int4Weights::Quantize(source, {32, form}, &context_);
      const Floats values = Unpacked(weights);
      const auto faint = [](const Floats& all) {
        return Floats::Copy(all.view().Rows(35, 1));
      };
      EXPECT_LT(Error(faint(values), faint(source)), 0.1);
      EXPECT_TRUE(SameBits(values.view().Rows(0, 35),
                           Unpacked(narrow).view().Rows(0, 35)));
      // The row's largest weight lies between 2 and 4 times 2^exponent.
      EXPECT_EQ(weights->bytes().size() == narrow->bytes().size(),
                exponent >= -18);
    }
  }
}

TEST(Int4WeightsTest, ARowOfZerosIsNotFaint) {
  const Floats source = Random(1).Gaussians(2, 64);
  const size_t usual = Must(Int4Weights::Quantize(source)).bytes().size();
  std::fill_n(source.span(1).begin(), 64, 0);
  EXPECT_EQ(Must(Int4Weights::Quantize(source)).bytes().size(), usual);
}

TEST_P(Int4PackTest, ImportanceMovesTheErrorToOtherColumns) {
  Random random(1);
  const Floats source = random.Gaussians(70, 200);
  const Floats importance = Floats::Of(
      1, 200, [](int64_t, int64_t k) { return k % 13 == 0 ? 1e20 : 1e18; });
  const auto cost = [&](const Floats& values) {
    double sum = 0;
    for (int64_t n = 0; n < 70; ++n) {
      for (int64_t k = 0; k < 200; ++k) {
        sum += importance(0, k) * std::pow(values(n, k) - source(n, k), 2);
      }
    }
    return sum;
  };
  for (const Int4Form form : kForms) {
    const Int4Packing packing = {
        {32, form}, WeightOrder::kNByK, importance.span()};
    const Floats values =
        Unpacked(Int4Weights::QuantizeWith(source, packing, &context_));
    EXPECT_LT(cost(values),
              0.6 * cost(Unpacked(Int4Weights::Quantize(source, {32, form}))));
    EXPECT_TRUE(SameBits(values, Unpacked(Int4Weights::QuantizeWith(
                                     source, packing, &baseline_))));
  }
}

TEST(Int4WeightsTest, ColumnsOfNoImportanceAreStillKept) {
  const Floats source = Random(1).Gaussians(40, 64);
  const Floats importance = Floats::Filled(1, 64, 0);
  importance(0, 3) = 1;
  EXPECT_LT(Error(Unpacked(Int4Weights::QuantizeWith(
                      source, {{}, {}, importance.span()})),
                  source),
            0.13);
}

TEST(Int4WeightsTest, BadImportanceIsNamed) {
  const auto with = [](const std::vector<float>& importance) {
    return Int4Weights::QuantizeWith(Floats::Filled(3, 2, 1),
                                     {{}, {}, importance});
  };
  EXPECT_THAT(with({1, 1, 1}), FailsWith("3 values for 2 input columns"));
  EXPECT_THAT(with({1, -1}), FailsWith("column 1 is -1"));
  EXPECT_THAT(with({NAN, 1}), FailsWith("column 0 is nan"));
}

TEST(Int4WeightsTest, EitherOrderGivesTheSameBytes) {
  const Floats source = Random(1).Gaussians(37, 70);
  for (float& weight : source.span(2)) weight *= 1e-9f;
  const Floats turned = Floats::Of(
      70, 37, [&](int64_t k, int64_t n) { return source(n, k); }, {3});
  EXPECT_TRUE(Must(Int4Weights::QuantizeWith(turned, {{}, WeightOrder::kKByN}))
                  .bytes() == Must(Int4Weights::Quantize(source)).bytes());
  turned(60, 5) = NAN;
  EXPECT_THAT(Int4Weights::QuantizeWith(turned, {{}, WeightOrder::kKByN}),
              FailsWith("row 60, column 5"));
}

TEST_P(Int4PackTest, WeightsOnAGridComeBackExactly) {
  for (const Int4Form form : kForms) {
    const int64_t lowest = form == Int4Form::kSymmetric   ? -8
                           : form == Int4Form::kZeroPoint ? -3
                                                          : 40;
    const Floats source = Floats::Of(40, 64, [&](int64_t n, int64_t k) {
      return static_cast<double>(n * (lowest + (k * 7 + n) % 16)) / 64;
    });
    EXPECT_EQ(
        Unpacked(Int4Weights::Quantize(source, {32, form}, &context_)).values(),
        source.values());
  }
}

TEST(Int4WeightsTest, HalvesAndThreadsChangeNothing) {
  const Floats source = Random(1).Integers<float>(200, 500, {}, -100, 100);
  const auto halves = Matrix<Float16>::Of(
      200, 500, [&](int64_t n, int64_t k) { return ToFloat16(source(n, k)); });
  const auto brains = Matrix<BFloat16>::Of(200, 500, [&](int64_t n, int64_t k) {
    return BFloat16{
        static_cast<uint16_t>(absl::bit_cast<uint32_t>(source(n, k)) >> 16)};
  });
  const Floats expected = Unpacked(Int4Weights::Quantize(source));
  for (test::FakeExecutor& executor : test::VariedExecutors()) {
    Context context(&executor);
    EXPECT_TRUE(SameBits(Unpacked(Int4Weights::Quantize(halves, {}, &context)),
                         expected));
    EXPECT_TRUE(SameBits(Unpacked(Int4Weights::Quantize(brains, {}, &context)),
                         expected));
    EXPECT_EQ(executor.calls(), 2);
  }
}

TEST(Int4WeightsTest, SymmetricBlocksOf32TakeFourAndAHalfBits) {
  const auto weights =
      Must(Int4Weights::Quantize(Random(1).Gaussians(64, 4096)));
  EXPECT_NEAR(static_cast<double>(weights.bytes().size()) * 8 / (64 * 4096),
              4.5, 0.01);
}

TEST(Int4WeightsTest, CodesUnpackByTheirFormulaAndKeepFloat16WhereItIsExact) {
  Random random(1);
  const Codes codes = random.Integers<uint8_t>(37, 70, {3}, 0, 15);
  for (const Int4Form form : kForms) {
    const Floats scales = random.Integers<float>(37, 3, {}, -9, 9);
    const Floats shifts =
        form == Int4Form::kSymmetric ? Floats(0, 0) : random.Gaussians(37, 3);
    const size_t narrow =
        Must(Int4Weights::FromCodes(codes, {32, form}, scales, shifts))
            .bytes()
            .size();
    scales(36, 2) = 0.1f;
    const auto weights =
        Int4Weights::FromCodes(codes, {32, form}, scales, shifts);
    EXPECT_TRUE(SameBits(
        Unpacked(weights), Floats::Of(37, 70, [&](int64_t n, int64_t k) {
          const float s = scales(n, k / 32);
          const float q = codes(n, k);
          if (form == Int4Form::kOffset) return s * q + shifts(n, k / 32);
          return s *
                 (q - (form == Int4Form::kSymmetric ? 8 : shifts(n, k / 32)));
        })));
    EXPECT_GT(weights->bytes().size(), narrow);
    EXPECT_EQ(weights->format().form, form);
  }
}

TEST(Int4WeightsTest, BadArgumentsAreNamed) {
  const Codes codes = Codes::Filled(2, 40, 1);
  const Floats scales = Floats::Filled(2, 2, 1);
  EXPECT_THAT(Int4Weights::Quantize(scales, {48}), FailsWith("a block of 48"));
  EXPECT_THAT(Int4Weights::Quantize(Floats::Row({1, 3e38f})),
              FailsWith("column 1 is 3e+38, too large"));
  EXPECT_THAT(Int4Weights::FromCodes(codes, {16}, scales),
              FailsWith("scales is 2x2 but must be 2x3"));
  EXPECT_THAT(Int4Weights::FromCodes(codes, {}, scales, scales),
              FailsWith("take no zero points"));
  EXPECT_THAT(Int4Weights::FromCodes(codes, {32, Int4Form::kOffset}, scales),
              FailsWith("offsets is 0x0"));
  EXPECT_THAT(Int4Weights::FromCodes(codes, {32, Int4Form::kZeroPoint}, scales,
                                     Floats(2, 2)),
              FailsWith("the zero point of row 0, block 0 is"));
  codes(1, 39) = 16;
  EXPECT_THAT(Int4Weights::FromCodes(codes, {}, scales),
              FailsWith("row 1, column 39 is 16"));
}

}  // namespace
}  // namespace narrowmm
