#include "narrowmm/llama_cpp/step.h"

#include <cstddef>
#include <utility>

#include "narrowmm/llama_cpp/isa.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

Context NewContext() {
  Context context;
  context.set_isa(ChosenIsa());
  context.set_cold_weights(true);
  return context;
}

}  // namespace

Step MakeStep(const Node& result, const Sources& sources, Step::Run run) {
  Step step = {&result, {}, std::move(run)};
  for (const Node* const source : sources) {
    if (source != nullptr) step.demands.reads.push_back(ExtentOf(*source));
  }
  step.demands.writes.push_back(ExtentOf(result));
  return step;
}

Context* OwnContext() {
  thread_local Context context = NewContext();
  return &context;
}

Context ContextForSizing(int threads) {
  Context context = NewContext();
  context.set_share(ThreadShare{0, threads});
  return context;
}

Context SharedContext(const Thread& thread, int phase, size_t offset) {
  Context context = NewContext();
  context.set_scratch(thread.work.subspan(offset));
  context.set_share(ThreadShare{thread.index, thread.count, phase});
  return context;
}

}  // namespace narrowmm::llama_cpp
