#include "narrowmm/llama_cpp/program.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "narrowmm/llama_cpp/schedule.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

// A small step with a lane to itself is shared out after all from this cost.
constexpr int64_t kLeastSharedCost = 4 << 10;

size_t WorkBytesOf(const Step& step, int threads) {
  if (!step.work_bytes) return 0;
  const absl::StatusOr<size_t> bytes = step.work_bytes(threads);
  if (!bytes.ok()) Abort(*step.node, bytes.status().message());
  return RoundUp(static_cast<int64_t>(*bytes), kCacheLine);
}

// ggml does not align its work memory, so we ask for a line more.
absl::Span<std::byte> WorkOf(const Thread& thread) {
  return thread.work.subspan(BytesToAlign(thread.work.data(), kCacheLine));
}

void RunPhase(const Step& step, const Thread& thread, int phase) {
  const absl::Status status = step.run(thread, phase);
  if (!status.ok()) Abort(*step.node, status.message());
}

}  // namespace

Program::Program(std::vector<Step> steps) : steps_(std::move(steps)) {
  std::vector<Demands> demands;
  demands.reserve(steps_.size());
  for (const Step& step : steps_) demands.push_back(step.demands);
  const std::vector<Turn> turns = Schedule(demands);
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto [first, lane] = turns[i];
    const size_t end = first + demands[i].phases;
    if (stages_.size() < end) stages_.resize(end);
    for (int phase = 0; phase < demands[i].phases; ++phase) {
      stages_[first + phase].entries.push_back({i, phase, lane});
    }
  }
  for (Stage& stage : stages_) Finish(stage);
}

void Program::Finish(Stage& stage) const {
  std::vector<Entry>& entries = stage.entries;
  // The lanes go first. The other threads claim more of a product meanwhile.
  const auto shared =
      std::stable_partition(entries.begin(), entries.end(),
                            [](Entry e) { return e.lane != kNoLane; });
  stage.is_shared = shared != entries.end();
  for (auto entry = entries.begin(); entry != shared; ++entry) {
    if (steps_[entry->step].cost >= kLeastSharedCost &&
        std::count_if(entries.begin(), shared, [&](Entry other) {
          return other.lane == entry->lane;
        }) == 1) {
      entry->lane = kNoLane;
    }
  }
}

// A step takes the first gap that fits, and keeps it until its last stage ends.
void Program::Allot(int threads) {
  threads_ = threads;
  work_bytes_ = 0;
  allotments_.assign(steps_.size(), {0, 0});
  std::map<size_t, size_t> taken;  // From each start to its end.
  for (const Stage& stage : stages_) {
    for (const Entry& entry : stage.entries) {
      const size_t bytes =
          entry.phase == 0 ? WorkBytesOf(steps_[entry.step], threads) : 0;
      if (bytes == 0) continue;
      size_t offset = 0;
      for (const auto& [start, end] : taken) {
        if (offset + bytes <= start) break;
        offset = end;
      }
      allotments_[entry.step] = {offset, bytes};
      taken[offset] = offset + bytes;
      work_bytes_ = std::max(work_bytes_, offset + bytes);
    }
    for (const Entry& entry : stage.entries) {
      const auto [offset, bytes] = allotments_[entry.step];
      if (bytes > 0 && entry.phase == steps_[entry.step].demands.phases - 1) {
        taken.erase(offset);
      }
    }
  }
}

const Node* Program::OpaqueNodeOf(size_t stage) const {
  const Step& first = steps_[stages_[stage].entries.front().step];
  return first.demands.is_opaque ? first.node : nullptr;
}

bool Program::IsShared(size_t stage) const { return stages_[stage].is_shared; }

size_t Program::WorkBytes(int threads) {
  if (threads_ != threads) Allot(threads);
  return work_bytes_ + kCacheLine;
}

void Program::Run(size_t stage, const Thread& thread) const {
  for (const auto [step, phase, lane] : stages_[stage].entries) {
    if (lane != kNoLane && lane % thread.count != thread.index) continue;
    const auto [offset, bytes] = allotments_[step];
    const absl::Span<std::byte> work = WorkOf(thread).subspan(offset, bytes);
    RunPhase(steps_[step],
             lane == kNoLane ? Thread{thread.index, thread.count, work}
                             : Thread{0, 1, work},
             phase);
  }
}

size_t WorkBytesAlone(const Step& step, int threads) {
  return WorkBytesOf(step, threads) + kCacheLine;
}

void RunAlone(const Step& step, const Thread& thread,
              absl::FunctionRef<void()> barrier) {
  for (int phase = 0; phase < step.demands.phases; ++phase) {
    if (phase > 0) barrier();
    RunPhase(step, {thread.index, thread.count, WorkOf(thread)}, phase);
  }
}

}  // namespace narrowmm::llama_cpp
