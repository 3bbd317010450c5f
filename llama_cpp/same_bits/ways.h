// The ways in which a program may run one sequence through llama.cpp.

#ifndef NARROWMM_LLAMA_CPP_SAME_BITS_WAYS_H_
#define NARROWMM_LLAMA_CPP_SAME_BITS_WAYS_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "llama.h"

namespace narrowmm::llama_cpp {

struct Trial {
  llama_model* model;
  llama_context_params settings;  // What a way leaves as it is.
  absl::Span<const llama_token> tokens;
  llama_adapter_lora* adapter = nullptr;
};

// Each token's in turn, or nothing if llama.cpp refuses the model that way.
using Logits = std::optional<std::vector<float>>;

struct Way {
  const char* name;
  Logits (*run)(Trial trial);
};

// The first is one prompt on one thread.
absl::Span<const Way> AllWays();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_SAME_BITS_WAYS_H_
