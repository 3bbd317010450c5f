#include "narrowmm/base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "hwy/contrib/thread_pool/thread_pool.h"

namespace narrowmm {

struct ThreadPool::State {
  explicit State(int threads) : pool(std::max(threads, 1) - 1) {}

  hwy::ThreadPool pool;
  // Highway's pool allows neither nested nor concurrent runs.
  std::atomic<bool> busy{false};
};

ThreadPool::ThreadPool(int threads, Idle idle)
    : state_(std::make_unique<State>(threads)) {
  if (idle == Idle::kSpin) state_->pool.SetWaitMode(hwy::PoolWaitMode::kSpin);
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::Concurrency() const {
  return static_cast<int>(state_->pool.NumWorkers());
}

void ThreadPool::ParallelFor(int count, absl::FunctionRef<void(int)> task) {
  if (count <= 1 || state_->busy.exchange(true, std::memory_order_acquire)) {
    for (int i = 0; i < count; ++i) task(i);
    return;
  }
  state_->pool.Run(0, count, [task](uint64_t i, size_t /*worker*/) {
    task(static_cast<int>(i));
  });
  state_->busy.store(false, std::memory_order_release);
}

}  // namespace narrowmm
