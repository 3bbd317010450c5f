// What one public call draws from its context.

#ifndef NARROWMM_BASE_CALL_H_
#define NARROWMM_BASE_CALL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/kernel.h"

namespace narrowmm::internal {

// The instruction set for a call with `context`, which may be null.
absl::StatusOr<Isa> ChooseIsa(const Context* context);

template <typename Kernels, typename = void>
inline constexpr bool kHasVnniTable = false;
template <typename Kernels>
inline constexpr bool
    kHasVnniTable<Kernels, std::void_t<decltype(Kernels::kAvx512Vnni)>> = true;

template <typename Kernels, typename = void>
inline constexpr bool kHasAmxTable = false;
template <typename Kernels>
inline constexpr bool
    kHasAmxTable<Kernels, std::void_t<decltype(Kernels::kAmx)>> = true;

// Picks among the tables that a family's `Kernels` has as static members.
template <typename Kernels>
absl::StatusOr<const Kernels*> ChooseKernels(const Context* context) {
  const absl::StatusOr<Isa> isa = ChooseIsa(context);
  if (!isa.ok()) return isa.status();
  switch (*isa) {
#if defined(__x86_64__)
    case Isa::kAmx:
      if constexpr (kHasAmxTable<Kernels>) return &Kernels::kAmx;
      [[fallthrough]];
    case Isa::kAvx512Vnni:
      if constexpr (kHasVnniTable<Kernels>) return &Kernels::kAvx512Vnni;
      [[fallthrough]];
    case Isa::kAvx512:
      return &Kernels::kAvx512;
    case Isa::kAvx2:
      return &Kernels::kAvx2;
#elif NARROWMM_HAS_NEON_DOT
    case Isa::kNeonDot:
      return &Kernels::kNeonDot;
#endif
    default:
      return &Kernels::kBaseline;
  }
}

// How many workers a job deserves that takes one core about `cycles`.
int CountWorkers(const Context* context, double cycles);

// [0, size) cut into parts that differ by at most one.
class EvenParts {
 public:
  EvenParts(int64_t size, int64_t parts)
      : least_(size / parts), longer_(size % parts) {}

  Range operator[](int64_t index) const {
    const int64_t begin = index * least_ + std::min(index, longer_);
    return {begin, begin + least_ + (index < longer_ ? 1 : 0)};
  }

 private:
  int64_t least_;
  int64_t longer_;
};

// The size of lent memory that holds `bytes` of aligned scratch.
inline size_t WithAlignmentSlack(size_t bytes) {
  return bytes == 0 ? 0 : bytes + kCacheLine - 1;
}

class Call {
 public:
  // `context` may be null.
  explicit Call(Context* context) : context_(context) {}

  // Memory that starts on a cache line and lasts as long as this object. Asking
  // again invalidates it.
  absl::StatusOr<std::byte*> Scratch(size_t bytes);

  // Runs task(worker, i) for each i below `tasks`. Each of the `workers`, a
  // number from CountWorkers, claims the lowest i left whenever it is free.
  template <typename Task>
  void Run(int workers, int64_t tasks, Task task) {
    if (workers > 1 && tasks > 1) return RunInParallel(workers, tasks, task);
    for (int64_t i = 0; i < tasks; ++i) task(0, i);
  }

  // Run, where each worker has `bytes` of scratch, a multiple of a cache line,
  // and holds something in it that `run_length` consecutive tasks share. Before
  // task(scratch, run, i), a worker that comes from another run calls
  // prepare(scratch, run). Fails only for want of scratch, before any call.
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
      new (own(worker)) int64_t{-1};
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
  void RunInParallel(int workers, int64_t tasks,
                     absl::FunctionRef<void(int, int64_t)> task);

  Context* context_;
  Buffer scratch_without_context_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_CALL_H_
