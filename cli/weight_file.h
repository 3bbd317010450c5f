// The FILE of the command line, in any supported format.

#ifndef NARROWMM_CLI_WEIGHT_FILE_H_
#define NARROWMM_CLI_WEIGHT_FILE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm::cli {

// The format is told by the contents, not by the name. A file of packed dense
// weights is listed as one tensor.
struct WeightFile {
  static absl::StatusOr<WeightFile> Open(const std::string& path);

  // An empty name will do if there is only one tensor, or only one matrix.
  absl::StatusOr<const Tensor*> Find(const std::string& name) const;

  // The tensors of two or more dimensions that can be read, largest first.
  std::vector<const Tensor*> Matrices() const;

  std::string path;
  MappedFile file;  // Empty if `model` has the tensors.
  ModelFile model;
  std::vector<Tensor> tensors;
  // If it is set, there are no tensors.
  std::optional<SparseWeights> sparse;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_WEIGHT_FILE_H_
