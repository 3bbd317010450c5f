// Takes over each graph that the CPU back end is about to run. ggml's hook
// shows one node at a time, which is too little to join several.

#ifndef NARROWMM_LLAMA_CPP_GRAPH_H_
#define NARROWMM_LLAMA_CPP_GRAPH_H_

#include "ggml-backend.h"

namespace narrowmm::llama_cpp {

// From now on, the back ends that `cpu` makes hand their graphs to the plug-in.
void TakeGraphs(ggml_backend_dev_t cpu);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_GRAPH_H_
