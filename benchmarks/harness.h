// Times jobs in short rounds that alternate with the limit that binds them, so
// that `share` holds on a noisy machine. With --threads, each round runs on one
// thread as well, and `speedup` is the ratio.

#ifndef NARROWMM_BENCHMARKS_HARNESS_H_
#define NARROWMM_BENCHMARKS_HARNESS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "narrowmm/base/context.h"
#include "narrowmm/benchmarks/limits.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/timing.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::bench {

struct Job {
  std::function<absl::Status(Context*)> run;
  double
      operations;  // In one run; 0 for a job that is measured in bytes alone.
  Limit limit;
  int64_t bytes = 0;      // Moved by one run, where the limit is a bandwidth.
  int64_t footprint = 0;  // Of all runs, if that is more than `bytes`.
  // One on `operations`, beside a bandwidth. `share` is of the one that binds.
  std::optional<Limit> also_limit = std::nullopt;
};

// Each benchmark defines this, and calls AddJob from it.
void AddJobs();

// `make` is called only if the job is selected.
void AddJob(const std::string& name, const std::function<Job()>& make);

// What the flags say.
Isa ChosenIsa();
std::vector<std::vector<int64_t>> ChosenShapes();

// A matrix as the library would allocate it, shared so that a Job can keep it.
template <typename T>
auto SharedMatrix(int64_t rows, int64_t cols) {
  return std::make_shared<internal::OwnedMatrix<T>>(
      internal::OwnedMatrix<T>::Allocate(rows, cols).value());
}

inline auto SharedGaussians(int64_t rows, int64_t cols) {
  const auto matrix = SharedMatrix<float>(rows, cols);
  test::Random random(rows * cols);
  std::generate_n(matrix->view().data(), rows * cols,
                  [&] { return random.Gaussian(); });
  return matrix;
}

}  // namespace narrowmm::bench

#endif  // NARROWMM_BENCHMARKS_HARNESS_H_
