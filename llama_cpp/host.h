// The ggml that has loaded the plug-in. Its functions are looked up rather than
// linked, so that any ggml can load the plug-in and be told why it declines.

#ifndef NARROWMM_LLAMA_CPP_HOST_H_
#define NARROWMM_LLAMA_CPP_HOST_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/isa.h"

namespace narrowmm::llama_cpp {

struct Host {
  using Forward = void (*)(const ggml_compute_params*, ggml_tensor*);

  ggml_backend_dev_t cpu;
  Isa isa;  // Of all of the library's calls.

  // ggml's functions for some operations, and null for the others. On a node
  // that IsExact they take no barrier and no work memory.
  Forward forwards[GGML_OP_COUNT];

  decltype(&ggml_abort) abort;
  decltype(&ggml_backend_buffer_init) buffer_init;
  decltype(&ggml_backend_buffer_is_host) buffer_is_host;
  decltype(&ggml_barrier) barrier;
  decltype(&ggml_backend_dev_count) device_count;
  decltype(&ggml_backend_dev_get) device;
  decltype(&ggml_backend_dev_name) device_name;
  decltype(&ggml_nbytes) nbytes;
  decltype(&ggml_op_desc) op_desc;
  decltype(&ggml_row_size) row_size;
  decltype(&ggml_get_type_traits) type_traits;
  decltype(&ggml_type_name) type_name;
  decltype(&ggml_type_size) type_size;
  // The list that products go by, and the copy that llama.cpp is given. That is
  // made when it is first asked for.
  decltype(&ggml_backend_cpu_get_extra_buffer_types) extra_buffer_types;
  ggml_backend_dev_get_extra_bufts_t offered_buffer_types;
};

// Finds the ggml whose code includes the address `caller`. Fails if its private
// interfaces are not those that the plug-in was compiled with.
absl::Status ConnectToHost(const void* caller, Isa isa);

// Valid once ConnectToHost has succeeded.
const Host& GetHost();

// The names of ggml's devices, but for the CPU.
std::vector<std::string> OtherDevices();

// The tensor that `tensor` is or views.
inline const ggml_tensor& RootOf(const ggml_tensor& tensor) {
  return *(tensor.view_src != nullptr ? tensor.view_src : &tensor);
}

// ggml's interfaces have no way to return an error.
[[noreturn]] void Abort(const ggml_tensor& tensor, absl::string_view reason);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_H_
