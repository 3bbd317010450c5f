// Running one of the library's calls on ggml's threads.

#ifndef NARROWMM_LLAMA_CPP_THREADS_H_
#define NARROWMM_LLAMA_CPP_THREADS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/host.h"

namespace narrowmm::llama_cpp {

inline void Barrier(const ggml_compute_params& params) {
  GetHost().barrier(params.threadpool);
}

// For asking how much scratch a call takes on so many threads.
inline Context ContextForSizing(int threads) {
  Context context;
  context.set_share(ThreadShare{0, threads});
  return context;
}

// Its scratch is the work buffer from `offset` on.
inline Context ContextOf(const ggml_compute_params& params, size_t offset) {
  Context context;
  context.set_scratch(absl::MakeSpan(
      static_cast<std::byte*>(params.wdata) + offset, params.wsize - offset));
  return context;
}

// call(), in each phase. No barrier follows the last.
template <typename Call>
absl::Status RunPhases(const ggml_compute_params& params, Context& context,
                       const Call& call) {
  if (params.nth == 1) return call();
  for (int phase = 0; phase < ThreadShare::kPhases; ++phase) {
    if (phase > 0) Barrier(params);
    context.set_share(ThreadShare{params.ith, params.nth, phase});
    NARROWMM_RETURN_IF_ERROR(call());
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_THREADS_H_
