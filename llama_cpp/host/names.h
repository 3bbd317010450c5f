// Operations and types, which are found by name because ggml renumbers them.

#ifndef NARROWMM_LLAMA_CPP_HOST_NAMES_H_
#define NARROWMM_LLAMA_CPP_HOST_NAMES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// Sets the node's op, op_name, op_params and forward from its original.
void ReadOperation(Node& node);

// For the number of a type that some tensor has.
const Encoding& EncodingOf(int32_t type);

// The number of a type that GGUF had in August 2025, or -1.
int32_t TypeNamed(absl::string_view name);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_NAMES_H_
