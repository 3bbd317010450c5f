#include "narrowmm/internal/os/budget.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace narrowmm::internal {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

bool Lists(const std::string& list, const std::string& word) {
  return absl::StrContains("," + list + ",", "," + word + ",");
}

// The process's group in version 2's hierarchy, or in that of version 1 which
// has `controller`. Each line is NUMBER:CONTROLLERS:GROUP.
std::string OwnGroup(const std::string& root, bool is_version_2,
                     const std::string& controller) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 &&
        (is_version_2 ? fields[1].empty() : Lists(fields[1], controller))) {
      return fields[2];
    }
  }
  return "";
}

// The least limit_of(folder) among the groups that hold the process, since all
// of them bind it.
double LeastLimit(const std::string& root, const std::string& controller,
                  double (*limit_of)(const std::string& folder)) {
  double least = kNoLimit;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID PARENT DEVICE TOP_GROUP MOUNT_POINT ... - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup2" &&
        (type != "cgroup" || !Lists(fields.back(), controller))) {
      continue;
    }
    const std::string mount = root + fields[4];
    std::string group = OwnGroup(root, type == "cgroup2", controller);
    // A container may see only its own part of the hierarchy.
    if (fields[3] != "/") group = absl::StripPrefix(group, fields[3]);
    least = std::min(least, limit_of(mount));
    for (; absl::StrContains(group, '/'); group.resize(group.rfind('/'))) {
      least = std::min(least, limit_of(mount + group));
    }
  }
  return least;
}

// Without a quota, version 1 has -1 in its place and version 2 has "max".
double QuotaOfGroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  std::ifstream(folder + "/cpu.max") >> quota >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : kNoLimit;
}

// The number after the word `label` in a file.
double NumberAfter(absl::string_view label, const std::string& path,
                   double otherwise = 0) {
  std::ifstream file(path);
  double number = 0;
  for (std::string word; file >> word;) {
    if (word == label && file >> number) return number;
  }
  return otherwise;
}

double MemoryLeftInGroup(const std::string& folder) {
  double limit = 0;
  std::ifstream(folder + "/memory.max") >> limit;
  std::ifstream(folder + "/memory.limit_in_bytes") >> limit;
  if (limit == 0) return kNoLimit;
  // Versions 2 and 1 have a name each for what no file backs.
  const std::string statistics = folder + "/memory.stat";
  return limit - NumberAfter("anon", statistics) -
         NumberAfter("total_rss", statistics);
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
  return LeastLimit(root, "cpu", QuotaOfGroup);
}

double AvailableMemory(const std::string& root) {
  return std::min(
      1024 * NumberAfter("MemAvailable:", root + "/proc/meminfo", kNoLimit),
      LeastLimit(root, "memory", MemoryLeftInGroup));
}

double LockedMemory(const std::string& root) {
  return 1024 * NumberAfter("VmLck:", root + "/proc/self/status");
}

}  // namespace narrowmm::internal
