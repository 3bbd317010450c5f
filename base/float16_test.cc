#include "narrowmm/base/float16.h"

#include <cmath>
#include <cstdint>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/testing/oracle.h"

namespace narrowmm {
namespace {

using ::testing::NanSensitiveFloatEq;

TEST(Float16Test, EveryValueWidensExactly) {
  for (int i = 0; i <= UINT16_MAX; ++i) {
    const auto bits = static_cast<uint16_t>(i);
    ASSERT_THAT(ToFloat(Float16{bits}),
                NanSensitiveFloatEq(test::ValueOf(Float16{bits})));
    ASSERT_THAT(ToFloat(BFloat16{bits}),
                NanSensitiveFloatEq(test::ValueOf(BFloat16{bits})));
  }
}

TEST(Float16Test, RoundsToNearestEvenAroundEveryTie) {
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const auto tie = static_cast<float>(
        (test::ValueOf(Float16{bits}) +
         test::ValueOf(Float16{static_cast<uint16_t>(bits + 1)})) /
        2);
    for (const float x : {std::nextafter(tie, 0.0f), tie, -tie,
                          std::nextafter(tie, INFINITY)}) {
      ASSERT_EQ(ToFloat16(x).bits, test::NearestFloat16(x).bits) << x;
    }
  }
}

TEST(BFloat16Test, RoundsToNearestEvenAroundEveryTie) {
  for (uint16_t bits = 0; bits < 0x7F80; ++bits) {
    const auto next = static_cast<uint16_t>(bits + 1);
    const double above =
        next == 0x7F80 ? 0x1p128 : test::ValueOf(BFloat16{next});
    const auto tie =
        static_cast<float>((test::ValueOf(BFloat16{bits}) + above) / 2);
    ASSERT_EQ(ToBFloat16(std::nextafter(tie, 0.0f)).bits, bits);
    ASSERT_EQ(ToBFloat16(tie).bits, bits % 2 == 0 ? bits : next);
    ASSERT_EQ(ToBFloat16(-std::nextafter(tie, INFINITY)).bits, next | 0x8000);
  }
  for (const char* payload : {"1", "0x3FFFFF"}) {
    EXPECT_TRUE(std::isnan(ToFloat(ToBFloat16(std::nanf(payload)))));
  }
}

TEST(Float16Test, TheInlineConversionsAgree) {
  Float16 back = {};
  for (int i = 0; i <= UINT16_MAX; ++i) {
    const Float16 half = {static_cast<uint16_t>(i)};
    const float value = internal::Widened(half);
    ASSERT_THAT(value, NanSensitiveFloatEq(test::ValueOf(half)));
    if (!std::isfinite(value)) continue;
    ASSERT_TRUE(internal::NarrowExactly(value, back));
    ASSERT_EQ(back.bits, half.bits);
    ASSERT_FALSE(
        internal::NarrowExactly(std::nextafter(value, INFINITY), back));
  }
  EXPECT_FALSE(internal::NarrowExactly(65536, back));
}

TEST(Float16Test, OverflowsFrom65520) {
  EXPECT_EQ(ToFloat(ToFloat16(65519.996f)), 65504);
  EXPECT_EQ(ToFloat(ToFloat16(-65520)), -INFINITY);
  EXPECT_TRUE(std::isnan(ToFloat(ToFloat16(NAN))));
}

}  // namespace
}  // namespace narrowmm
