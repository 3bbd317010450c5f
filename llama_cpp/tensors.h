// Reading ggml's tensors.

#ifndef NARROWMM_LLAMA_CPP_TENSORS_H_
#define NARROWMM_LLAMA_CPP_TENSORS_H_

#include <cstdint>

#include "ggml.h"

namespace narrowmm::llama_cpp {

template <typename T>
T* At(const ggml_tensor& tensor, int64_t i0, int64_t i1, int64_t i2 = 0,
      int64_t i3 = 0) {
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) +
                              i0 * tensor.nb[0] + i1 * tensor.nb[1] +
                              i2 * tensor.nb[2] + i3 * tensor.nb[3]);
}

inline bool OnlyViews(const ggml_tensor& node) {
  return node.op == GGML_OP_VIEW || node.op == GGML_OP_RESHAPE ||
         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_TENSORS_H_
