// Timing a call, for the CLI's report and for the benchmarks.

#ifndef NARROWMM_INTERNAL_RUNTIME_TIMING_H_
#define NARROWMM_INTERNAL_RUNTIME_TIMING_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

namespace narrowmm::bench {

// Calls `body` once to warm the caches, then for about `budget` seconds.
// Returns the mean time of those later calls.
template <typename Body>
double SecondsPerCall(Body body, double budget) {
  using Clock = std::chrono::steady_clock;
  body();
  const Clock::time_point start = Clock::now();
  // The batches grow, so that reading the clock does not weigh on a short call.
  for (int64_t calls = 0;;) {
    for (const int64_t end = calls + calls / 4 + 1; calls < end; ++calls) {
      body();
    }
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (elapsed.count() >= budget) {
      return elapsed.count() / static_cast<double>(calls);
    }
  }
}

// `values` is not empty.
inline double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace narrowmm::bench

#endif  // NARROWMM_INTERNAL_RUNTIME_TIMING_H_
