#include "narrowmm/gemm_fp16/fp8.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;
using Codes = Matrix<uint8_t>;

// By the OCP's specification.
float NumberOf(int code) {
  const int exponent = code >> 3 & 15;
  const auto fraction = static_cast<float>(code & 7);
  const float size = exponent == 0 ? std::ldexp(fraction, -9)
                                   : std::ldexp(8 + fraction, exponent - 10);
  return code >= 128 ? -size : size;
}

Floats Unpacked(const Fp8Weights& weights) {
  Floats values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values;
}

NARROWMM_ISA_SUITE(Fp8Test);

TEST_P(Fp8Test, EachTilingHasTheBitsOfF32Weights) {
  constexpr int64_t kN = 141;
  constexpr int64_t kK = 301;
  Random random(1);
  const Codes codes = Codes::Of(kN, kK, [&](int64_t, int64_t) {
    return random.Int(0, 126) + 128 * random.Int(0, 1);
  });
  for (const auto& tile : {std::pair{kWholeRow, kWholeRow},
                           {1, kK},
                           {128, 128},
                           {7, 48},
                           {1, 16}}) {
    const Floats scales =
        random.Gaussians((kN - 1) / tile.first + 1, (kK - 1) / tile.second + 1);
    const Fp8Weights weights = Must(Fp8Weights::FromCodes(
        codes, {scales, tile.first, tile.second}, &context_));
    const Floats values = Floats::Of(kN, kK, [&](int64_t n, int64_t k) {
      return NumberOf(codes(n, k)) * scales(n / tile.first, k / tile.second);
    });
    EXPECT_TRUE(SameBits(Unpacked(weights), values));
    EXPECT_TRUE(SameBits(Unpacked(Must(weights.Select({140, 2}))),
                         Floats::Of(2, kK, [&](int64_t n, int64_t k) {
                           return values(n == 0 ? 140 : 2, k);
                         })));
    const F32Weights wide = Must(F32Weights::Pack(values));
    for (const int64_t m : {1, 2, 5, 6, 12, 13, 100}) {
      const Floats x = random.Gaussians(m, kK);
      const Floats y(m, kN);
      const Floats expected(m, kN);
      ASSERT_OK(MatMul(x, weights, y.view(), {}, &context_));
      ASSERT_OK(MatMul(x, wide, expected.view()));
      EXPECT_TRUE(SameBits(y, expected)) << m << " " << tile.second;
    }
  }
}

TEST(Fp8PackTest, RoundsToNearestEven) {
  // With 448 in the row, its scale is 1.
  const auto neighbours = [](float share) {
    return Floats::Of(1, 127, [=](int64_t, int64_t k) {
      const auto code = static_cast<int>(k);
      return k == 126
                 ? 448
                 : -(1 - share) * NumberOf(code) - share * NumberOf(code + 1);
    });
  };
  for (const float share : {0.0f, 0.49f, 0.5f, 0.51f}) {
    const Floats got = Unpacked(Must(Fp8Weights::Pack(neighbours(share))));
    for (int code = 0; code < 126; ++code) {
      const bool rises = share > 0.5f || (share == 0.5f && code % 2 == 1);
      EXPECT_EQ(got(0, code), -NumberOf(code + (rises ? 1 : 0))) << share;
    }
  }
}

TEST(Fp8PackTest, RefusesWhatItCannotHold) {
  const Codes codes = Codes::Filled(3, 40, 0x38);
  const Floats scales = Floats::Filled(3, 1, 1);
  EXPECT_THAT(Fp8Weights::FromCodes(codes, {scales, 2}), FailsWith("scales"));
  EXPECT_THAT(Fp8Weights::FromCodes(codes, {scales, 1, 20}),
              FailsWith("multiple of 16"));
  EXPECT_THAT(Fp8Weights::FromCodes(codes, {scales, 0}), FailsWith("0x"));
  codes(2, 7) = 0xFF;
  EXPECT_THAT(Fp8Weights::FromCodes(codes, {scales}),
              FailsWith("row 2, column 7 is nan"));
  scales(1, 0) = INFINITY;
  EXPECT_THAT(Fp8Weights::FromCodes(codes, {scales}), FailsWith("is inf"));
}

TEST(Fp8PackTest, ADamagedBlockIsRefused) {
  std::string bytes(Must(Fp8Weights::Pack(Floats::Filled(3, 40, 1))).bytes());
  bytes.replace(40, 8, 8, 0);
  EXPECT_THAT(Fp8Weights::View(ReadOnlyBytes(bytes).bytes()),
              FailsWith("block format"));
}

}  // namespace
}  // namespace narrowmm::test
