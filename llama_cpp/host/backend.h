// Takes over each graph that the CPU back end is about to run. ggml's hook
// shows one node at a time, which is too little to join several.

#ifndef NARROWMM_LLAMA_CPP_HOST_BACKEND_H_
#define NARROWMM_LLAMA_CPP_HOST_BACKEND_H_

namespace narrowmm::llama_cpp {

// From now on, the CPU's new back ends hand their graphs to the plug-in.
void TakeGraphs();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_BACKEND_H_
