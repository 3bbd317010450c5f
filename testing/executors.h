// Executors that behave as hosts' pools may.

#ifndef NARROWMM_TESTING_EXECUTORS_H_
#define NARROWMM_TESTING_EXECUTORS_H_

#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "narrowmm/base/executor.h"

namespace narrowmm::test {

class FakeExecutor final : public Executor {
 public:
  enum class Order {
    kSerial,   // On the calling thread.
    kThreads,  // A new thread for each task, however few cores there are.
  };

  FakeExecutor(int concurrency, Order order)
      : concurrency_(concurrency), order_(order) {}

  int Concurrency() const override { return concurrency_; }

  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
    ++calls_;
    std::vector<std::thread> threads;
    for (int i = 0; i < count; ++i) {
      if (order_ == Order::kThreads) {
        threads.emplace_back(task, i);
      } else {
        task(i);
      }
    }
    for (std::thread& thread : threads) thread.join();
  }

  // Lets a test make sure that its job was large enough to be shared.
  int calls() const { return calls_; }

 private:
  int concurrency_;
  Order order_;
  int calls_ = 0;
};

inline std::vector<FakeExecutor> VariedExecutors() {
  using Order = FakeExecutor::Order;
  return {{2, Order::kThreads}, {7, Order::kThreads}, {3, Order::kSerial}};
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_EXECUTORS_H_
