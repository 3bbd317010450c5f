// A file of weights in any supported format.

#ifndef NARROWMM_CLI_WEIGHT_FILE_H_
#define NARROWMM_CLI_WEIGHT_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/cli/kind.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm::cli {

using Floats = internal::OwnedMatrix<float>;

// `status` with the file's name before its message.
absl::Status InFile(const std::string& path, const absl::Status& status);

// Whether the tensor holds codes rather than floating-point values.
inline bool IsQuantized(const Tensor& tensor) {
  return !IsFloatingPoint(tensor);
}

// The weights that the tensor holds, as they are: packed, or imported.
absl::StatusOr<DenseWeights> StoredWeights(const Tensor& tensor,
                                           Context& context);

absl::StatusOr<Floats> ReadFloats(const Tensor& tensor, Context& context);

// The format is told by the contents, not by the name. Packed dense weights are
// listed as one tensor of the type "packed".
struct WeightFile {
  static absl::StatusOr<WeightFile> Open(const std::string& path);

  // An empty name will do if there is only one tensor, or only one matrix.
  absl::StatusOr<const Tensor*> Find(const std::string& name) const;

  // Find, and then the weights, or those of one expert, as `kind`.
  absl::StatusOr<DenseWeights> Load(const std::string& name,
                                    std::optional<int64_t> expert,
                                    const Kind& kind, Context& context) const;

  // The tensors of two or more dimensions that can be read, largest first.
  std::vector<const Tensor*> Matrices() const;

  std::string path;
  MappedFile file;
  std::vector<Tensor> tensors;
  // If it is set, there are no tensors.
  std::optional<SparseWeights> sparse;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_WEIGHT_FILE_H_
