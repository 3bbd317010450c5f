// From a file's tensor to packed weights, as the flags ask.

#ifndef NARROWMM_CLI_LOAD_H_
#define NARROWMM_CLI_LOAD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/formats/weight_format.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm::cli {

using Floats = internal::OwnedMatrix<float>;

// Whether the tensor holds codes rather than plain values.
inline bool IsQuantized(const Tensor& tensor) {
  return !HasPlainValues(tensor);
}

// Not if it has no name.
bool TakesImportance(const WeightFormat& format);

// Whether it has no scale, or one that can be applied to it or to each expert.
bool HasReadableScale(const Tensor& tensor);

// One matrix of a file.
struct Layer {
  // `whole` is the tensor, of which `expert` picks a matrix. It is K x N if
  // `transposed` or its own order says so.
  static absl::StatusOr<Layer> Of(const Tensor& whole,
                                  std::optional<int64_t> expert,
                                  bool transposed, const Request& request);

  int64_t rows() const { return transposed ? tensor.cols() : tensor.rows(); }
  int64_t cols() const { return transposed ? tensor.rows() : tensor.cols(); }

  // With the tensor's scale. See ImportOptions for `f32_activations`.
  absl::StatusOr<DenseWeights> As(const WeightFormat& format,
                                  bool f32_activations, Context& context) const;

  Tensor tensor;  // Its order is in `transposed`.
  bool transposed = false;
  std::optional<int64_t> expert = std::nullopt;
  std::vector<float> importance = {};  // Empty if there is none.
};

// The layer that --tensor and --expert choose. It must have the importance that
// the request names.
absl::StatusOr<Layer> ChosenLayer(const Request& request,
                                  const WeightFile& file);

// The tensor's importance in the file of --importance, or null.
const Tensor* FindImportance(const Request& request, const std::string& name);

// As the tensor stores them, times its scale, with no regard to --transposed.
absl::StatusOr<Floats> ReadFloats(const Tensor& tensor, Context& context);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_LOAD_H_
