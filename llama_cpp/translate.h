// From a graph's nodes to steps.

#ifndef NARROWMM_LLAMA_CPP_TRANSLATE_H_
#define NARROWMM_LLAMA_CPP_TRANSLATE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "narrowmm/llama_cpp/cursor.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

struct Translation {
  // In the graph's order. A node that stays with ggml has an opaque one.
  std::vector<Step> steps;
  // What keeps the graph from having the same bits everywhere.
  std::set<std::string> caveats;
};

Translation Translate(Nodes graph);

// The first operand that would be read in ggml's layout, but is only packed.
const Node* Misread(const Node& node);

// The step of a node that can use its packed weights. It ends the program if
// any would be misread.
std::optional<Step> StepIfPacked(const Node& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_TRANSLATE_H_
