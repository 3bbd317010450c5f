#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "narrowmm/attention/attention.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using Floats = test::Matrix<float>;
using Bytes = test::Matrix<uint8_t>;

NARROWMM_ISA_SUITE(EncodeKvTest);

template <typename Half>
double HalfAt(const uint8_t* bytes) {
  return test::ValueOf(Half{static_cast<uint16_t>(bytes[0] | bytes[1] << 8)});
}

// Value i of a block, in steps.
int CodeOf(KvType type, const uint8_t* block, int i) {
  if (type == KvType::kQ8) return static_cast<int8_t>(block[2 + i]);
  return (block[2 + i % 16] >> (i / 16 * 4) & 15) - 8;
}

TEST_P(EncodeKvTest, ABlockHasItsExtremesScaleAndTheNearestCodes) {
  const Floats x = test::Random(1).Gaussians(40, 96, {5});
  for (const KvType type : {KvType::kQ8, KvType::kQ4}) {
    const bool is_q8 = type == KvType::kQ8;
    const int64_t bytes = is_q8 ? 34 : 18;
    Bytes rows(x.rows(), 3 * bytes, {6});
    ASSERT_OK(EncodeKv(x, type, rows, &context_));
    EXPECT_TRUE(rows.GapsAreUntouched());
    for (int64_t b = 0; b < 3 * x.rows(); ++b) {
      const float* const values = &x(b / 3, b % 3 * 32);
      const uint8_t* const block = &rows(b / 3, b % 3 * bytes);
      const float extreme = *std::max_element(
          values, values + 32,
          [](float p, float q) { return std::fabs(p) < std::fabs(q); });
      const double step = HalfAt<Float16>(block);
      ASSERT_EQ(step, test::ValueOf(test::NearestFloat16(
                          is_q8 ? std::fabs(extreme) / 127 : extreme / -8)));
      for (int i = 0; i < 32; ++i) {
        ASSERT_NEAR(CodeOf(type, block, i),
                    std::min(values[i] / step, is_q8 ? 127.0 : 7.0), 0.50001);
      }
    }
  }
}

TEST_P(EncodeKvTest, ZerosStayAndWhatDoesNotFitIsNotFinite) {
  const Floats x = Floats::Filled(3, 32, 0);
  x(1, 9) = NAN;
  x(2, 9) = 1e9f;
  for (const KvType type : {KvType::kQ8, KvType::kQ4}) {
    Bytes rows(3, type == KvType::kQ8 ? 34 : 18);
    ASSERT_OK(EncodeKv(x, type, rows, &context_));
    const auto value = [&](int64_t r) {
      return HalfAt<Float16>(&rows(r, 0)) * CodeOf(type, &rows(r, 0), 9);
    };
    EXPECT_EQ(value(0), 0);
    EXPECT_TRUE(std::isnan(value(1)) && std::isnan(value(2)));
  }
}

TEST_P(EncodeKvTest, HalvesAreRoundedToNearestEven) {
  const Floats x = Floats::Row({1 + 0x1p-11f, 1 + 0x3p-8f, 1e6f});
  Bytes row(1, 6);
  ASSERT_OK(EncodeKv(x, KvType::kF16, row, &context_));
  EXPECT_EQ(HalfAt<Float16>(&row(0, 0)), 1);
  EXPECT_EQ(HalfAt<Float16>(&row(0, 4)), INFINITY);
  ASSERT_OK(EncodeKv(x, KvType::kBf16, row, &context_));
  EXPECT_EQ(HalfAt<BFloat16>(&row(0, 2)), 1 + 0x1p-6);
}

TEST(EncodeKvArgumentsTest, BadOnesAreNamed) {
  Bytes rows(2, 34, {1});
  EXPECT_THAT(EncodeKv(Floats(2, 33), KvType::kQ8, rows),
              FailsWith("blocks of 32"));
  EXPECT_THAT(EncodeKv(Floats(2, 32), KvType::kQ4, rows),
              FailsWith("must be 2x18"));
  EXPECT_THAT(EncodeKv(Floats(2, 32), KvType::kQ8, rows),
              FailsWith("multiples of 2"));
}

}  // namespace
}  // namespace narrowmm
