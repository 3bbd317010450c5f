// Products of quantized activations, against oracles that give the same bits.

#include <cstdint>

#include "gtest/gtest.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/block_oracle.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

namespace {

using Floats = Matrix<float>;
using Shift = BlockValues::Shift;

NARROWMM_ISA_SUITE(ExactProductsTest);

// Through both ways in: f32 activations, and the same quantized beforehand.
template <typename Weights>
void ExpectTheOracle(const Weights& weights, const BlockValues& values,
                     Random& random, Context& context) {
  const int64_t m = random.OneOf({1, 1, 2, 3, 5, 8, 13, 17, 35, 70});
  const ActivationFormat format = {
      random.OneOf<int64_t>({16, 32, 64, 96, 512, kWholeRow}),
      random.Int(0, 1) == 1};
  const Floats x = random.Gaussians(m, weights.cols());
  const QuantizedActivations codes =
      Must(QuantizedActivations::Quantize(x, format));
  const Floats expected = BlockProduct(codes, values);
  Floats y(m, weights.rows());
  ASSERT_OK(MatMul(codes, weights, y, {}, &context));
  EXPECT_TRUE(SameBits(y, expected));
  BlockOptions options;
  options.activations = format;
  y = Floats(m, weights.rows());
  ASSERT_OK(MatMul(x, weights, y, options, &context));
  EXPECT_TRUE(SameBits(y, expected));
}

template <typename Code>
BlockValues RandomValues(const Matrix<Code>& codes, int centre, int64_t block,
                         Shift shift, Random& random) {
  const int64_t blocks = (codes.cols() - 1) / block + 1;
  return {Matrix<int32_t>::Of(
              codes.rows(), codes.cols(),
              [&](int64_t n, int64_t k) { return codes(n, k) - centre; }),
          random.Gaussians(codes.rows(), blocks),
          random.Gaussians(codes.rows(), shift == Shift::kNone ? 0 : blocks),
          block, shift};
}

TEST_P(ExactProductsTest, Int4) {
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto codes =
        random.Integers<uint8_t>(35, 1 + random.Size(1100), {}, 0, 15);
    const int64_t block =
        random.OneOf<int64_t>({16, 32, 64, 128, 512, kWholeRow});
    const auto shift = static_cast<Shift>(seed % 3);
    const BlockValues values = RandomValues(
        codes, shift == Shift::kNone ? 8 : 0, block, shift, random);
    ExpectTheOracle(Must(Int4Weights::FromCodes(
                        codes, {block, static_cast<Int4Form>(seed % 3)},
                        values.scales, values.shifts)),
                    values, random, context_);
  }
}

// Several of these are quantized at once.
TEST_P(ExactProductsTest, ShortRowsOfWholeBlocks) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto codes = random.Integers<uint8_t>(
        35, random.OneOf<int64_t>({32, 64, 96, 192, 256}), {}, 0, 15);
    const BlockValues values = RandomValues(codes, 8, 32, Shift::kNone, random);
    ExpectTheOracle(Must(Int4Weights::FromCodes(codes, {32}, values.scales)),
                    values, random, context_);
  }
}

TEST_P(ExactProductsTest, BlockInt8) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto codes = random.Integers<int8_t>(35, 1 + random.Size(700));
    const BlockInt8Format format = {random.OneOf<int64_t>({16, 32}),
                                    seed % 2 == 0};
    const BlockValues values = RandomValues(
        codes, 0, format.block,
        format.has_offsets ? Shift::kOffset : Shift::kNone, random);
    ExpectTheOracle(Must(BlockInt8Weights::FromCodes(
                        codes, format, values.scales, values.shifts)),
                    values, random, context_);
  }
}

TEST_P(ExactProductsTest, Int8) {
  Random random(1);
  const auto codes = random.Integers<int8_t>(45, 333);
  const Floats scales = random.Gaussians(1, 45);
  const Int8Weights weights =
      Must(Int8Weights::FromCodes(codes, scales.span()));
  for (const int64_t m : {1, 7, 40}) {
    const Floats x = random.Gaussians(m, 333);
    const QuantizedActivations a =
        Must(QuantizedActivations::Quantize(x, {kWholeRow}));
    const Matrix<int64_t> sums =
        Product<int64_t>(Matrix<int8_t>::Copy(a.codes()), codes);
    Floats y(m, 45);
    ASSERT_OK(MatMul(x, weights, y, {}, &context_));
    EXPECT_TRUE(SameBits(y, Floats::Of(m, 45, [&](int64_t r, int64_t n) {
                           return static_cast<float>(sums(r, n)) *
                                      scales(0, n) * a.scales()(r, 0) +
                                  0.0f;
                         })));
  }
}

}  // namespace

}  // namespace narrowmm::test
