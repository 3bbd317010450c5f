// Attention, whether a graph has it as one node or as several.

#ifndef NARROWMM_LLAMA_CPP_ATTENTION_H_
#define NARROWMM_LLAMA_CPP_ATTENTION_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ggml-cpu/traits.h"

namespace narrowmm::llama_cpp {

// Operands have ggml's axes: a head's elements, tokens, heads and sequences.
struct AttentionNode {
  // FLASH_ATTN_EXT. Otherwise the result is a MUL_MAT with those axes too, and
  // the values are transposed.
  bool is_flash() const { return result->op == GGML_OP_FLASH_ATTN_EXT; }

  const ggml_tensor* result;
  const ggml_tensor* queries;
  const ggml_tensor* keys;
  const ggml_tensor* values;
  // These three may be null.
  const ggml_tensor* mask;
  const ggml_tensor* sinks;
  const ggml_tensor* listed_rows;

  float scale;
  float max_bias;  // ALiBi's, or 0.
  float soft_cap;  // Or 0.
};

// Whether the library takes its types, sizes and strides.
bool CanCompute(const AttentionNode& node);

// How much of ggml's work buffer it takes, on up to that many threads.
absl::StatusOr<size_t> WorkBytes(const AttentionNode& node, int threads);

// One thread's part. All of ggml's threads must call it.
absl::Status Compute(const ggml_compute_params& params,
                     const AttentionNode& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_ATTENTION_H_
