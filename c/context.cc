#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "narrowmm/base/isa.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"

namespace narrowmm::c {
namespace {

using OwnedExecutor = absl::StatusOr<std::unique_ptr<Executor>>;

class HostsExecutor final : public Executor {
 public:
  HostsExecutor(int concurrency, narrowmm_parallel_for parallel_for, void* host)
      : concurrency_(concurrency), parallel_for_(parallel_for), host_(host) {}

  int Concurrency() const override { return concurrency_; }

  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
    parallel_for_(
        host_, count,
        [](void* job, int32_t i) { (*static_cast<decltype(&task)>(job))(i); },
        &task);
  }

 private:
  int concurrency_;
  narrowmm_parallel_for parallel_for_;
  void* host_;
};

template <typename Change>
narrowmm_status Set(narrowmm_context* context, const Change& change) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("context", context));
    change(context->value);
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_executor_create_pool(int32_t threads, int32_t spin,
                                              narrowmm_executor** executor) {
  return Create(executor, [&]() -> OwnedExecutor {
    if (threads < 1) return Invalid("threads is ", threads);
    return std::make_unique<ThreadPool>(
        threads,
        spin != 0 ? ThreadPool::Idle::kSpin : ThreadPool::Idle::kSleep);
  });
}

narrowmm_status narrowmm_executor_create(int32_t concurrency,
                                         narrowmm_parallel_for parallel_for,
                                         void* host,
                                         narrowmm_executor** executor) {
  return Create(executor, [&]() -> OwnedExecutor {
    if (parallel_for == nullptr) return Invalid("parallel_for is null");
    if (concurrency < 1) return Invalid("concurrency is ", concurrency);
    return std::make_unique<HostsExecutor>(concurrency, parallel_for, host);
  });
}

int32_t narrowmm_executor_concurrency(const narrowmm_executor* executor) {
  return executor != nullptr ? executor->value->Concurrency() : 0;
}

void narrowmm_executor_destroy(narrowmm_executor* executor) { delete executor; }

narrowmm_status narrowmm_context_create(narrowmm_context** context) {
  return Create(context, [] { return absl::StatusOr<Context>(Context()); });
}

void narrowmm_context_destroy(narrowmm_context* context) { delete context; }

narrowmm_status narrowmm_context_set_executor(narrowmm_context* context,
                                              narrowmm_executor* executor) {
  return Set(context, [&](Context& own) {
    own.set_executor(executor != nullptr ? executor->value.get() : nullptr);
  });
}

narrowmm_status narrowmm_context_set_scratch(narrowmm_context* context,
                                             void* scratch, size_t bytes) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("context", context));
    NARROWMM_ASSIGN_OR_RETURN(
        const auto lent,
        SpanOf("scratch", static_cast<std::byte*>(scratch), bytes));
    context->value.set_scratch(scratch != nullptr ? std::optional(lent)
                                                  : std::nullopt);
    return absl::OkStatus();
  });
}

narrowmm_status narrowmm_context_set_isa(narrowmm_context* context,
                                         const char* isa) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("context", context));
    std::optional<Isa> forced;
    if (isa != nullptr) {
      NARROWMM_ASSIGN_OR_RETURN(forced, IsaFromName(isa));
    }
    context->value.set_isa(forced);
    return absl::OkStatus();
  });
}

narrowmm_status narrowmm_context_set_share(narrowmm_context* context,
                                           const narrowmm_share* share) {
  static_assert(NARROWMM_PHASES == ThreadShare::kPhases);
  return Set(context, [&](Context& own) {
    own.set_share(std::nullopt);
    if (share == nullptr) return;
    own.set_share(ThreadShare{share->thread, share->threads, share->phase});
  });
}

narrowmm_status narrowmm_context_set_cold_weights(narrowmm_context* context,
                                                  int32_t cold) {
  return Set(context, [&](Context& own) { own.set_cold_weights(cold != 0); });
}

const char* narrowmm_supported_isa(size_t index) {
  for (const Isa isa : AllIsas()) {
    // The names are literals, and so end in a zero.
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    if (IsSupported(isa) && index-- == 0) return IsaName(isa).data();
  }
  return nullptr;
}

}  // extern "C"
}  // namespace narrowmm::c
