#include "narrowmm/internal/runtime/cpu_budget.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace narrowmm::internal {
namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

// Without a quota, version 1 has -1 in its place and version 2 has "max".
double QuotaOfGroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  std::ifstream(folder + "/cpu.max") >> quota >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

// A group is bound by all that hold it. In a container, the top one is its own.
double LeastQuota(const std::string& mount, std::string group) {
  double least = QuotaOfGroup(mount);
  for (; group.find('/') != std::string::npos; group.resize(group.rfind('/'))) {
    least = std::min(least, QuotaOfGroup(mount + group));
  }
  return least;
}

int AllowedCores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    return CPU_COUNT(&cores);
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

double UsableCpus() { return std::min<double>(AllowedCores(), QuotaCpus()); }

double QuotaCpus(const std::string& root) {
  double least = kNoQuota;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:GROUP, and version 2's lists no controller.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty() ||
        absl::StrContains("," + fields[1] + ",", ",cpu,")) {
      least = std::min(
          least, LeastQuota(root + "/sys/fs/cgroup/" + fields[1], fields[2]));
    }
  }
  return least;
}

}  // namespace narrowmm::internal
