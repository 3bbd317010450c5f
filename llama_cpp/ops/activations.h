// Quantizes a product's activations in blocks of 32.

#ifndef NARROWMM_LLAMA_CPP_OPS_ACTIVATIONS_H_
#define NARROWMM_LLAMA_CPP_OPS_ACTIVATIONS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/llama_cpp/step.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm::llama_cpp {

// The codes and scales of `x`.
class Codes {
 public:
  // A multiple of a cache line.
  static size_t BytesFor(MatrixView<const float> x);

  Codes(MatrixView<const float> x, std::byte* memory);
  // In the calling thread's own memory, until it next does this.
  explicit Codes(MatrixView<const float> x);

  absl::Status Fill(Part rows) const;
  absl::StatusOr<QuantizedActivations> View() const;

 private:
  MatrixView<const float> x_;
  MatrixView<float> scales_;
  MatrixView<int8_t> codes_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_ACTIVATIONS_H_
