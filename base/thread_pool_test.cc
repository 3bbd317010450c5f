#include "narrowmm/base/thread_pool.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/base/config.h"
#include "gtest/gtest.h"

namespace narrowmm {
namespace {

using Idle = ThreadPool::Idle;

TEST(UsableCoresTest, FollowsTheCallersAffinity) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCores(), 1);
  }).join();
}

bool RunsEachOnce(ThreadPool& pool, int count) {
  std::vector<int> runs(count);
  pool.ParallelFor(count, [&](int i) { ++runs[i]; });
  return runs == std::vector<int>(count, 1);
}

// Calls use(task) on each of the pool's threads: no task ends until all began.
template <typename Use>
void OnEveryThread(ThreadPool& pool, Use use) {
  std::atomic<int> absent = pool.Concurrency();
  pool.ParallelFor(pool.Concurrency(), [&](int task) {
    for (--absent; absent > 0;) std::this_thread::yield();
    use(task);
  });
}

// Whether `check` returns true in a child of fork, which is not left to hang.
template <typename Check>
bool HoldsInChild(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

// A thread that spins, even if it yields, is never seen asleep.
bool FallsAsleep(const std::string& thread) {
  for (int look = 0; look < 5000; ++look) {
    std::string id, name, state;
    std::ifstream("/proc/" + thread + "/stat") >> id >> name >> state;
    if (state == "S") return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

void ExpectHelpersToSleep(ThreadPool& pool) {
  std::vector<std::string> ids(pool.Concurrency());
  OnEveryThread(pool, [&](int task) {
    std::ifstream("/proc/thread-self/stat") >> ids[task];
  });
  for (size_t i = 1; i < ids.size(); ++i) ASSERT_TRUE(FallsAsleep(ids[i]));
}

class ThreadPoolTest : public ::testing::TestWithParam<Idle> {};

INSTANTIATE_TEST_SUITE_P(, ThreadPoolTest,
                         ::testing::Values(Idle::kSleep, Idle::kSpin));

TEST_P(ThreadPoolTest, RunsEachTaskOnce) {
  for (const int threads : {-1, 1, 2, 7}) {
    ThreadPool pool(threads, GetParam());
    EXPECT_EQ(pool.Concurrency(), threads < 1 ? 1 : threads);
    for (int loop = 0; loop < 3000; ++loop) {
      ASSERT_TRUE(RunsEachOnce(pool, loop % 10)) << threads << " threads";
    }
  }
}

TEST_P(ThreadPoolTest, WakesEveryThreadAndWaitsForTheLast) {
  for (const int threads : {2, 5}) {
    ThreadPool pool(threads, GetParam());
    for (int loop = 0; loop < 200; ++loop) {
      std::atomic<int> finished = 0;
      OnEveryThread(pool, [&](int task) {
        std::this_thread::sleep_for(std::chrono::microseconds(task * loop));
        ++finished;
      });
      ASSERT_EQ(finished, threads);
    }
  }
}

TEST_P(ThreadPoolTest, ServesCallsFromInsideItself) {
  ThreadPool pool(2, GetParam());
  OnEveryThread(pool, [&](int) { EXPECT_TRUE(RunsEachOnce(pool, 2)); });
}

TEST_P(ThreadPoolTest, WorksAndEndsInAChildOfFork) {
  auto pool = std::make_unique<ThreadPool>(2, GetParam());
  if (GetParam() == Idle::kSleep) ExpectHelpersToSleep(*pool);
  EXPECT_TRUE(HoldsInChild([&] {
    for (int loop = 0; loop < 100; ++loop) {
      if (!RunsEachOnce(*pool, 2)) return false;
    }
    pool.reset();
    return true;
  }));
  EXPECT_TRUE(RunsEachOnce(*pool, 2));
}

TEST_P(ThreadPoolTest, MoreThreadsThanCoresDoNotSpin) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    ThreadPool pool(8, GetParam());
    ExpectHelpersToSleep(pool);
  }).join();
}

TEST_P(ThreadPoolTest, RunsWithTheThreadsThatFitAndLeavesRoom) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "a sanitizer needs more address space than this allows";
#endif
  EXPECT_TRUE(HoldsInChild([] {
    uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * getpagesize() + (rlim_t{160} << 20);
    const rlimit limit = {bytes, bytes};
    if (setrlimit(RLIMIT_AS, &limit) != 0) return false;
    ThreadPool pool(1000, GetParam());
    std::vector<int> runs(8 << 20);
    OnEveryThread(pool, [&](int task) { ++runs[task]; });
    const int threads = pool.Concurrency();
    return threads > 1 && threads < 1000 && runs[threads - 1] == 1;
  }));
}

}  // namespace
}  // namespace narrowmm
