#include "narrowmm/quantize/activations.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <utility>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;
using Floats = Matrix<float>;

NARROWMM_ISA_SUITE(ActivationsTest);

void ExpectSame(const QuantizedActivations& a, const QuantizedActivations& b) {
  EXPECT_TRUE(SameBits(a.codes(), b.codes()));
  EXPECT_TRUE(SameBits(a.scales(), b.scales()));
  EXPECT_TRUE(SameBits(a.offsets(), b.offsets()));
}

TEST_P(ActivationsTest, QuantizeBlocksWritesTheSameToTheCallersMemory) {
  Random random(0);
  const Floats x = random.Gaussians(5, 70);
  for (const bool has_offsets : {false, true}) {
    Matrix<int8_t> codes(5, 70, {3});
    Floats scales(5, 3, {1});
    Floats all_offsets(5, 3, {2});
    const auto offsets = has_offsets ? all_offsets.view() : MatrixView<float>();
    ASSERT_OK(QuantizeBlocks(x, 32, codes, scales, offsets, &context_));
    ExpectSame(Must(QuantizedActivations::View(codes, 32, scales, offsets)),
               Must(QuantizedActivations::Quantize(x, {32, has_offsets})));
    EXPECT_TRUE(codes.GapsAreUntouched() && scales.GapsAreUntouched());
    EXPECT_THAT(QuantizeBlocks(x, 16, codes, scales), FailsWith("scales"));
    EXPECT_THAT(QuantizeBlocks(x.view().Rows(0, 4), 32, codes, scales),
                FailsWith("codes"));
    EXPECT_THAT(QuantizeBlocks(x, 32, codes, scales, scales),
                FailsWith("shares memory"));
  }
}

TEST_P(ActivationsTest, EachValueIsWithinHalfAStepOfItsBlock) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Floats x = random.Gaussians(random.Size(6), random.Size(300),
                                      random.AnyPlacement());
    const ActivationFormat format = {
        random.OneOf<int64_t>({1, 7, 16, 32, 128, kWholeRow}), seed % 2 == 1};
    const auto quantized =
        Must(QuantizedActivations::Quantize(x, format, &context_));
    ExpectSame(quantized,
               Must(QuantizedActivations::Quantize(x, format, &baseline_)));
    Floats back(x.rows(), x.cols(), random.AnyPlacement());
    ASSERT_OK(Dequantize(quantized, back, &context_));
    ASSERT_TRUE(back.GapsAreUntouched());
    for (int64_t i = 0; i < x.rows() * x.cols(); ++i) {
      const int64_t r = i / x.cols();
      const int64_t c = i % x.cols();
      const auto block = x.span(r).subspan(c - c % format.block, format.block);
      const auto [min, max] = std::minmax_element(block.begin(), block.end());
      const double step =
          (format.has_offsets ? (*max - *min) / 2 : std::max(*max, -*min)) /
          127.0;
      ASSERT_NEAR(quantized.scales()(r, c / format.block), step, 1e-6 * step);
      ASSERT_NEAR(back(r, c), x(r, c), step / 2 + 1e-6);
    }
  }
}

TEST_P(ActivationsTest, ARowIgnoresItsNeighbours) {
  const Floats x = Floats::Row({1, 0.25f, 1000, 0});
  for (const int64_t rows : {1, 2}) {
    const auto quantized = Must(QuantizedActivations::Quantize(
        {&x(0, 0), rows, 2}, {kWholeRow}, &context_));
    EXPECT_THAT(absl::MakeSpan(quantized.codes().data(), 2),
                ElementsAre(127, 32));
  }
}

TEST_P(ActivationsTest, TinyBlocksBecomeZeros) {
  for (const float value : {0.0f, -0.0f, 1e-39f, 3e-37f}) {
    const auto quantized = Must(QuantizedActivations::Quantize(
        Floats::Filled(1, 40, value), {}, &context_));
    EXPECT_THAT(Matrix<int8_t>::Copy(quantized.codes()).values(), Each(0));
    EXPECT_THAT(Floats::Copy(quantized.scales()).values(), Each(0));
  }
}

TEST_P(ActivationsTest, ExtremeBlocksStayFiniteAndTheSameEverywhere) {
  const Floats x = Floats::Row({FLT_MAX, -FLT_MAX, 4e-37f, -1e-37f, 1,
                                std::nextafter(1.0f, 2.0f), 0.0f, -0.0f, -0.0f,
                                0.0f, -0.0f, -0.0f, 5, 5});
  for (const bool has_offsets : {false, true}) {
    const auto quantized =
        Must(QuantizedActivations::Quantize(x, {2, has_offsets}, &context_));
    ExpectSame(quantized, Must(QuantizedActivations::Quantize(
                              x, {2, has_offsets}, &baseline_)));
    EXPECT_THAT(Matrix<int8_t>::Copy(quantized.codes()).values(),
                Each(::testing::Ge(-127)));
    EXPECT_THAT(Floats::Copy(quantized.scales()).values(),
                Each(::testing::Le(FLT_MAX)));
  }
}

TEST_P(ActivationsTest, NanAndInfinityMarkTheirOwnBlock) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    for (const bool has_offsets : {false, true}) {
      const Floats x = Random(1).Gaussians(1, 70);
      x(0, 40) = bad;
      const auto quantized =
          Must(QuantizedActivations::Quantize(x, {32, has_offsets}, &context_));
      EXPECT_THAT(
          Floats::Copy(quantized.scales()).values(),
          ElementsAre(::testing::Gt(0), ::testing::IsNan(), ::testing::Gt(0)));
    }
  }
}

TEST_P(ActivationsTest, TheExecutorChangesNothing) {
  const Floats x = Random(1).Gaussians(500, 1000);
  const auto serial = Must(QuantizedActivations::Quantize(x, {}, &context_));
  for (test::FakeExecutor& executor : test::VariedExecutors()) {
    context_.set_executor(&executor);
    ExpectSame(Must(QuantizedActivations::Quantize(x, {}, &context_)), serial);
    EXPECT_EQ(executor.calls(), 1);
  }
}

TEST(ActivationsObjectTest, AssignReusesMemoryAndSurvivesAnError) {
  const Floats x = Random(1).Gaussians(4, 100);
  auto quantized = Must(QuantizedActivations::Quantize(x));
  EXPECT_EQ(test::CountAllocations(
                [&] { EXPECT_OK(quantized.Assign(x.view().Rows(0, 3))); }),
            0);
  EXPECT_THAT(quantized.Assign(x, {0}), FailsWith("a block of 0"));
  const QuantizedActivations moved = std::move(quantized);
  ExpectSame(moved, Must(QuantizedActivations::Quantize(x.view().Rows(0, 3))));
}

TEST(ActivationsObjectTest, ViewsTheCallersOwnCodes) {
  const auto codes = Matrix<int8_t>::Row({-128, 2, 3});
  const Floats scales = Floats::Row({0.5f, 2});
  const Floats offsets = Floats::Row({1, -1});
  Floats values(1, 3);
  ASSERT_OK(Dequantize(
      Must(QuantizedActivations::View(codes, 2, scales, offsets)), values));
  EXPECT_THAT(values.values(), ElementsAre(-63, 2, 5));
  EXPECT_THAT(QuantizedActivations::View(codes, 1, scales),
              FailsWith("scales is 1x2 but must be 1x3"));
  EXPECT_THAT(QuantizedActivations::View(codes, 2, scales, values),
              FailsWith("offsets is 1x3"));
}

}  // namespace
}  // namespace narrowmm
