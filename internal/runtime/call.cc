#include "narrowmm/internal/runtime/call.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::internal {

absl::StatusOr<Isa> ChooseIsa(const Context* context) {
  if (context == nullptr) return BestIsa();
  const Isa isa = context->isa();
  if (IsSupported(isa)) return isa;
  return Invalid("the instruction set ", IsaName(isa),
                 " is not supported on this CPU");
}

int Concurrency(const Context* context) {
  if (context == nullptr || context->executor() == nullptr) return 1;
  return context->executor()->Concurrency();
}

int CountWorkers(int concurrency, double cycles) {
  // Below this, waking a thread and warming its cache cost more than it saves.
  constexpr double kLeastCyclesPerWorker = 50'000;
  if (concurrency <= 1) return 1;
  return static_cast<int>(std::clamp(cycles / kLeastCyclesPerWorker, 1.0,
                                     static_cast<double>(concurrency)));
}

absl::StatusOr<std::byte*> Call::Scratch(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (context_ != nullptr && !holds_scratch_) {
    holds_scratch_ = context_->scratch_in_use_.Claim();
    if (!holds_scratch_) {
      return absl::FailedPreconditionError(
          "the context is in use by another call; give each thread its own");
    }
  }
  if (context_ == nullptr || !context_->lent_scratch_.has_value()) {
    Buffer& buffer =
        context_ ? context_->own_scratch_ : scratch_without_context_;
    NARROWMM_RETURN_IF_ERROR(buffer.Reserve(bytes));
    return buffer.data();
  }
  void* start = context_->lent_scratch_->data();
  size_t space = context_->lent_scratch_->size();
  if (std::align(kCacheLine, bytes, start, space) == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the context's scratch has ", space, " bytes, and this call needs ",
        WithAlignmentSlack(bytes)));
  }
  return static_cast<std::byte*>(start);
}

void Call::Share(int workers, int64_t tasks, TaskFunction task) {
  // An executor may run the host's own work on this thread, or start threads
  // that inherit its mode.
  const FloatMode hosts(mode_.before());
  const auto run = [&](int worker, int64_t i) {
    const FloatMode ours;
    task(worker, i);
  };
  if (IsProbed()) return context_->probe_->RunTasks(workers, tasks, run);

  alignas(kCacheLine) std::atomic<int64_t> next{0};
  const auto claim = [&] {
    return next.fetch_add(1, std::memory_order_relaxed);
  };
  context_->executor()->ParallelFor(
      static_cast<int>(Least(workers, tasks)), [&](int worker) {
        for (int64_t i = claim(); i < tasks; i = claim()) run(worker, i);
      });
}

}  // namespace narrowmm::internal
