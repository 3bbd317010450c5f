// Timing a call, for the program's report and for the benchmarks.

#ifndef NARROWMM_INTERNAL_RUNTIME_TIMING_H_
#define NARROWMM_INTERNAL_RUNTIME_TIMING_H_

#include <chrono>
#include <cstdint>
#include <string>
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
double Median(std::vector<double> values);

// The CPU's model as the operating system reports it.
std::string CpuName();

}  // namespace narrowmm::bench

#endif  // NARROWMM_INTERNAL_RUNTIME_TIMING_H_
