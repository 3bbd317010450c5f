// The caller takes tasks like any helper, and waits only for those that a
// helper has begun. A helper that the system does not run, or that fork left
// behind, thus delays nobody.

#include "narrowmm/base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

#include "hwy/cache_control.h"
#include "narrowmm/internal/os/budget.h"
#include "narrowmm/internal/os/pages.h"
#include "narrowmm/internal/os/thread.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm {
namespace {

constexpr int kMostThreads = 1024;

// What a thread does while it waits.
enum class Patience {
  kNone,     // It sleeps.
  kBrief,    // It spins for about as long as waking would take, then sleeps.
  kEndless,  // It spins.
};

// Without a core each, a thread that spins takes time from one that works.
Patience ChoosePatience(int threads, ThreadPool::Idle idle) {
  if (threads <= 1 || threads > internal::UsableCpus()) return Patience::kNone;
  return idle == ThreadPool::Idle::kSpin ? Patience::kEndless
                                         : Patience::kBrief;
}

// Where threads wait for a condition on atomics that another thread changes.
class alignas(internal::kCacheLine) WaitingRoom {
 public:
  template <typename Condition>
  void WaitUntil(Patience patience, Condition holds) {
    // A system call can clear the branch predictor, so yielding is rare.
    const int spins = patience == Patience::kEndless ? 1 << 11
                      : patience == Patience::kBrief ? 1 << 9
                                                     : 1;
    for (;; std::this_thread::yield()) {
      for (int i = 0; i < spins; ++i, hwy::Pause()) {
        if (holds()) return;
      }
      if (patience != Patience::kEndless) break;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, holds);
    --sleepers_;
  }

  // To be called after the change.
  void Wake(int most) {
    const int sleepers = sleepers_;
    if (sleepers == 0 || IsForked()) return;
    // A sleeper holds the lock from its last look until it can be woken.
    mutex_.lock();
    mutex_.unlock();
    if (most >= sleepers) return changed_.notify_all();
    for (int i = 0; i < most; ++i) changed_.notify_one();
  }

  // A child of fork has a copy of the room, whose sleepers are gone and whose
  // lock may be held for ever.
  bool IsForked() const { return internal::ProcessId() != process_; }

 private:
  const int64_t process_ = internal::ProcessId();
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

class ThreadPool::State {
 public:
  State(int threads, Idle idle) : patience_(ChoosePatience(threads, idle)) {
    if (threads <= 1) return;
    helpers_.reserve(threads - 1);
    // So that the threads' stacks cannot take the last of the address space.
    const auto headroom = internal::Mapping::Reserved(size_t{64} << 20);
    const auto help = [](void* state) -> void* {
      static_cast<State*>(state)->Help();
      return nullptr;
    };
    while (headroom.data() != nullptr && Concurrency() < threads) {
      const std::optional<internal::Thread> helper =
          internal::Thread::Start(help, this);
      if (!helper.has_value()) break;
      helpers_.push_back(*helper);
    }
  }

  ~State() {
    stopping_ = true;
    for_tasks_.Wake(Concurrency());
    for (const internal::Thread& helper : helpers_) helper.Join();
  }

  bool IsForked() const { return for_tasks_.IsForked(); }

  int Concurrency() const { return static_cast<int>(helpers_.size()) + 1; }

  // Returns false, with nothing run, if another loop has the helpers.
  bool TryToShare(int count, absl::FunctionRef<void(int)> task) noexcept {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    task_ = &task;
    unfinished_.store(count - 1, std::memory_order_relaxed);
    unclaimed_ = count - 1;
    for_tasks_.Wake(count - 1);
    // Always the same one, so that its scratch stays in this core's cache.
    task(0);
    RunUnclaimed();
    for_helpers_.WaitUntil(patience_, [this] { return unfinished_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  void Help() {
    while (!stopping_) {
      RunUnclaimed();
      for_tasks_.WaitUntil(patience_,
                           [this] { return unclaimed_ > 0 || stopping_; });
    }
  }

  void RunUnclaimed() {
    while (unclaimed_ > 0) {
      const int index = unclaimed_--;
      if (index <= 0) return;
      // The loop cannot end before this task does, so `task_` is this loop's.
      (*task_)(index);
      if (--unfinished_ == 0) for_helpers_.Wake(1);
    }
  }

  const Patience patience_;
  std::vector<internal::Thread> helpers_;
  std::atomic<bool> busy_ = false;

  // Of the tasks from 1 up.
  alignas(internal::kCacheLine) std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  const absl::FunctionRef<void(int)>* task_ = nullptr;

  WaitingRoom for_tasks_;
  WaitingRoom for_helpers_;
};

int UsableCores() {
  return std::max(static_cast<int>(std::ceil(internal::UsableCpus())), 1);
}

ThreadPool::ThreadPool(int threads, Idle idle)
    : state_(std::make_unique<State>(std::min(threads, kMostThreads), idle)) {}

ThreadPool::~ThreadPool() {
  // Its threads cannot be joined, nor what they waited on be destroyed.
  if (state_->IsForked()) std::ignore = state_.release();
}

int ThreadPool::Concurrency() const { return state_->Concurrency(); }

void ThreadPool::ParallelFor(int count, absl::FunctionRef<void(int)> task) {
  if (count > 1 && state_->TryToShare(count, task)) return;
  for (int i = 0; i < count; ++i) task(i);
}

}  // namespace narrowmm
