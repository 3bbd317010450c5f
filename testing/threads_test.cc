// A result does not depend on the host's threads. --config=tsan checks that
// they do not race either.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/jobs.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {
namespace {

// A pool as hosts have them: one queue, and a thread that waits for its tasks
// runs whatever is queued meanwhile, which may be another call's.
class QueuePool final : public Executor {
 public:
  explicit QueuePool(int workers) {
    threads_.reserve(workers);
    for (int i = 0; i < workers; ++i) {
      threads_.emplace_back([this] { WorkWhile(open_); });
    }
  }
  ~QueuePool() override {
    open_ = 0;
    for (std::thread& thread : threads_) thread.join();
  }

  int Concurrency() const override { return threads_.size() + 1; }

  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
    std::atomic<int> left = count;
    for (int i = 0; i < count; ++i) {
      const std::lock_guard lock(mutex_);
      queue_.emplace_back([&left, task, i] {
        task(i);
        --left;
      });
    }
    WorkWhile(left);
  }

 private:
  void WorkWhile(const std::atomic<int>& nonzero) {
    while (nonzero != 0) {
      std::unique_lock lock(mutex_);
      if (queue_.empty()) {
        lock.unlock();
        std::this_thread::yield();
        continue;
      }
      const std::function<void()> next = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      next();
    }
  }

  std::atomic<int> open_ = 1;
  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::thread> threads_;
};

class ThreadsTest : public ::testing::TestWithParam<Family> {
 protected:
  // Calls body(check) for several jobs, where check(executor) runs the job with
  // a context of its own and expects the result that one thread gives.
  template <typename Body>
  static void ForEachJob(const Body& body) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const Job job = GetParam().make_job({seed, /*large=*/true}, nullptr);
      const uint64_t expected = Must(job(nullptr));
      body([&](Executor* executor) {
        Context context(executor);
        EXPECT_EQ(Must(job(&context)), expected) << "seed " << seed;
      });
    }
  }

  static void CallFromInside(Executor& pool) {
    ForEachJob([&](const auto& check) {
      pool.ParallelFor(pool.Concurrency(), [&](int) { check(&pool); });
    });
  }
};

INSTANTIATE_TEST_SUITE_P(, ThreadsTest, ::testing::ValuesIn(AllFamilies()),
                         [](const auto& test) { return test.param.name; });

TEST_P(ThreadsTest, SerialAndOversubscribedExecutors) {
  for (FakeExecutor& executor : VariedExecutors()) {
    ForEachJob([&](const auto& check) { check(&executor); });
    EXPECT_GT(executor.calls(), 0);
  }
}

TEST_P(ThreadsTest, EachJobGoesThroughItsContextInAnyOrder) {
  constexpr int kJobs = 12;
  int shared = 0;
  for (uint64_t seed = 0; seed < kJobs; ++seed) {
    const Job job = GetParam().make_job({seed, /*large=*/true}, nullptr);
    Context context;
    TaskProbe probe(context, 5,
                    seed % 2 == 0 ? TaskProbe::Order::kBackward
                                  : TaskProbe::Order::kScattered);
    probe.Record();
    EXPECT_EQ(Must(job(&context)), Must(job(nullptr))) << "seed " << seed;
    EXPECT_FALSE(probe.loops().empty()) << "seed " << seed;
    shared += probe.shared_loops() > 0 ? 1 : 0;
  }
  // A few jobs are of one row, or of a few channels.
  EXPECT_GE(shared, kJobs / 2);
}

TEST_P(ThreadsTest, OneContextInManyCallsIsRightOrRefused) {
  const Job job = GetParam().make_job({0, /*large=*/true}, nullptr);
  const uint64_t expected = Must(job(nullptr));
  Context context;
  FakeExecutor(4, FakeExecutor::Order::kThreads).ParallelFor(4, [&](int) {
    for (int i = 0; i < 5; ++i) {
      const absl::StatusOr<uint64_t> hash = job(&context);
      EXPECT_TRUE(hash.ok() ? *hash == expected
                            : absl::IsFailedPrecondition(hash.status()))
          << hash.status();
    }
  });
}

TEST_P(ThreadsTest, AShareIsTakenOrRefusedButNeverIgnored) {
  const Job job = GetParam().make_job({0, /*large=*/true}, nullptr);
  Context context;
  context.set_share(ThreadShare{2, 2, 0});
  EXPECT_THAT(job(&context), FailsWith("share"));
}

TEST_P(ThreadsTest, WeightsArePackedAlikeOnManyThreads) {
  ThreadPool pool(3);
  Context context(&pool);
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const JobSpec spec = {seed, /*large=*/true};
    EXPECT_EQ(Must(GetParam().make_job(spec, &context)(nullptr)),
              Must(GetParam().make_job(spec, nullptr)(nullptr)));
  }
}

TEST_P(ThreadsTest, ManyThreadsShareWeightsAndOnePool) {
  ThreadPool pool(2);
  FakeExecutor callers(6, FakeExecutor::Order::kThreads);
  ForEachJob([&](const auto& check) {
    callers.ParallelFor(6, [&](int i) { check(i % 2 == 0 ? &pool : nullptr); });
  });
}

TEST_P(ThreadsTest, CallsFromInsideTheHostsPool) {
  QueuePool pool(2);
  CallFromInside(pool);
}

TEST_P(ThreadsTest, CallsFromInsideThreadPool) {
  ThreadPool pool(3);
  CallFromInside(pool);
}

}  // namespace
}  // namespace narrowmm::test
