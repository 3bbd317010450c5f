// A host that calls a kernel from each of its own threads.

#ifndef NARROWMM_TESTING_HOST_THREADS_H_
#define NARROWMM_TESTING_HOST_THREADS_H_

#include <cstddef>
#include <cstring>

#include "narrowmm/base/context.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/guarded.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {

// Runs multiply(context) in each phase on each thread, with just the scratch
// that bytes(context) asks for. The threads run at once, or else last to first.
template <typename Bytes, typename Multiply>
void RunAsHost(Isa isa, int threads, FakeExecutor::Order order, Bytes bytes,
               Multiply multiply) {
  Context sizing;
  sizing.set_isa(isa);
  sizing.set_share(ThreadShare{0, threads});
  const size_t size = Must(bytes(&sizing));
  const auto scratch = MapGuarded(size, Edge::kEnd);
  if (size != 0) std::memset(scratch.get(), 0x7F, size);
  for (int phase = 0; phase < ThreadShare::kPhases; ++phase) {
    FakeExecutor(threads, order).ParallelFor(threads, [&](int i) {
      Context context;
      context.set_isa(isa);
      context.set_scratch(absl::MakeSpan(scratch.get(), size));
      context.set_share(ThreadShare{threads - 1 - i, threads, phase});
      EXPECT_OK(multiply(&context));
    });
  }
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_HOST_THREADS_H_
