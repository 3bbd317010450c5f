#include "narrowmm/models/crew.h"

#include <atomic>
#include <thread>

#include "hwy/cache_control.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {
namespace {

template <typename Condition>
void SpinUntil(Condition holds) {
  // Yielding now and then lets a thread with no core of its own go on.
  for (int i = 1; !holds(); ++i) {
    i % 256 == 0 ? std::this_thread::yield() : hwy::Pause();
  }
}

class Crew final : public Executor {
 public:
  explicit Crew(int size) : size_(size) {}

  int Concurrency() const override { return size_; }

  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
    if (count < 1) return;
    task_ = &task;
    unfinished_.store(count - 1, std::memory_order_relaxed);
    unclaimed_ = count - 1;
    task(0);
    RunUnclaimed();
    SpinUntil([this] { return unfinished_ == 0; });
  }

  void Serve() {
    SpinUntil([this] {
      RunUnclaimed();
      return is_dismissed_.load();
    });
  }

  void Dismiss() { is_dismissed_ = true; }

 private:
  void RunUnclaimed() {
    while (unclaimed_ > 0) {
      const int index = unclaimed_--;
      if (index <= 0) return;
      (*task_)(index);
      --unfinished_;
    }
  }

  const int size_;
  // Of the tasks from 1 up.
  alignas(kCacheLine) std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> is_dismissed_ = false;
  const absl::FunctionRef<void(int)>* task_ = nullptr;
};

}  // namespace

void RunWithCrew(Executor& executor, absl::FunctionRef<void(Executor*)> lead) {
  Crew crew(executor.Concurrency());
  std::atomic<bool> has_leader = false;
  executor.ParallelFor(crew.Concurrency(), [&](int /*thread*/) {
    if (has_leader.exchange(true)) return crew.Serve();
    lead(&crew);
    crew.Dismiss();
  });
}

}  // namespace narrowmm::internal
