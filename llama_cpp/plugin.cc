// What ggml calls. The plug-in is an extra buffer type of the CPU back end, as
// ggml's own repacking is. A device of its own would split the graph, and bring
// a second pool of threads.

#include <cstddef>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/host/backend.h"
#include "narrowmm/llama_cpp/host/extra_type.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/releases.h"
#include "narrowmm/llama_cpp/host/trials.h"
#include "narrowmm/llama_cpp/isa.h"

namespace narrowmm::llama_cpp {
namespace {

absl::Status Install(absl::Span<const Layout> layouts, const void* caller) {
  NARROWMM_RETURN_IF_ERROR(ChooseIsa());
  NARROWMM_RETURN_IF_ERROR(ConnectToHost(caller, layouts));
  AddExtraType();
  absl::Status status = RunTrials();
  if (status.ok() && !IsExtraTypeOffered()) {
    status = absl::FailedPreconditionError(
        "it must be loaded before the first model");
  }
  if (status.ok()) {
    TakeGraphs();
  } else {
    RemoveExtraType();
  }
  return status;
}

// A back end with no device.
ggml_backend_reg* Registration() {
  static HostStruct registration;
  const auto& fields = GetLayout().registration;
  fields.api_version(&registration) = static_cast<int>(GetLayout().interface);
  fields.get_name(&registration) = [](ggml_backend_reg*) { return "narrowmm"; };
  fields.get_device_count(&registration) = [](ggml_backend_reg*) -> size_t {
    return 0;
  };
  return registration.As<ggml_backend_reg>();
}

// A program may load its back ends more than once.
ggml_backend_reg* InstallOnce(absl::Span<const Layout> layouts,
                              const void* caller) {
  static ggml_backend_reg* const registration = [&]() -> ggml_backend_reg* {
    const absl::Status status = Install(layouts, caller);
    if (status.ok()) return Registration();
    std::fprintf(stderr, "narrowmm is not used: %s.\n",
                 std::string(status.message()).c_str());
    return nullptr;
  }();
  return registration;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are looked up.

// On 0, ggml goes on without the plug-in.
extern "C" int ggml_backend_score() {
  return InstallOnce(ReleasedLayouts(), __builtin_return_address(0)) != nullptr;
}

extern "C" ggml_backend_reg* ggml_backend_init() {
  return InstallOnce(ReleasedLayouts(), __builtin_return_address(0));
}

extern "C" ggml_backend_reg* narrowmm_install_in_ggml(const Layout* layout,
                                                      const void* caller) {
  return InstallOnce({layout, 1}, caller);
}

// NOLINTEND(readability-identifier-naming)

}  // namespace narrowmm::llama_cpp
