// Small graphs that both ggml and the plug-in compute, to show that a version
// means by its operations what the plug-in does.

#ifndef NARROWMM_LLAMA_CPP_HOST_TRIALS_H_
#define NARROWMM_LLAMA_CPP_HOST_TRIALS_H_

#include "absl/status/status.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// Those of the operations that every version has. The extra buffer type must
// have been added.
absl::Status RunTrials();

// The recurrent operations take other arguments in each version, so their trial
// is modelled on the first such node of a real graph. Other nodes pass.
bool PassesOwnTrial(const Node& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_TRIALS_H_
