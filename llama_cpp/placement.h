// Which of a model's tensors the plug-in takes, and which of those it packs.

#ifndef NARROWMM_LLAMA_CPP_PLACEMENT_H_
#define NARROWMM_LLAMA_CPP_PLACEMENT_H_

#include "narrowmm/llama_cpp/cursor.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// A loader asks about each tensor in turn, with a node that shows its use. It
// then loads them on the same thread.
bool ShouldHold(const Node& use, const Node& tensor);

// Whether that loader's `tensor` is a table of embeddings that is not also the
// output layer.
bool IsOnlyLookedUp(const Node& tensor);

// For a host that has no loader: packs those weights in the plug-in's buffers
// that the graph only multiplies by. It returns whether there were any.
bool PackOnFirstUse(Nodes graph);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PLACEMENT_H_
