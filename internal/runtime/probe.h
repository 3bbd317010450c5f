// The way into a call for tests and benchmarks.

#ifndef NARROWMM_INTERNAL_RUNTIME_PROBE_H_
#define NARROWMM_INTERNAL_RUNTIME_PROBE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/isa.h"

namespace narrowmm::internal {

// Runs task `index` as `worker`, in that worker's scratch.
using TaskFunction = absl::FunctionRef<void(int worker, int64_t index)>;

// A context with a probe hands it each loop of tasks, in place of running them.
// The context's executor then only says how many workers to plan for.
class Probe {
 public:
  virtual ~Probe() = default;

  // The probe must outlive the context's calls.
  void AttachTo(Context& context) { context.probe_ = this; }

  // The call has taken kernels that were built for `isa`.
  virtual void ChoseKernels(Isa isa) = 0;

  // Must run each index below `tasks` once: in any order, and as any worker
  // below `workers` that is not running another.
  virtual void RunTasks(int workers, int64_t tasks, TaskFunction task) = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_PROBE_H_
