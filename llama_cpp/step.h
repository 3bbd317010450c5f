// The plug-in's way of computing one node of a graph, or a few.

#ifndef NARROWMM_LLAMA_CPP_STEP_H_
#define NARROWMM_LLAMA_CPP_STEP_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/schedule.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {

struct Part {
  int64_t end() const { return first + count; }

  int64_t first;
  int64_t count;
};

// One of the threads that run a step.
struct Thread {
  // Its share of `total` things, which starts at a multiple of `unit`.
  Part PartOf(int64_t total, int64_t unit = 1) const {
    const auto start = [&](int thread) {
      return std::min(CeilDiv(CeilDiv(total, unit) * thread, count) * unit,
                      total);
    };
    return {start(index), start(index + 1) - start(index)};
  }

  int index;
  int count;
  // What the step asked for, on a cache line. It lasts through the phases.
  absl::Span<std::byte> work;
};

struct Step {
  using Run = std::function<absl::Status(const Thread& thread, int phase)>;

  const Node* node;  // What an error names.
  Demands demands;
  // Each thread calls it for each phase, with barriers between them.
  Run run;
  // Its work memory on up to so many threads. Without this it has none.
  std::function<absl::StatusOr<size_t>(int threads)> work_bytes = nullptr;
  // About how many values it passes over.
  int64_t cost = 0;
  // Why its bits may still vary, or null.
  const char* caveat = nullptr;
};

// Among them may be nulls.
using Sources = std::vector<const Node*>;

inline Sources SourcesOf(const Node& node) {
  return {node.src, node.src + kMaxSources};
}

// It reads `sources`, and writes `result`.
Step MakeStep(const Node& result, const Sources& sources, Step::Run run);

// The same in one phase, which is small if `cost` is.
template <typename Run>
Step SimpleStep(const Node& result, const Sources& sources, int64_t cost,
                Run run) {
  // Other cores would take about as long to fetch the values.
  constexpr int64_t kMostSmallCost = 16 << 10;
  Step step =
      MakeStep(result, sources,
               [run = std::move(run)](const Thread& thread, int /*phase*/) {
                 return run(thread);
               });
  step.cost = cost;
  step.demands.is_small = cost <= kMostSmallCost;
  return step;
}

// For calls that a thread makes by itself. It keeps its scratch.
Context* OwnContext();

// For asking how much scratch a call takes that so many threads share.
Context ContextForSizing(int threads);

// For that phase of such a call, whose scratch is the work from `offset` on.
Context SharedContext(const Thread& thread, int phase, size_t offset);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_STEP_H_
