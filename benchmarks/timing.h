#ifndef NARROWMM_BENCHMARKS_TIMING_H_
#define NARROWMM_BENCHMARKS_TIMING_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace narrowmm::bench {

// Calls `body` once to warm the caches, then for about `budget` seconds.
// Returns the mean time of those later calls.
double SecondsPerCall(absl::FunctionRef<void()> body, double budget);

// `values` is not empty.
double Median(std::vector<double> values);

// The CPU's model as the operating system reports it.
std::string CpuName();

}  // namespace narrowmm::bench

#endif  // NARROWMM_BENCHMARKS_TIMING_H_
