// The functions of ggml that the plug-in calls. tree.cc checks their types.

#ifndef NARROWMM_LLAMA_CPP_HOST_FUNCTIONS_H_
#define NARROWMM_LLAMA_CPP_HOST_FUNCTIONS_H_

#include <cstddef>
#include <cstdint>

// The package has the two side by side.
#include "layout.h"

namespace narrowmm::llama_cpp {

// ggml_init_params.
struct ContextOptions {
  size_t bytes;
  void* memory;
  bool allocates_no_data;
};

// GGML_BACKEND_BUFFER_USAGE_WEIGHTS.
constexpr int32_t kUsedForWeights = 1;

// One that adds a node to a graph.
template <typename... Arguments>
using Operation = ggml_tensor*(ggml_context*, ggml_tensor*, Arguments...);

// Calls X(name, type) for each ggml_name.
// clang-format off
#define NARROWMM_GGML_FUNCTIONS(X)                                             \
  X(backend_buffer_free, void(ggml_backend_buffer*))                           \
  X(backend_buffer_get_base, void*(ggml_backend_buffer*))                      \
  X(backend_buffer_get_type, ggml_backend_buffer_type*(ggml_backend_buffer*))  \
  X(backend_buffer_get_usage, int32_t(ggml_backend_buffer*))                   \
  X(backend_buffer_is_host, bool(ggml_backend_buffer*))                        \
  X(backend_buft_alloc_buffer,                                                 \
    ggml_backend_buffer*(ggml_backend_buffer_type*, size_t))                   \
  X(backend_buft_get_device, ggml_backend_device*(ggml_backend_buffer_type*))  \
  X(backend_dev_backend_reg, ggml_backend_reg*(ggml_backend_device*))          \
  X(backend_dev_count, size_t())                                               \
  X(backend_dev_get, ggml_backend_device*(size_t))                             \
  X(backend_dev_name, const char*(ggml_backend_device*))                       \
  X(backend_free, void(ggml_backend*))                                         \
  X(backend_get_device, ggml_backend_device*(ggml_backend*))                   \
  X(backend_graph_compute, int32_t(ggml_backend*, ggml_cgraph*))               \
  X(backend_reg_by_name, ggml_backend_reg*(const char*))                       \
  X(backend_reg_dev_get, ggml_backend_device*(ggml_backend_reg*, size_t))      \
  X(backend_reg_get_proc_address, void*(ggml_backend_reg*, const char*))       \
  X(backend_tensor_alloc, int32_t(ggml_backend_buffer*, ggml_tensor*, void*))  \
  X(backend_tensor_set, void(ggml_tensor*, const void*, size_t, size_t))       \
  X(blck_size, int64_t(int32_t))                                               \
  X(build_forward_expand, void(ggml_cgraph*, ggml_tensor*))                    \
  X(free, void(ggml_context*))                                                 \
  X(get_data, void*(const ggml_tensor*))                                       \
  X(get_name, const char*(const ggml_tensor*))                                 \
  X(get_type_traits, const ggml_type_traits*(int32_t))                         \
  X(graph_nodes, ggml_tensor**(ggml_cgraph*))                                  \
  X(init, ggml_context*(ContextOptions))                                       \
  X(new_graph_custom, ggml_cgraph*(ggml_context*, size_t, bool))               \
  X(new_tensor, ggml_tensor*(ggml_context*, int32_t, int, const int64_t*))     \
  X(op_desc, const char*(const ggml_tensor*))                                  \
  X(quantize_chunk, size_t(int32_t, const float*, void*, int64_t, int64_t,     \
                           int64_t, const float*))                             \
  X(set_no_alloc, void(ggml_context*, bool))                                   \
  X(set_output, void(ggml_tensor*))                                            \
  X(tensor_overhead, size_t())                                                 \
  X(type_name, const char*(int32_t))                                           \
  X(type_size, size_t(int32_t))                                                \
                                                                               \
  X(add, Operation<ggml_tensor*>)                                              \
  X(argsort, Operation<int32_t>)                                               \
  X(concat, Operation<ggml_tensor*, int>)                                      \
  X(cont, Operation<>)                                                         \
  X(flash_attn_ext, Operation<ggml_tensor*, ggml_tensor*, ggml_tensor*, float, \
                              float, float>)                                   \
  X(flash_attn_ext_add_sinks, void(ggml_tensor*, ggml_tensor*))                \
  X(gelu, Operation<>)                                                         \
  X(get_rows, Operation<ggml_tensor*>)                                         \
  X(l2_norm, Operation<float>)                                                 \
  X(mul, Operation<ggml_tensor*>)                                              \
  X(mul_mat, Operation<ggml_tensor*>)                                          \
  X(mul_mat_id, Operation<ggml_tensor*, ggml_tensor*>)                         \
  X(norm, Operation<float>)                                                    \
  X(rms_norm, Operation<float>)                                                \
  X(rope_ext, Operation<ggml_tensor*, ggml_tensor*, int, int, int, float,      \
                        float, float, float, float, float>)                    \
  X(rope_multi, Operation<ggml_tensor*, ggml_tensor*, int, int*, int, int,     \
                          float, float, float, float, float, float>)           \
  X(scale_bias, Operation<float, float>)                                       \
  X(set_rows, Operation<ggml_tensor*, ggml_tensor*>)                           \
  X(sigmoid, Operation<>)                                                      \
  X(silu, Operation<>)                                                         \
  X(soft_max_ext, Operation<ggml_tensor*, float, float>)                       \
  X(ssm_conv, Operation<ggml_tensor*>)                                         \
  X(sum_rows, Operation<>)                                                     \
  X(swiglu_oai, Operation<ggml_tensor*, float, float>)                         \
  X(swiglu_swapped, Operation<>)                                               \
  X(transpose, Operation<>)
// clang-format on

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_FUNCTIONS_H_
