#include "narrowmm/internal/runtime/call.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <thread>
#include <vector>

#include "narrowmm/base/thread_pool.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::internal {
namespace {

using ::testing::Each;

TEST(CallTest, SmallJobsStayOnOneThread) {
  test::FakeExecutor executor(8, test::FakeExecutor::Order::kSerial);
  Context context(&executor);
  EXPECT_EQ(Call(&context).Workers(1e3), 1);
  EXPECT_EQ(Call(&context).Workers(1e9), 8);
  EXPECT_EQ(Call(nullptr).Workers(1e9), 1);
}

TEST(CallTest, AnImpossibleAllocationIsAStatus) {
  EXPECT_EQ(Call(nullptr).Scratch(size_t{1} << 60).status().code(),
            absl::StatusCode::kResourceExhausted);
}

TEST(CallTest, ScratchServesOneCallAtATime) {
  Context context;
  {
    Call first(&context);
    ASSERT_OK(first.Scratch(64).status());
    EXPECT_THAT(Call(&context).Scratch(64),
                test::FailsWith("in use by another call"));
    EXPECT_THAT(Call(&context).Scratch(64),
                test::FailsWith("in use by another call"));
  }
  EXPECT_OK(Call(&context).Scratch(64).status());
}

TEST(CallTest, AProbeTimesEachTask) {
  Context context;
  test::TaskProbe probe(context, 3, test::TaskProbe::Order::kBackward);
  probe.Record();
  std::vector<int64_t> order;
  Call(&context).Run(3, 4, [&](int, int64_t i) {
    order.push_back(i);
    if (i == 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  });
  EXPECT_THAT(order, ::testing::ElementsAre(3, 2, 1, 0));
  ASSERT_EQ(probe.loops().size(), 1);
  EXPECT_GE(probe.loops()[0].seconds[1], 0.002);
}

TEST(ShareTest, AThreadThatIsFreeTakesOverFromTheOthers) {
  alignas(kCacheLine) std::byte scratch[2 * kCacheLine];
  std::vector<int> prepared_by(4, -1);
  std::vector<int> run_by(6, -1);
  for (const int phase : {0, 1}) {
    for (const int thread : {1, 0, 2}) {
      Context context;
      context.set_scratch(absl::MakeSpan(scratch));
      context.set_share(ThreadShare{thread, 3, phase});
      Call call(&context, Call::kShareable);
      ASSERT_OK(call.Scratch(kCacheLine).status());
      call.RunFirst(3, 4,
                    [&](int worker, int64_t i) { prepared_by[i] = worker; });
      call.Run(3, 6, [&](int worker, int64_t i) { run_by[i] = worker; });
    }
    if (phase == 0) {
      EXPECT_THAT(prepared_by, ::testing::ElementsAre(0, 1, 2, 0));
      EXPECT_THAT(run_by, Each(-1));
    }
  }
  EXPECT_THAT(run_by, ::testing::ElementsAre(0, 1, 2, 1, 1, 1));
}

TEST(ShareTest, MistakesAreNamed) {
  Context context;
  const auto check = [&](ThreadShare share,
                         Call::Kind kind = Call::kShareable) {
    context.set_share(share);
    return Call(&context, kind).CheckedIsa();
  };
  EXPECT_THAT(check({2, 2, 0}), test::FailsWith("thread 2 of 2"));
  EXPECT_THAT(check({-1, 2, 0}), test::FailsWith("thread -1 of 2"));
  EXPECT_THAT(check({0, 2, 2}), test::FailsWith("phases go from 0 to 1"));
  EXPECT_THAT(check({0, 2, 0}, Call::kOther), test::FailsWith("only products"));
  EXPECT_THAT(Call(&context, Call::kShareable).Scratch(64),
              test::FailsWith("must be lent"));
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
