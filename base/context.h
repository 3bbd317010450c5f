#ifndef NARROWMM_BASE_CONTEXT_H_
#define NARROWMM_BASE_CONTEXT_H_

#include <atomic>
#include <cstddef>
#include <optional>

#include "absl/base/attributes.h"
#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/isa.h"

namespace narrowmm {
namespace internal {
class Call;
class Probe;

// Says that a call is running. A move does not carry that along.
class InUse {
 public:
  InUse() = default;
  InUse(InUse&& /*other*/) noexcept {}
  InUse& operator=(InUse&& /*other*/) noexcept { return *this; }

  // Returns false if it was claimed already.
  bool Claim() { return !claimed_.exchange(true, std::memory_order_acquire); }
  void Release() { claimed_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> claimed_ = false;
};

}  // namespace internal

// One thread's part in a call, for hosts that call a kernel from each of
// their own threads.
//
// Every thread makes the same call, with a context of its own, once for each
// phase in order. No thread may begin a phase, read the result or use the
// scratch again until all have ended the phase before: that is the host's
// barrier. A call never waits for another thread, and if the arguments are at
// fault, it fails on all of them. MatMulExperts, and a MatMul of one row, read
// no value of x in the first phase. A host may save a barrier by running it
// early.
//
// The contexts must be lent one and the same scratch. ScratchBytes gives its
// size when it is asked with any of them, as does AttentionScratchBytes.
// Other functions need none. The contexts' executors are not used.
struct ThreadShare {
  static constexpr int kPhases = 2;

  int thread = 0;  // Below `threads`.
  int threads = 1;
  int phase = 0;  // Below kPhases.
};

// What a call may use besides its arguments: scratch memory, threads and an
// instruction set. A call given no context runs on the calling thread and
// allocates its own scratch.
//
// Scratch only grows, so repeating a call allocates nothing. It serves one call
// at a time: another that needs it meanwhile fails with kFailedPrecondition.
class Context {
 public:
  Context() = default;
  explicit Context(Executor* executor ABSL_ATTRIBUTE_LIFETIME_BOUND)
      : executor_(executor) {}

  // Null keeps calls on the calling thread. The executor must outlive its use.
  void set_executor(Executor* executor) { executor_ = executor; }
  Executor* executor() const { return executor_; }

  // Forces an instruction set. Calls fail if it is not supported here.
  void set_isa(std::optional<Isa> isa) { isa_ = isa; }
  Isa isa() const { return isa_.has_value() ? *isa_ : BestIsa(); }

  // Lends memory of any alignment to use as scratch. The context then never
  // allocates, and a call that needs more fails; each family's ScratchBytes
  // tells how much is enough. So does a call that has an operand in this
  // memory. std::nullopt takes the memory back.
  void set_scratch(std::optional<absl::Span<std::byte>> scratch) {
    lent_scratch_ = scratch;
  }

  // Makes each dense product, Attend, EncodeKv, and each rowwise or recurrent
  // function do only that share of its work. Others refuse such a context.
  // std::nullopt ends that.
  void set_share(std::optional<ThreadShare> share) { share_ = share; }
  const std::optional<ThreadShare>& share() const { return share_; }

  // Says that no cache holds the weights, however small they are, as when a
  // whole model's layers run in turn. It changes only how they are prefetched.
  void set_cold_weights(bool cold) { cold_weights_ = cold; }
  bool cold_weights() const { return cold_weights_; }

 private:
  friend class internal::Call;
  friend class internal::Probe;

  Executor* executor_ = nullptr;
  std::optional<Isa> isa_;
  std::optional<absl::Span<std::byte>> lent_scratch_;
  std::optional<ThreadShare> share_;
  internal::Buffer own_scratch_;
  internal::InUse scratch_in_use_;
  internal::Probe* probe_ = nullptr;
  bool cold_weights_ = false;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_CONTEXT_H_
