// Finds attention in each graph that the CPU back end is about to run. ggml's
// hook shows one node at a time, which is too little to join several.

#ifndef NARROWMM_LLAMA_CPP_GRAPH_H_
#define NARROWMM_LLAMA_CPP_GRAPH_H_

#include "ggml-backend.h"
#include "narrowmm/llama_cpp/attention.h"

namespace narrowmm::llama_cpp {

// From now on, the back ends that `cpu` makes show their graphs to the plug-in.
void WatchGraphs(ggml_backend_dev_t cpu);

// While such a graph runs: the attention that has `node` as its result, or
// null.
const AttentionNode* AttentionAt(const ggml_tensor& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_GRAPH_H_
