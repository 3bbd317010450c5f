#include "narrowmm/gemm_fp16/unpacked.h"

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Random;
using test::SameBits;
using Floats = Matrix<float>;

NARROWMM_ISA_SUITE(UnpackedTest);

template <typename Stored>
void ExpectChains(Random& random, int64_t m, int64_t k, int64_t n, Isa isa) {
  const Floats x = random.Gaussians(m, k, random.AnyPlacement());
  const Floats values(n, k);
  const auto draw = [&](int64_t r, int64_t c) {
    if constexpr (std::is_same_v<Stored, float>) {
      return values(r, c) = random.Gaussian();
    } else {
      // Of either sign, and below 2 in both types.
      const Stored stored = {
          static_cast<uint16_t>((random.Int(0, 0xFFFF) & 0xBFFF) | 0x3000)};
      values(r, c) = test::ValueOf(stored);
      return stored;
    }
  };
  const auto weights = Matrix<Stored>::Of(n, k, draw, random.AnyPlacement());
  const Floats wanted = Floats::Of(m, n, [&](int64_t row, int64_t channel) {
    float sum = 0;
    for (int64_t i = 0; i < k; ++i) {
      sum = std::fma(x(row, i), values(channel, i), sum);
    }
    return sum;
  });
  Floats y(m, n, random.AnyPlacement());
  test::RunAsHost(
      isa, 3, test::FakeExecutor::Order::kThreads,
      [](const Context*) { return absl::StatusOr<size_t>(0); },
      [&](Context* context) { return MatMulUnpacked(x, weights, y, context); });
  EXPECT_TRUE(SameBits(y, wanted));
  EXPECT_TRUE(y.GapsAreUntouched());
}

TEST_P(UnpackedTest, AnOutputIsOneChainOfFusedMultiplyAdds) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = seed == 0 ? 101 : random.Size(15);
    const int64_t k = seed == 0 ? 257 : seed == 1 ? 0 : random.Size(300);
    const int64_t n = seed == 0 ? 99 : random.Size(70);
    ExpectChains<float>(random, m, k, n, GetParam());
    ExpectChains<Float16>(random, m, k, n, GetParam());
    ExpectChains<BFloat16>(random, m, k, n, GetParam());
  }
}

TEST_P(UnpackedTest, NarrowTypesGiveTheBitsOfSeparateConversions) {
  Random random(1);
  for (const int64_t k : {0, 141}) {
    const Floats weights = random.Gaussians(45, k);
    test::ForEachPairOfTypes([&](auto x_type, auto y_type) {
      using Y = decltype(y_type);
      const auto x =
          test::Narrowed<decltype(x_type)>(random.Gaussians(105, k), {3});
      const Matrix<Y> y(105, 45, {1});
      Floats wide(105, 45);
      ASSERT_OK(MatMulUnpacked(test::Widened(x), weights, wide, &context_));
      ASSERT_OK(
          MatMulUnpacked(x.view(), weights, test::AsOutput(y), &context_));
      EXPECT_TRUE(
          SameBits(test::Widened(y), test::Widened(test::Narrowed<Y>(wide))));
      EXPECT_TRUE(y.GapsAreUntouched());
    });
  }
}

TEST(UnpackedArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const Floats weights = Floats::Filled(3, 3, 1);
  Floats y = Floats::Filled(2, 3, 7);
  EXPECT_THAT(MatMulUnpacked(Floats(2, 4), weights, y), FailsWith("x is 2x4"));
  EXPECT_THAT(MatMulUnpacked(Floats(1, 3), weights, y), FailsWith("y is 2x3"));
  EXPECT_THAT(MatMulUnpacked(y, weights, y), FailsWith("shares memory"));
  EXPECT_THAT(y.values(), ::testing::Each(7));
}

}  // namespace
}  // namespace narrowmm
