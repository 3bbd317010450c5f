// Running a call's tasks one by one, in a chosen order.

#ifndef NARROWMM_TESTING_TASK_PROBE_H_
#define NARROWMM_TESTING_TASK_PROBE_H_

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "narrowmm/base/context.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/internal/runtime/probe.h"

namespace narrowmm::test {

// Stands in for an executor's threads. Workers take the tasks in rotation, so
// that each one's scratch is used. It allocates nothing unless it is recording.
class TaskProbe final : public internal::Probe, private Executor {
 public:
  enum class Order {
    kForward,
    kBackward,
    kScattered,
    // All of one worker's tasks and then the next one's, so that each finds in
    // the cache what its own core would have there.
    kByWorker,
  };

  // One parallel loop of a call.
  struct Loop {
    int workers;
    std::vector<double> seconds;  // Of each task.
    double elapsed = 0;           // For them all, with the timing.
  };

  TaskProbe(Context& context, int concurrency, Order order)
      : concurrency_(concurrency), order_(order) {
    context.set_executor(this);
    AttachTo(context);
  }

  // From now on, fills in loops() and isas().
  void Record() { recording_ = true; }
  const std::vector<Loop>& loops() const { return loops_; }
  // What each table of kernels that a call took was built for.
  const std::vector<Isa>& isas() const { return isas_; }

  // How many loops had tasks for more than one worker.
  int shared_loops() const { return shared_loops_; }

 private:
  using Clock = std::chrono::steady_clock;

  int Concurrency() const override { return concurrency_; }
  // A call with a probe leaves its executor alone.
  void ParallelFor(int /*count*/,
                   absl::FunctionRef<void(int)> /*task*/) override {
    std::abort();
  }

  void ChoseKernels(Isa isa) override {
    if (recording_) isas_.push_back(isa);
  }

  void RunTasks(int workers, int64_t tasks,
                internal::TaskFunction task) override {
    shared_loops_ += workers > 1 && tasks > 1 ? 1 : 0;
    if (!recording_) return RunInOrder(workers, tasks, task);
    const Clock::time_point loop_start = Clock::now();
    Loop& loop = loops_.emplace_back(Loop{workers, std::vector<double>(tasks)});
    RunInOrder(workers, tasks, [&](int worker, int64_t index) {
      const Clock::time_point start = Clock::now();
      task(worker, index);
      loop.seconds[index] = SecondsSince(start);
    });
    loop.elapsed = SecondsSince(loop_start);
  }

  static double SecondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  void RunInOrder(int workers, int64_t tasks,
                  internal::TaskFunction task) const {
    if (order_ == Order::kByWorker) {
      for (int worker = 0; worker < workers; ++worker) {
        for (int64_t i = worker; i < tasks; i += workers) task(worker, i);
      }
      return;
    }
    for (int64_t turn = 0; turn < tasks; ++turn) {
      task(static_cast<int>(workers - 1 - turn % workers),
           IndexAt(turn, tasks));
    }
  }

  int64_t IndexAt(int64_t turn, int64_t tasks) const {
    // A prime above any count of tasks, so that each comes up once.
    constexpr int64_t kStride = 1'000'000'007;
    if (order_ == Order::kScattered) return (turn + 1) * kStride % tasks;
    return order_ == Order::kForward ? turn : tasks - 1 - turn;
  }

  int concurrency_;
  Order order_;
  bool recording_ = false;
  int shared_loops_ = 0;
  std::vector<Loop> loops_;
  std::vector<Isa> isas_;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_TASK_PROBE_H_
