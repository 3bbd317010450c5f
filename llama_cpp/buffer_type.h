// The kind of ggml buffer that packs the weights which are written to it.

#ifndef NARROWMM_LLAMA_CPP_BUFFER_TYPE_H_
#define NARROWMM_LLAMA_CPP_BUFFER_TYPE_H_

#include "ggml-backend-impl.h"
#include "narrowmm/llama_cpp/packed_tensor.h"

namespace narrowmm::llama_cpp {

// Its device and context are for the caller to set.
ggml_backend_buffer_type& BufferType();

// Whether any buffer of that type exists.
bool HasBuffers();

// Whether `tensor`, which may be null, is in a buffer of that type.
bool IsInOurBuffer(const ggml_tensor* tensor);

// What `tensor`, which may be null, is or views. The result is null unless that
// is packed. Any other tensor in our buffers has ggml's layout, for ggml to
// use.
const PackedTensor* PackedOf(const ggml_tensor* tensor);

// Whether `tensor` is null, or is in neither our packed layout nor ggml's.
bool HasPlainLayout(const ggml_tensor* tensor);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_BUFFER_TYPE_H_
