// The instruction set of all of the plug-in's calls.

#ifndef NARROWMM_LLAMA_CPP_ISA_H_
#define NARROWMM_LLAMA_CPP_ISA_H_

#include "absl/status/status.h"
#include "narrowmm/base/isa.h"

namespace narrowmm::llama_cpp {

// By NARROWMM_ISA, or else the best, if that is worth using.
absl::Status ChooseIsa();

// Valid once that has succeeded.
Isa ChosenIsa();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_ISA_H_
