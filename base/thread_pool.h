#ifndef NARROWMM_BASE_THREAD_POOL_H_
#define NARROWMM_BASE_THREAD_POOL_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "narrowmm/base/executor.h"

namespace narrowmm {

// An Executor for programs that have no pool of their own. It is thread-safe:
// a call that finds the pool busy runs on its own thread alone.
class ThreadPool final : public Executor {
 public:
  // What the threads do between calls.
  enum class Idle {
    kSleep,  // Costs nothing while idle, and microseconds to wake.
    kSpin,   // Answers at once, and keeps its cores busy.
  };

  // `threads` counts the caller, so 1 or less starts no thread. Concurrency()
  // tells how many there are, which may be fewer than asked for.
  explicit ThreadPool(int threads, Idle idle = Idle::kSleep);
  ~ThreadPool() override;

  int Concurrency() const override;
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_THREAD_POOL_H_
