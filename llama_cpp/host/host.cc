#include "narrowmm/llama_cpp/host/host.h"

#include <dlfcn.h>

#include <cerrno>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/host/probes.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr absl::string_view kUseAnother =
    "Use a ggml from August 2025 or later, and the newest narrowmm";

Host host;

// It is loaded already, and is never closed, as ggml's libraries never are.
void* LibraryAt(const void* address) {
  Dl_info info;
  if (dladdr(address, &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
}

template <typename Function>
absl::Status Find(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  if (function != nullptr) return absl::OkStatus();
  return Mismatch(absl::StrCat("has no ", symbol), kUseAnother);
}

absl::Status FindFunctions(void* ggml) {
  const char* (*version)() = nullptr;
  NARROWMM_RETURN_IF_ERROR(Find(ggml, "ggml_version", version));
  host.version = version();
#define NARROWMM_FIND(name, ...) \
  NARROWMM_RETURN_IF_ERROR(Find(ggml, "ggml_" #name, host.name));
  NARROWMM_GGML_FUNCTIONS(NARROWMM_FIND)
#undef NARROWMM_FIND
  return Find(ggml, "ggml_backend_buffer_init", host.backend_buffer_init);
}

template <typename Function>
absl::Status FindOffered(ggml_backend_reg* cpu, const char* name,
                         Function*& function) {
  function =
      reinterpret_cast<Function*>(host.backend_reg_get_proc_address(cpu, name));
  if (function != nullptr) return absl::OkStatus();
  return Mismatch(absl::StrCat("offers no ", name), kUseAnother);
}

absl::Status FindCpuFunctions(ggml_backend_reg* cpu) {
  host.cpu = host.backend_reg_dev_get(cpu, 0);
  NARROWMM_RETURN_IF_ERROR(FindOffered(cpu, "ggml_backend_dev_get_extra_bufts",
                                       host.offered_buffer_types));
  NARROWMM_RETURN_IF_ERROR(
      FindOffered(cpu, "ggml_backend_set_n_threads", host.set_threads));
  host.cpu_library = LibraryAt(cpu);
  NARROWMM_RETURN_IF_ERROR(
      Find(host.cpu_library, "ggml_barrier", host.barrier));
  return Find(host.cpu_library, "_Z39ggml_backend_cpu_get_extra_buffer_typesv",
              host.extra_buffer_types);
}

absl::Status ChooseLayout(ggml_backend_reg* cpu,
                          absl::Span<const Layout> layouts) {
  absl::string_view difference = "has another interface for back ends";
  for (const Layout& layout : layouts) {
    if (layout.registration.api_version(cpu) !=
        static_cast<int>(layout.interface)) {
      continue;
    }
    host.layout = layout;
    difference = ProbeLayout(host);
    if (difference.empty()) {
      host.init_backend = layout.device.init_backend(host.cpu);
      return absl::OkStatus();
    }
  }
  return Mismatch(difference,
                  "Build the plug-in for that ggml's source, with "
                  "narrowmm-build-plugin");
}

}  // namespace

absl::Status ConnectToHost(const void* caller,
                           absl::Span<const Layout> layouts) {
  void* const ggml = LibraryAt(caller);
  if (ggml == nullptr || dlsym(ggml, "ggml_init") == nullptr) {
    return absl::FailedPreconditionError(
        "this program has ggml built in. Use one that has it as shared "
        "libraries, as -DBUILD_SHARED_LIBS=ON makes them");
  }
  NARROWMM_RETURN_IF_ERROR(FindFunctions(ggml));
  ggml_backend_reg* const cpu = host.backend_reg_by_name("CPU");
  if (cpu == nullptr) {
    return absl::FailedPreconditionError(
        "ggml has no CPU back end yet. Load that first");
  }
  NARROWMM_RETURN_IF_ERROR(FindCpuFunctions(cpu));
  return ChooseLayout(cpu, layouts);
}

const Host& GetHost() { return host; }

absl::Status Mismatch(absl::string_view difference, absl::string_view remedy) {
  return absl::FailedPreconditionError(absl::StrCat(
      host.version != nullptr ? absl::StrCat("ggml ", Quoted(host.version))
                              : "this ggml",
      " ", difference, ". ", remedy));
}

void* FindInCpuBackend(const std::string& symbol) {
  return dlsym(host.cpu_library, symbol.c_str());
}

std::vector<std::string> OtherDevices() {
  std::vector<std::string> names;
  for (size_t i = 0; i < host.backend_dev_count(); ++i) {
    ggml_backend_device* const device = host.backend_dev_get(i);
    if (device != host.cpu) names.emplace_back(host.backend_dev_name(device));
  }
  return names;
}

// Its name has had several prefixes.
bool IsRpcServer() {
  return absl::EndsWith(program_invocation_short_name, "rpc-server");
}

}  // namespace narrowmm::llama_cpp
