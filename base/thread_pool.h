#ifndef NARROWMM_BASE_THREAD_POOL_H_
#define NARROWMM_BASE_THREAD_POOL_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "narrowmm/base/executor.h"

namespace narrowmm {

// How many threads can run at once, within the caller's affinity and the
// container's CPU quota. It is at least 1.
int UsableCores();

// An Executor for programs that have no pool of their own. It is thread-safe:
// a call that finds the pool busy runs on its own thread alone. So does a call
// in a child of fork, which must make a new pool to have threads again.
class ThreadPool final : public Executor {
 public:
  // What the threads do between calls. They sleep in either case if, when the
  // pool is made, they outnumber the cores that the caller's affinity and the
  // container's CPU quota allow.
  enum class Idle {
    kSleep,  // Costs nothing while idle, and microseconds to wake.
    kSpin,   // Answers at once, and keeps its cores busy.
  };

  // `threads` counts the caller, so 1 or less starts no thread. Concurrency()
  // tells how many there are: up to 1024, and fewer than asked for if the
  // system refuses more.
  explicit ThreadPool(int threads, Idle idle = Idle::kSleep);
  ~ThreadPool() override;

  int Concurrency() const override;
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_THREAD_POOL_H_
