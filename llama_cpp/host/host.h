// The ggml that has loaded the plug-in. Its functions are looked up rather than
// linked, so that any ggml can load the plug-in and be told why it declines.

#ifndef NARROWMM_LLAMA_CPP_HOST_HOST_H_
#define NARROWMM_LLAMA_CPP_HOST_HOST_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/llama_cpp/host/functions.h"
#include "narrowmm/llama_cpp/host/layout.h"

namespace narrowmm::llama_cpp {

struct Host {
#define NARROWMM_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  NARROWMM_GGML_FUNCTIONS(NARROWMM_DECLARE)
#undef NARROWMM_DECLARE
  // It takes a shorter table by value. Both of our ABIs pass any large struct
  // in memory, so it reads the start of this one.
  ggml_backend_buffer* (*backend_buffer_init)(ggml_backend_buffer_type*,
                                              HostStruct, void*, size_t);

  // These are the CPU back end's.
  ggml_backend_device* cpu;
  void* cpu_library;
  void (*barrier)(ggml_threadpool*);
  void (*set_threads)(ggml_backend*, int);
  // As it was before the plug-in wrapped it.
  ggml_backend* (*init_backend)(ggml_backend_device*, const char*);
  // The list that products go by, and the copy that llama.cpp is given. That is
  // made when it is first asked for.
  std::vector<ggml_backend_buffer_type*>& (*extra_buffer_types)();
  ggml_backend_buffer_type** (*offered_buffer_types)(ggml_backend_device*);

  const char* version;
  Layout layout;
  // A tensor's flags. The first is 0 where every node is computed.
  int32_t computed_flag;
  int32_t output_flag;
  // The numbers of an operation that wakes all threads, and of one that need
  // not.
  int32_t shared_op;
  int32_t lone_op;
};

// Finds the ggml whose code includes the address `caller`, and the one of
// `layouts` that it has.
absl::Status ConnectToHost(const void* caller,
                           absl::Span<const Layout> layouts);

// Valid once ConnectToHost has succeeded.
const Host& GetHost();
inline const Layout& GetLayout() { return GetHost().layout; }

// An error that names the host's version.
absl::Status Mismatch(absl::string_view difference, absl::string_view remedy);

// Null if the CPU back end has no such symbol.
void* FindInCpuBackend(const std::string& symbol);

// The names of ggml's devices, but for the CPU.
std::vector<std::string> OtherDevices();

// Whether the program is llama.cpp's RPC server. That asks for no extra buffer
// type, and never says what a tensor is for.
bool IsRpcServer();

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_HOST_H_
