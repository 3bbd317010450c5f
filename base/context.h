#ifndef NARROWMM_BASE_CONTEXT_H_
#define NARROWMM_BASE_CONTEXT_H_

#include <cstddef>
#include <optional>

#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/isa.h"

namespace narrowmm {
namespace internal {
class Call;
}  // namespace internal

// What a call may use besides its arguments: scratch memory, threads and an
// instruction set. A context serves one call at a time. Its scratch only grows,
// so repeating a call allocates nothing. A call given no context runs on the
// calling thread and allocates its own scratch.
class Context {
 public:
  Context() = default;
  explicit Context(Executor* executor) : executor_(executor) {}

  // Null keeps calls on the calling thread. The executor must outlive its use.
  void set_executor(Executor* executor) { executor_ = executor; }
  Executor* executor() const { return executor_; }

  // Forces an instruction set. Calls fail if it is not supported here.
  void set_isa(std::optional<Isa> isa) { isa_ = isa; }
  Isa isa() const { return isa_.has_value() ? *isa_ : BestIsa(); }

  // Lends memory of any alignment to use as scratch. The context then never
  // allocates, and a call that needs more fails; each family's ScratchBytes
  // tells how much is enough. std::nullopt takes the memory back.
  void set_scratch(std::optional<absl::Span<std::byte>> scratch) {
    lent_scratch_ = scratch;
  }

 private:
  friend class internal::Call;

  Executor* executor_ = nullptr;
  std::optional<Isa> isa_;
  std::optional<absl::Span<std::byte>> lent_scratch_;
  internal::Buffer own_scratch_;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_CONTEXT_H_
