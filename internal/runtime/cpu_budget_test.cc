#include "narrowmm/internal/runtime/cpu_budget.h"

#include <sched.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include "gtest/gtest.h"

namespace narrowmm::internal {
namespace {

// `files` are under /sys/fs/cgroup.
double QuotaWith(const std::string& groups,
                 const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = ::testing::TempDir() + "/machine";
  std::filesystem::remove_all(root);
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return QuotaCpus(root);
}

TEST(CpuBudgetTest, Version2) {
  EXPECT_EQ(QuotaWith("0::/\n", {{"cpu.max", "150000 100000\n"}}), 1.5);
  EXPECT_EQ(QuotaWith("0::/\n", {{"cpu.max", "max 100000\n"}}), INFINITY);
}

TEST(CpuBudgetTest, Version1) {
  const auto quota = [](const std::string& microseconds) {
    return QuotaWith("5:cpuset:/\n4:cpu,cpuacct:/docker/f00d\n0::/\n",
                     {{"cpu,cpuacct/cpu.cfs_quota_us", microseconds},
                      {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(quota("50000\n"), 0.5);
  EXPECT_EQ(quota("-1\n"), INFINITY);
}

TEST(CpuBudgetTest, TheTightestGroupAroundTheProcessBinds) {
  EXPECT_EQ(QuotaWith("0::/a/b/c\n", {{"a/cpu.max", "400000 100000\n"},
                                      {"a/b/cpu.max", "200000 100000\n"},
                                      {"a/b/c/cpu.max", "300000 100000\n"},
                                      {"a/other/cpu.max", "1000 100000\n"}}),
            2);
}

TEST(CpuBudgetTest, NoGroupsMeanNoQuota) {
  EXPECT_EQ(QuotaWith("", {}), INFINITY);
}

TEST(CpuBudgetTest, APinnedThreadHasOneCore) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCpus(), std::fmin(1, QuotaCpus()));
  }).join();
}

}  // namespace
}  // namespace narrowmm::internal
