#include "narrowmm/internal/runtime/call.h"

#include <atomic>
#include <cstdint>
#include <set>
#include <vector>

#include "narrowmm/base/thread_pool.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::internal {
namespace {

using ::testing::Each;

TEST(CallTest, SmallJobsStayOnOneThread) {
  test::FakeExecutor executor(8, test::FakeExecutor::Order::kSerial);
  const Context context(&executor);
  EXPECT_EQ(CountWorkers(&context, 1e3), 1);
  EXPECT_EQ(CountWorkers(&context, 1e9), 8);
  EXPECT_EQ(CountWorkers(nullptr, 1e9), 1);
}

TEST(CallTest, AnImpossibleAllocationIsAStatus) {
  EXPECT_EQ(Call(nullptr).Scratch(size_t{1} << 60).status().code(),
            absl::StatusCode::kResourceExhausted);
}

TEST(ThreadPoolTest, RunsEachTaskOnceEvenFromInsideItself) {
  for (const auto idle : {ThreadPool::Idle::kSleep, ThreadPool::Idle::kSpin}) {
    ThreadPool pool(2, idle);
    std::vector<int> runs(200);
    pool.ParallelFor(2, [&](int outer) {
      Context context(&pool);
      Call(&context).Run(
          2, 100, [&](int, int64_t i) { ++runs[int64_t{outer} * 100 + i]; });
    });
    EXPECT_THAT(runs, Each(1));
  }
}

TEST(ValidateTest, OverlapMeansASharedElement) {
  float memory[400];
  test::Random random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    MatrixView<float> views[2];
    std::set<const float*> elements;
    size_t count = 0;
    for (MatrixView<float>& view : views) {
      const int64_t cols = random.Int(0, 5);
      view = {memory + random.Int(0, 30), random.Int(0, 6), cols,
              cols + random.Int(0, 9)};
      for (int64_t i = 0; i < view.rows() * cols; ++i, ++count) {
        elements.insert(&view(i / cols, i % cols));
      }
    }
    ASSERT_EQ(CheckOperands({"a", views[0]}, {{"b", views[1]}}).ok(),
              elements.size() == count)
        << trial;
  }
}

}  // namespace
}  // namespace narrowmm::internal
