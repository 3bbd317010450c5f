// The operations of a graph that read packed weights.

#ifndef NARROWMM_LLAMA_CPP_PRODUCTS_H_
#define NARROWMM_LLAMA_CPP_PRODUCTS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/llama_cpp/packed_tensor.h"

namespace narrowmm::llama_cpp {

// Whether `node` is a MUL_MAT, MUL_MAT_ID or GET_ROWS that Compute can do, with
// `weights` as what its src[0] is or views.
bool CanCompute(const ggml_tensor& node, const PackedTensor& weights);

// How much of ggml's work buffer it takes, on up to that many threads.
absl::StatusOr<size_t> WorkBytes(const ggml_tensor& node,
                                 const PackedTensor& weights, int threads);

// One thread's part. All of ggml's threads must call it.
absl::Status Compute(const ggml_compute_params& params, const ggml_tensor& node,
                     const PackedTensor& weights);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PRODUCTS_H_
