#include "narrowmm/testing/guarded.h"

#include <memory>

#include "gtest/gtest.h"
#include "narrowmm/testing/allocations.h"

namespace narrowmm::test {
namespace {

void Touch(const float* address) {
  *static_cast<const volatile float*>(address);
}

TEST(GuardedDeathTest, FaultsOneElementOutside) {
  const Matrix<float> at_end(3, 5, {2, Edge::kEnd});
  const Matrix<float> at_start(3, 5, {2, Edge::kStart});
  EXPECT_DEATH(Touch(&at_end(2, 4) + 1), "");
  EXPECT_DEATH(Touch(&at_start(0, 0) - 1), "");
}

TEST(GuardedTest, NoticesAWriteBetweenRows) {
  const Matrix<float> matrix = Matrix<float>::Filled(3, 5, 1, {2});
  EXPECT_TRUE(matrix.GapsAreUntouched());
  matrix(1, 6) = 0;
  EXPECT_FALSE(matrix.GapsAreUntouched());
}

TEST(AllocationsTest, AreCounted) {
  static std::unique_ptr<int> kept;
  EXPECT_EQ(CountAllocations([] { kept = std::make_unique<int>(); }), 1);
}

}  // namespace
}  // namespace narrowmm::test
