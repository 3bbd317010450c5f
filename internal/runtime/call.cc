#include "narrowmm/internal/runtime/call.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

absl::StatusOr<Isa> ChooseIsa(const Context* context) {
  if (context == nullptr) return BestIsa();
  const Isa isa = context->isa();
  if (IsSupported(isa)) return isa;
  return Invalid("the instruction set ", IsaName(isa),
                 " is not supported on this CPU");
}

int Concurrency(const Context* context) {
  if (context == nullptr) return 1;
  if (context->share().has_value()) return context->share()->threads;
  return context->executor() == nullptr ? 1
                                        : context->executor()->Concurrency();
}

int CountWorkers(int concurrency, bool is_shared, double cycles) {
  // A host's threads are awake, and wait at its barrier either way.
  constexpr double kLeastCyclesPerShare = 4000;
  if (is_shared) {
    return static_cast<int>(std::max(
        std::min<double>(cycles / kLeastCyclesPerShare, concurrency), 1.0));
  }
  // Below this, a parallel loop costs more than it saves.
  constexpr double kLeastCycles = 100'000;
  // One more thread in a loop costs less: its waking, and its cold cache.
  constexpr double kLeastCyclesPerWorker = 25'000;
  if (concurrency <= 1 || cycles < kLeastCycles) return 1;
  return static_cast<int>(
      std::min<double>(cycles / kLeastCyclesPerWorker, concurrency));
}

absl::Status Call::CheckShare() const {
  if (kind_ != kShareable) {
    return Invalid(
        "the context has a share, which only products, attention, and rowwise "
        "and recurrent functions can take");
  }
  const auto [thread, threads, phase] = *share_;
  if (thread < 0 || thread >= threads) {
    return Invalid("the context's share is for thread ", thread, " of ",
                   threads, ", and threads count from 0");
  }
  if (phase < 0 || phase > kLastPhase) {
    return Invalid("the context's share is for phase ", phase,
                   ", but phases go from 0 to ", kLastPhase);
  }
  return absl::OkStatus();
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
  if (context_ != nullptr && context_->lent_scratch_.has_value()) {
    return LentScratch(*context_->lent_scratch_, bytes);
  }
  if (share_ != nullptr) {
    return Invalid(
        "a context with a share must be lent the scratch that all the threads "
        "have");
  }
  Buffer& buffer = context_ ? context_->own_scratch_ : scratch_without_context_;
  NARROWMM_RETURN_IF_ERROR(buffer.Reserve(bytes));
  return buffer.data();
}

absl::StatusOr<std::byte*> Call::LentScratch(absl::Span<std::byte> lent,
                                             size_t bytes) {
  const size_t counter_bytes = share_ != nullptr ? kCacheLine : 0;
  void* start = lent.data();
  size_t space = lent.size();
  if (std::align(kCacheLine, counter_bytes + bytes, start, space) == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the context's scratch has ", space,
                     " bytes, and this call needs ", LentBytes(bytes)));
  }
  if (share_ != nullptr) {
    if (IsFirstPhase() && share_->thread == 0) {
      new (start) std::atomic<int64_t>(0);
    }
    claimed_ = static_cast<std::atomic<int64_t>*>(start);
  }
  return static_cast<std::byte*>(start) + counter_bytes;
}

void Call::RunShare(int phase, int workers, int64_t tasks, TaskFunction task) {
  const int worker = share_->thread;
  if (share_->phase != phase || worker >= workers) return;
  // The first phase cannot count, since it starts the counter.
  const bool counts = phase != 0 && claimed_ != nullptr;
  for (int64_t i = worker; i < tasks; i += workers) {
    task(worker, i);
    if (counts) i = claimed_->fetch_add(1, std::memory_order_relaxed);
  }
}

void Call::RunOnExecutor(int workers, int64_t tasks, TaskFunction task) {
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
