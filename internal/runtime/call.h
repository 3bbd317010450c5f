// What one public call draws from its context.

#ifndef NARROWMM_INTERNAL_RUNTIME_CALL_H_
#define NARROWMM_INTERNAL_RUNTIME_CALL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/kernel_sets.h"
#include "narrowmm/internal/runtime/kernel_table.h"
#include "narrowmm/internal/runtime/probe.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

// The instruction set for a call with `context`, which may be null.
absl::StatusOr<Isa> ChooseIsa(const Context* context);

// How many threads `context`, which may be null, can run at once.
int Concurrency(const Context* context);

// Whether `context`, which may be null, has a ThreadShare.
inline bool IsShared(const Context* context) {
  return context != nullptr && context->share().has_value();
}

// How many workers a job deserves that takes one core about `cycles`.
int CountWorkers(int concurrency, bool is_shared, double cycles);

// The size of lent memory that holds `bytes` of aligned scratch, and the line
// in which a host's threads count their tasks.
inline size_t LentBytes(size_t bytes) {
  return bytes == 0 ? 0 : bytes + 2 * kCacheLine - 1;
}

// The first thing that a public function makes. While it lives, the thread is
// in the default floating-point mode.
class Call {
 public:
  // Only a kShareable call takes a ThreadShare. It writes nothing outside its
  // tasks.
  enum Kind { kOther, kShareable };

  // `context` may be null.
  explicit Call(Context* context, Kind kind = kOther)
      : context_(context),
        share_(context != nullptr && context->share_ ? &*context->share_
                                                     : nullptr),
        kind_(kind) {}
  ~Call() {
    if (holds_scratch_) context_->scratch_in_use_.Release();
  }

  const Context* context() const { return context_; }

  bool WeightsAreCold() const {
    return context_ != nullptr && context_->cold_weights();
  }

  // Fails if the context forces an instruction set that this CPU lacks, or has
  // a share that this call cannot do. It must pass before any task runs.
  absl::StatusOr<Isa> CheckedIsa() const {
    if (share_ != nullptr) NARROWMM_RETURN_IF_ERROR(CheckShare());
    return ChooseIsa(context_);
  }

  // Fails as CheckedIsa does. The result is null only for kernels that have no
  // baseline, as AMX's have not.
  template <typename Kernels>
  absl::StatusOr<const Kernels*> Choose() const {
    const absl::StatusOr<Isa> isa = CheckedIsa();
    if (!isa.ok()) return isa.status();
    const KernelTable<Kernels> table = FindTable<Kernels>(*isa);
    if (IsProbed() && table.kernels != nullptr) {
      context_->probe_->ChoseKernels(table.built_for);
    }
    return table.kernels;
  }

  int Workers(double cycles) const {
    return CountWorkers(Concurrency(context_), share_ != nullptr, cycles);
  }

  // Fails if lent scratch shares memory with one of `operands`, which have
  // passed CheckMatrix.
  absl::Status CheckScratch(std::initializer_list<Operand> operands) const {
    if (context_ == nullptr || !context_->lent_scratch_.has_value()) {
      return absl::OkStatus();
    }
    return CheckDisjoint({"the context's scratch", *context_->lent_scratch_},
                         operands);
  }

  // Memory that starts on a cache line and lasts as long as this object. Asking
  // again invalidates it. Fails if another call holds the context's.
  absl::StatusOr<std::byte*> Scratch(size_t bytes);

  // Runs task(worker, i) for each i below `tasks`. Each of the `workers`, a
  // number from Workers, claims the lowest i left whenever it is free. Of a
  // share, this is the last phase.
  template <typename Task>
  void Run(int workers, int64_t tasks, Task task) {
    if (share_ != nullptr) return RunShare(kLastPhase, workers, tasks, task);
    if ((workers > 1 && tasks > 1) || IsProbed()) {
      return RunOnExecutor(workers, tasks, task);
    }
    for (int64_t i = 0; i < tasks; ++i) task(0, i);
  }

  // Run, for what a call must have ready before its one Run. Of a share,
  // this is the first phase.
  template <typename Task>
  void RunFirst(int workers, int64_t tasks, Task task) {
    if (share_ != nullptr) return RunShare(0, workers, tasks, task);
    Run(workers, tasks, task);
  }

  // If so, Run does nothing, and what RunFirst writes may not be read yet.
  bool IsFirstPhase() const { return share_ != nullptr && share_->phase == 0; }

  // Run, where each worker has `bytes` of scratch, a multiple of a cache line,
  // and holds something in it that `run_length` consecutive tasks share. Before
  // task(scratch, run, i), a worker that comes from another run calls
  // prepare(scratch, run). Fails only as Scratch does, before any call.
  template <typename Prepare, typename Task>
  absl::Status RunPrepared(int workers, int64_t bytes, int64_t runs,
                           int64_t run_length, Prepare prepare, Task task) {
    const absl::StatusOr<std::byte*> scratch =
        Scratch(PreparedBytes(workers, bytes));
    if (!scratch.ok()) return scratch.status();
    const auto own = [&](int worker) {
      return *scratch + PreparedBytes(worker, bytes);
    };
    for (int worker = 0; worker < workers; ++worker) {
      if (share_ == nullptr || share_->thread == worker) {
        new (own(worker)) int64_t{-1};
      }
    }
    Run(workers, runs * run_length, [&](int worker, int64_t i) {
      int64_t& prepared = *reinterpret_cast<int64_t*>(own(worker));
      const int64_t run = i / run_length;
      if (std::exchange(prepared, run) != run) {
        prepare(own(worker) + kCacheLine, run);
      }
      task(own(worker) + kCacheLine, run, i % run_length);
    });
    return absl::OkStatus();
  }

  // The scratch that RunPrepared takes.
  static size_t PreparedBytes(int workers, int64_t bytes) {
    return workers * (kCacheLine + bytes);
  }

 private:
  static constexpr int kLastPhase = ThreadShare::kPhases - 1;

  bool IsProbed() const {
    return context_ != nullptr && context_->probe_ != nullptr;
  }

  absl::Status CheckShare() const;
  absl::StatusOr<std::byte*> LentScratch(absl::Span<std::byte> lent,
                                         size_t bytes);
  void RunOnExecutor(int workers, int64_t tasks, TaskFunction task);
  void RunShare(int phase, int workers, int64_t tasks, TaskFunction task);

  FloatMode mode_;
  Context* context_;
  const ThreadShare* share_;
  Kind kind_;
  // How many tasks a host's threads have claimed besides their first. It lies
  // in their scratch, if the call has any.
  std::atomic<int64_t>* claimed_ = nullptr;
  bool holds_scratch_ = false;
  Buffer scratch_without_context_;
};

// For sizing scratch, which runs nothing.
template <typename Kernels>
absl::StatusOr<const Kernels*> KernelsFor(const Context* context) {
  const absl::StatusOr<Isa> isa = ChooseIsa(context);
  if (!isa.ok()) return isa.status();
  return FindTable<Kernels>(*isa).kernels;
}

// For work that takes no context.
template <typename Kernels>
const Kernels& VectorKernels() {
  return *FindTable<Kernels>(BestVectorIsa()).kernels;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_CALL_H_
