// Puts a graph's steps into as few stages as their memory allows. A barrier
// follows each stage, and with many cores it costs more than a small step does.

#ifndef NARROWMM_LLAMA_CPP_SCHEDULE_H_
#define NARROWMM_LLAMA_CPP_SCHEDULE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace narrowmm::llama_cpp {

// Some addresses. ggml reuses memory, so these say more than a graph's edges.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

constexpr bool Overlap(Extent a, Extent b) {
  return a.begin < b.end && b.begin < a.end;
}

// What the schedule must know of a step.
struct Demands {
  std::vector<Extent> reads = {};
  std::vector<Extent> writes = {};
  // It takes this many consecutive stages.
  int phases = 1;
  // Says that the first of several phases touches only `early_reads`.
  bool starts_early = false;
  Extent early_reads = {};
  // One thread may run all of it. Such a step has one phase.
  bool is_small = false;
  // Nothing is known of it, so it gets a stage to itself.
  bool is_opaque = false;
};

inline constexpr int kNoLane = -1;

struct Turn {
  int first_stage;
  // The small steps of a lane follow each other on one thread, in the graph's
  // order. A stage's lanes count from 0, and other steps have kNoLane.
  int lane;
};

// A turn for each step, such that the result is that of running them in order.
std::vector<Turn> Schedule(absl::Span<const Demands> steps);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_SCHEDULE_H_
