#include "narrowmm/cli/weight_file.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"

namespace narrowmm::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

absl::Status Parse(WeightFile& file) {
  const absl::string_view bytes = file.file.bytes();
  if (LooksLikeNpy(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(file.tensors.emplace_back(), ParseNpy(bytes));
  } else if (LooksLikeSafetensors(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(file.tensors, ParseSafetensors(bytes));
  } else if (bytes.empty()) {
    return Invalid("the file is empty");
  } else {
    return Invalid("not a safetensors or npy file");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InFile(const std::string& path, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(Quoted(path), ": ", status.message())};
}

absl::StatusOr<Floats> ReadFloats(const Tensor& tensor) {
  NARROWMM_ASSIGN_OR_RETURN(Floats values,
                            Floats::Allocate(tensor.rows(), tensor.cols()));
  NARROWMM_RETURN_IF_ERROR(ToFloats(tensor, values.view()));
  return values;
}

absl::StatusOr<WeightFile> WeightFile::Open(const std::string& path) {
  WeightFile opened;
  opened.path = path;
  NARROWMM_ASSIGN_OR_RETURN(opened.file, MappedFile::Open(path));
  NARROWMM_RETURN_IF_ERROR(InFile(path, Parse(opened)));
  return opened;
}

absl::StatusOr<const Tensor*> WeightFile::Find(const std::string& name) const {
  const std::vector<const Tensor*> matrices = Matrices();
  if (name.empty() && tensors.size() == 1) return tensors.data();
  if (name.empty() && matrices.size() == 1) return matrices[0];
  for (const Tensor& tensor : tensors) {
    if (tensor.name == name) return &tensor;
  }
  std::string message = name.empty()
                            ? absl::StrCat("choose one of its ", tensors.size(),
                                           " tensors with --tensor")
                            : absl::StrCat("there is no tensor ", Quoted(name));
  if (!matrices.empty() && !matrices[0]->name.empty()) {
    absl::StrAppend(&message, "; the largest is ", Quoted(matrices[0]->name));
  }
  return InFile(path, Invalid(message));
}

std::vector<const Tensor*> WeightFile::Matrices() const {
  const auto size = [](const Tensor* tensor) {
    return tensor->rows() * tensor->cols();
  };
  std::vector<const Tensor*> matrices;
  for (const Tensor& tensor : tensors) {
    if (tensor.shape.size() >= 2 && size(&tensor) > 0 &&
        IsFloatingPoint(tensor)) {
      matrices.push_back(&tensor);
    }
  }
  std::stable_sort(
      matrices.begin(), matrices.end(),
      [&](const Tensor* a, const Tensor* b) { return size(a) > size(b); });
  return matrices;
}

}  // namespace narrowmm::cli
