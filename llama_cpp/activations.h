// Quantizes activations, once for all the products in a row that take them,
// such as a layer's queries, keys and values.
//
// Every blockwise type gets blocks of 32, so that they can share. The codes are
// in memory of the threads' own, since other operations overwrite ggml's work
// buffer. A result lasts until the next call.

#ifndef NARROWMM_LLAMA_CPP_ACTIVATIONS_H_
#define NARROWMM_LLAMA_CPP_ACTIVATIONS_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm::llama_cpp {

// What ShareActivations uses at the start of the work buffer.
inline constexpr size_t kNoticeBytes = 64;

// All of ggml's threads call it for the node `product`, whose src[1] has the
// rows `x`.
absl::StatusOr<QuantizedActivations> ShareActivations(
    const ggml_compute_params& params, const ggml_tensor& product,
    MatrixView<const float> x);

// For the calling thread and one product.
absl::StatusOr<QuantizedActivations> QuantizeAlone(MatrixView<const float> x);

// To be called as a graph is planned, whose tensors may have the addresses of
// an earlier one's. The thread that plans is the graph's thread 0.
void ForgetActivations();

// To be called by thread 0 for each node as it runs.
void ForgetActivationsChangedBy(const ggml_tensor& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_ACTIVATIONS_H_
