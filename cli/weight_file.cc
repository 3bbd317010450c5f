#include "narrowmm/cli/weight_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/safetensors_index.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/formats/tensors.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::cli {
namespace {

using internal::InFile;

absl::Status ParsePacked(absl::string_view bytes, WeightFile& file) {
  NARROWMM_ASSIGN_OR_RETURN(const PackedType type, PackedTypeOf(bytes));
  if (type == PackedType::kSparse) {
    NARROWMM_ASSIGN_OR_RETURN(file.sparse, SparseWeights::View(bytes));
  } else {
    NARROWMM_ASSIGN_OR_RETURN(const DenseWeights weights,
                              DenseWeights::View(bytes));
    file.tensors = {
        {"", kPackedType, {weights.rows(), weights.cols()}, false, bytes}};
  }
  return absl::OkStatus();
}

// For the formats that ModelFile does not read.
absl::Status ParseOther(absl::string_view bytes, WeightFile& file) {
  if (bytes.empty()) return Invalid("the file is empty");
  if (LooksLikePacked(bytes)) return ParsePacked(bytes, file);
  if (!LooksLikeSparse(bytes)) {
    return internal::UnknownFormat(
        bytes,
        "a safetensors, GGUF, npy or packed file, nor UTF-8 text that is a "
        "safetensors index or starts with a %%MatrixMarket banner or smtx's "
        "sizes");
  }
  NARROWMM_ASSIGN_OR_RETURN(const SparseFile text, ParseSparse(bytes));
  NARROWMM_ASSIGN_OR_RETURN(
      file.sparse,
      SparseWeights::FromTriples(text.rows(), text.cols(), text.triples()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WeightFile> WeightFile::Open(const std::string& path) {
  WeightFile opened;
  opened.path = path;
  if (!internal::IsFolder(path)) {
    NARROWMM_ASSIGN_OR_RETURN(opened.file, MappedFile::Open(path));
    const absl::string_view bytes = opened.file.bytes();
    if (LooksLikePacked(bytes) || LooksLikeSparse(bytes) ||
        !(LooksLikeTensors(bytes) || internal::LooksLikeIndex(bytes))) {
      NARROWMM_RETURN_IF_ERROR(InFile(path, ParseOther(bytes, opened)));
      return opened;
    }
    opened.file = {};  // So that it is not mapped twice.
  }
  NARROWMM_ASSIGN_OR_RETURN(opened.model, ModelFile::Open(path));
  opened.tensors = opened.model.tensors();
  return opened;
}

absl::StatusOr<const Tensor*> WeightFile::Find(const std::string& name) const {
  const std::vector<const Tensor*> matrices = Matrices();
  // Only the whole model can tell that it has one matrix.
  if (name.empty()) NARROWMM_RETURN_IF_ERROR(model.completeness());
  if (name.empty() && tensors.size() == 1) return tensors.data();
  if (name.empty() && matrices.size() == 1) return matrices[0];
  for (const Tensor& tensor : tensors) {
    if (tensor.name == name) return &tensor;
  }
  if (!name.empty() && !model.completeness().ok()) return model.Find(name);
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
    // A layer that cannot be imported says why.
    if (tensor.shape.size() >= 2 && size(&tensor) > 0 &&
        (DenseWeights::CanImport(tensor) || tensor.layer != nullptr)) {
      matrices.push_back(&tensor);
    }
  }
  std::stable_sort(
      matrices.begin(), matrices.end(),
      [&](const Tensor* a, const Tensor* b) { return size(a) > size(b); });
  return matrices;
}

}  // namespace narrowmm::cli
