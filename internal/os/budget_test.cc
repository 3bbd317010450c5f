#include "narrowmm/internal/os/budget.h"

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

constexpr char kMounts[] =
    "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
    "30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
    "31 21 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 21 0:28 /docker/f00d /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup "
    "rw,cpuacct,cpu\n"
    "33 21 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";

using Files = std::map<std::string, std::string>;

// The root of a machine with 8 MiB available. `files` are under /sys/fs/cgroup.
std::string MachineWith(const std::string& groups, const Files& files) {
  const std::filesystem::path root = ::testing::TempDir() + "/machine";
  std::filesystem::remove_all(root);
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/self/cgroup", groups);
  write("proc/self/mountinfo", kMounts);
  write("proc/self/status", "VmSize:\t 9 kB\nVmLck:\t 4 kB\n");
  write("proc/meminfo", "MemFree: 1 kB\nMemAvailable: 8192 kB\n");
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return root;
}

double QuotaWith(const std::string& groups, const Files& files) {
  return QuotaCpus(MachineWith(groups, files));
}

TEST(BudgetTest, Version2) {
  EXPECT_EQ(QuotaWith("0::/\n", {{"cpu.max", "150000 100000\n"}}), 1.5);
  EXPECT_EQ(QuotaWith("0::/\n", {{"cpu.max", "max 100000\n"}}), INFINITY);
}

TEST(BudgetTest, Version1) {
  const auto quota = [](const std::string& microseconds) {
    return QuotaWith("5:cpuset:/\n4:cpu,cpuacct:/docker/f00d\n0::/\n",
                     {{"cpu,cpuacct/cpu.cfs_quota_us", microseconds},
                      {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(quota("50000\n"), 0.5);
  EXPECT_EQ(quota("-1\n"), INFINITY);
}

TEST(BudgetTest, TheMountIsFoundWhateverItIsCalled) {
  EXPECT_EQ(QuotaWith("4:cpuacct,cpu:/docker/f00d/job\n",
                      {{"cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n"},
                       {"cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}}),
            0.5);
}

TEST(BudgetTest, MemoryIsTheLeastThatTheMachineAndTheGroupsLeave) {
  EXPECT_EQ(AvailableMemory(MachineWith("0::/\n", {{"memory.max", "max\n"}})),
            8 << 20);
  EXPECT_EQ(AvailableMemory(MachineWith(
                "0::/a/b\n", {{"a/memory.max", "5000\n"},
                              {"a/memory.stat", "anon 1000\nfile 3000\n"}})),
            4000);
  EXPECT_EQ(AvailableMemory(MachineWith(
                "3:memory:/a\n",
                {{"memory/a/memory.limit_in_bytes", "5000\n"},
                 {"memory/a/memory.stat", "rss 1\ntotal_rss 2000\n"}})),
            3000);
  EXPECT_EQ(AvailableMemory("/no such machine"), INFINITY);
  EXPECT_EQ(LockedMemory(MachineWith("", {})), 4096);
}

TEST(BudgetTest, TheTightestGroupAroundTheProcessBinds) {
  EXPECT_EQ(QuotaWith("0::/a/b/c\n", {{"a/cpu.max", "400000 100000\n"},
                                      {"a/b/cpu.max", "200000 100000\n"},
                                      {"a/b/c/cpu.max", "300000 100000\n"},
                                      {"a/other/cpu.max", "1000 100000\n"}}),
            2);
}

TEST(BudgetTest, NoGroupsMeanNoQuota) {
  EXPECT_EQ(QuotaWith("", {}), INFINITY);
}

TEST(BudgetTest, APinnedThreadHasOneCore) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCpus(), std::fmin(1, QuotaCpus()));
  }).join();
}

}  // namespace
}  // namespace narrowmm::internal
