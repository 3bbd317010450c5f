// The hook through which ggml's CPU back end shows each node to its extra
// buffer types, and computes those that they decline.

#ifndef NARROWMM_LLAMA_CPP_HOST_EXTRA_TYPE_H_
#define NARROWMM_LLAMA_CPP_HOST_EXTRA_TYPE_H_

namespace narrowmm::llama_cpp {

// Puts the plug-in's buffer type first among them, or takes it out again.
void AddExtraType();
void RemoveExtraType();

// Whether programs will be offered it. The first to ask fixes that for good.
bool IsExtraTypeOffered();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_EXTRA_TYPE_H_
