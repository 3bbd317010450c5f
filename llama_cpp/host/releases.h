#ifndef NARROWMM_LLAMA_CPP_HOST_RELEASES_H_
#define NARROWMM_LLAMA_CPP_HOST_RELEASES_H_

#include "absl/types/span.h"
#include "narrowmm/llama_cpp/host/layout.h"

namespace narrowmm::llama_cpp {

// Those of ggml from August 2025 to version 1.0, on 64-bit systems.
absl::Span<const Layout> ReleasedLayouts();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_RELEASES_H_
