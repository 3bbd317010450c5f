// Asking the host about its structs, through its own public functions.

#ifndef NARROWMM_LLAMA_CPP_HOST_PROBES_H_
#define NARROWMM_LLAMA_CPP_HOST_PROBES_H_

#include "absl/strings/string_view.h"
#include "narrowmm/llama_cpp/host/host.h"

namespace narrowmm::llama_cpp {

// Says how the host differs from host.layout, or nothing if it does not. In
// that case it sets the host's flags and its numbers of operations.
absl::string_view ProbeLayout(Host& host);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_PROBES_H_
