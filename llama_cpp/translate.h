// From a graph's nodes to steps.

#ifndef NARROWMM_LLAMA_CPP_TRANSLATE_H_
#define NARROWMM_LLAMA_CPP_TRANSLATE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ggml.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

struct Translation {
  // In the graph's order. A node that stays with ggml has an opaque one.
  std::vector<Step> steps;
  // What keeps the graph from having the same bits everywhere.
  std::set<std::string> caveats;
};

Translation Translate(const ggml_cgraph& graph);

// The first packed operand that ggml would take for one in its own layout.
const ggml_tensor* Misread(const ggml_tensor& node);

// The step of a node with packed weights. It ends the program if they would be
// misread.
std::optional<Step> StepIfPacked(const ggml_tensor& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_TRANSLATE_H_
