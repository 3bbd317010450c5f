#include "narrowmm/llama_cpp/schedule.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace narrowmm::llama_cpp {
namespace {

// A step may overtake this many before it, which is about a layer's worth.
constexpr int kWindow = 48;

bool AnyOverlap(absl::Span<const Extent> some,
                absl::Span<const Extent> others) {
  for (const Extent a : some) {
    for (const Extent b : others) {
      if (Overlap(a, b)) return true;
    }
  }
  return false;
}

bool Conflict(const Demands& a, const Demands& b) {
  return AnyOverlap(a.writes, b.reads) || AnyOverlap(a.reads, b.writes) ||
         AnyOverlap(a.writes, b.writes);
}

class Scheduler {
 public:
  explicit Scheduler(absl::Span<const Demands> steps)
      : steps_(steps), leaders_(steps.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  std::vector<Turn> Run() && {
    const auto count = static_cast<int>(steps_.size());
    for (int i = 0; i < count; ++i) {
      if (i > kWindow) floor_ = std::max(floor_, EndOf(i - kWindow - 1));
      turns_.push_back({steps_[i].is_opaque ? stages_ : Place(i), kNoLane});
      stages_ = std::max(stages_, EndOf(i));
      if (steps_[i].is_opaque) floor_ = stages_;
    }
    std::vector<int> lanes(stages_);
    for (int i = 0; i < count; ++i) {
      if (!steps_[i].is_small) continue;
      const int leader = LeaderOf(i);
      turns_[i].lane =
          leader == i ? lanes[turns_[i].first_stage]++ : turns_[leader].lane;
    }
    return std::move(turns_);
  }

 private:
  int EndOf(int step) const {
    return turns_[step].first_stage + steps_[step].phases;
  }

  // The first step of its lane.
  int LeaderOf(int step) const {
    while (leaders_[step] != step) step = leaders_[step];
    return step;
  }

  // Returns the earliest stage in which it can start.
  int Place(int i) {
    const Demands& step = steps_[i];
    int ready = floor_;
    int early = floor_;
    std::vector<int> companions;
    for (int j = std::max(i - kWindow, 0); j < i; ++j) {
      if (EndOf(j) <= floor_ || !Conflict(steps_[j], step)) continue;
      const bool can_follow = step.is_small && steps_[j].is_small;
      if (can_follow) companions.push_back(j);
      ready = std::max(ready, can_follow ? turns_[j].first_stage : EndOf(j));
      if (AnyOverlap(steps_[j].writes, {step.early_reads})) {
        early = std::max(early, EndOf(j));
      }
    }
    for (const int j : companions) {
      if (turns_[j].first_stage != ready) continue;
      const int a = LeaderOf(i);
      const int b = LeaderOf(j);
      leaders_[std::max(a, b)] = std::min(a, b);
    }
    return step.starts_early ? std::max(ready - 1, early) : ready;
  }

  absl::Span<const Demands> steps_;
  std::vector<int> leaders_;
  std::vector<Turn> turns_;
  int stages_ = 0;
  int floor_ = 0;  // No further step may start before this stage.
};

}  // namespace

std::vector<Turn> Schedule(absl::Span<const Demands> steps) {
  return Scheduler(steps).Run();
}

}  // namespace narrowmm::llama_cpp
