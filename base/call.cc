#include "narrowmm/base/call.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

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

int CountWorkers(const Context* context, double cycles) {
  // Below this, waking a thread and warming its cache cost more than it saves.
  constexpr double kLeastCyclesPerWorker = 50'000;
  if (context == nullptr || context->executor() == nullptr) return 1;
  const double most = context->executor()->Concurrency();
  return static_cast<int>(
      std::max(1.0, std::min(most, cycles / kLeastCyclesPerWorker)));
}

absl::StatusOr<std::byte*> Call::Scratch(size_t bytes) {
  if (bytes == 0) return nullptr;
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

void Call::RunInParallel(int workers, int64_t tasks,
                         absl::FunctionRef<void(int, int64_t)> task) {
  alignas(kCacheLine) std::atomic<int64_t> next{0};
  const auto claim = [&] {
    return next.fetch_add(1, std::memory_order_relaxed);
  };
  context_->executor()->ParallelFor(
      static_cast<int>(std::min<int64_t>(workers, tasks)), [&](int worker) {
        for (int64_t i = claim(); i < tasks; i = claim()) task(worker, i);
      });
}

}  // namespace narrowmm::internal
