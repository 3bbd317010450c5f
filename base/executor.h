#ifndef NARROWMM_BASE_EXECUTOR_H_
#define NARROWMM_BASE_EXECUTOR_H_

#include "absl/functional/function_ref.h"

namespace narrowmm {

// How the library borrows the host's threads. Implement it over your own pool,
// or use ThreadPool. Results never depend on the executor.
class Executor {
 public:
  virtual ~Executor() = default;

  // How many tasks can run at once, the calling thread included.
  virtual int Concurrency() const = 0;

  // Calls task(0) to task(count - 1), once each, and returns when all have.
  // Tasks never wait on each other, so any order on any threads will do.
  // `count` is at most Concurrency().
  virtual void ParallelFor(int count, absl::FunctionRef<void(int)> task) = 0;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_EXECUTOR_H_
