#include "narrowmm/gemm_int/block_int8.h"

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

// There is no quantizer for these weights, so the suite's go on a fixed grid.
test::DenseCase Case(const char* name, BlockInt8Format format,
                     bool f32_activations) {
  const auto pack = [=](MatrixView<const float> weights) {
    return BlockInt8Weights::FromRows(
        weights.rows(), weights.cols(), format,
        [&](int64_t row, auto codes, auto scales, auto offsets) {
          for (int64_t k = 0; k < weights.cols(); ++k) {
            codes[k] = static_cast<int8_t>(weights(row, k) * 25);
            scales[k / format.block] = 0.04f;
            if (format.has_offsets) offsets[k / format.block] = 0.125f;
          }
        });
  };
  test::DenseCase result(name, f32_activations ? 1e-5 : 0.05, pack,
                         BlockOptions{{}, {}, {}, f32_activations});
  result.takes_floats = false;
  return result;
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

}  // namespace
}  // namespace narrowmm
