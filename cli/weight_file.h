// Opening a file of any supported format, and choosing among its tensors.

#ifndef NARROWMM_CLI_WEIGHT_FILE_H_
#define NARROWMM_CLI_WEIGHT_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/base/owned_matrix.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::cli {

using Floats = internal::OwnedMatrix<float>;

// `status` with the file's name before its message.
absl::Status InFile(const std::string& path, const absl::Status& status);

absl::StatusOr<Floats> ReadFloats(const Tensor& tensor);

// The format is told by the contents, not by the name.
struct WeightFile {
  static absl::StatusOr<WeightFile> Open(const std::string& path);

  // An empty name will do if there is only one tensor, or only one matrix.
  absl::StatusOr<const Tensor*> Find(const std::string& name) const;

  // The tensors of two or more dimensions that can be read, largest first.
  std::vector<const Tensor*> Matrices() const;

  std::string path;
  MappedFile file;
  std::vector<Tensor> tensors;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_WEIGHT_FILE_H_
