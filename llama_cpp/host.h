// The ggml that has loaded the plug-in. Its functions are looked up rather than
// linked, so that any ggml can load the plug-in and be told why it declines.

#ifndef NARROWMM_LLAMA_CPP_HOST_H_
#define NARROWMM_LLAMA_CPP_HOST_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "ggml-cpu/traits.h"

namespace narrowmm::llama_cpp {

struct Host {
  ggml_backend_dev_t cpu;
  // Whether its products of those weights round the activations to 16 bits, and
  // have instructions that are then twice as fast.
  bool has_bf16_products;
  bool has_f16_products;

  decltype(&ggml_abort) abort;
  decltype(&ggml_backend_buffer_init) buffer_init;
  decltype(&ggml_barrier) barrier;
  decltype(&ggml_nbytes) nbytes;
  decltype(&ggml_type_name) type_name;
  decltype(&ggml_type_size) type_size;
  // The list that products go by, and the copy that llama.cpp is given. That is
  // made when it is first asked for.
  decltype(&ggml_backend_cpu_get_extra_buffer_types) extra_buffer_types;
  ggml_backend_dev_get_extra_bufts_t offered_buffer_types;
};

// Finds the ggml whose code includes the address `caller`. Fails if its private
// interfaces are not those that the plug-in was compiled with.
absl::Status ConnectToHost(const void* caller);

// Valid once ConnectToHost has succeeded.
const Host& GetHost();

// The tensor that `tensor` is or views.
inline const ggml_tensor& RootOf(const ggml_tensor& tensor) {
  return *(tensor.view_src != nullptr ? tensor.view_src : &tensor);
}

// ggml's interfaces have no way to return an error.
[[noreturn]] void Abort(const ggml_tensor& tensor, absl::string_view reason);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_H_
