// The kind of ggml buffer that packs the weights which are written to it.

#ifndef NARROWMM_LLAMA_CPP_HOST_BUFFER_TYPE_H_
#define NARROWMM_LLAMA_CPP_HOST_BUFFER_TYPE_H_

#include "narrowmm/llama_cpp/buffer.h"
#include "narrowmm/llama_cpp/host/layout.h"

namespace narrowmm::llama_cpp {

// Its context is for the caller to set.
ggml_backend_buffer_type* BufferType();

// Whether `buffer`, which may be null, has that type.
bool IsOurs(const ggml_backend_buffer* buffer);

// Of such a buffer. It is null for an empty one.
Buffer* ContentsOf(const ggml_backend_buffer* buffer);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_BUFFER_TYPE_H_
