// Quantizes a product's activations in blocks of 32.
//
// Nothing is kept for the next node, even one with the same operand: ggml does
// not tell when a graph starts again, and the values may have changed by then.

#ifndef NARROWMM_LLAMA_CPP_ACTIVATIONS_H_
#define NARROWMM_LLAMA_CPP_ACTIVATIONS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm::llama_cpp {

// What QuantizeTogether uses at the start of the work buffer.
size_t CodesBytes(int64_t rows, int64_t cols);

// All of ggml's threads call it, once for a node.
absl::StatusOr<QuantizedActivations> QuantizeTogether(
    const ggml_compute_params& params, MatrixView<const float> x);

// In the calling thread's own memory, until its next call.
absl::StatusOr<QuantizedActivations> QuantizeAlone(MatrixView<const float> x);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_ACTIVATIONS_H_
