// A result does not depend on where its matrices lie in memory.

#include <cstdint>
#include <initializer_list>

#include "gtest/gtest.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/jobs.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {
namespace {

NARROWMM_ISA_SUITE(PlacementTest);

void ExpectSameResults(JobSpec spec,
                       std::initializer_list<Placement> placements,
                       Context* context, Context* baseline) {
  for (const Family& family : AllFamilies()) {
    spec.placement = {};
    const uint64_t expected = Must(family.make_job(spec, baseline)(baseline));
    for (const Placement& placement : placements) {
      spec.placement = placement;
      EXPECT_EQ(Must(family.make_job(spec, context)(context)), expected)
          << family.name << ", seed " << spec.seed << ", gap " << placement.gap;
    }
  }
}

// A matrix that ends at its guard page starts wherever its size puts it, so the
// gaps vary the alignment too.
TEST_P(PlacementTest, AnyStrideAndAlignment) {
  for (uint64_t seed = 1000; seed < 1200; ++seed) {
    const int64_t gap = 1 + seed % 37;
    ExpectSameResults(
        {seed}, {{0, Edge::kStart}, {gap, Edge::kStart}, {gap, Edge::kEnd}},
        &context_, &baseline_);
  }
}

TEST_P(PlacementTest, LargeJobs) {
  for (uint64_t seed = 2000; seed < 2004; ++seed) {
    ExpectSameResults({seed, /*large=*/true}, {{3, Edge::kEnd}}, &context_,
                      &baseline_);
  }
}

// With the first gap, offsets pass 2^31 and 2^32 after a few rows. With the
// others, a single stride does.
TEST_P(PlacementTest, OffsetsPast32Bits) {
  constexpr int64_t kTwoTo31 = int64_t{1} << 31;
  for (uint64_t seed = 3000; seed < 3040; ++seed) {
    ExpectSameResults({seed},
                      {{kTwoTo31 / 4 + 1}, {kTwoTo31}, {2 * kTwoTo31 + 5}},
                      &context_, &baseline_);
  }
}

}  // namespace
}  // namespace narrowmm::test
