#include "narrowmm/cli/weight_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/formats/sparse.h"
#include "narrowmm/formats/tensors.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

constexpr char kPackedType[] = "packed";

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

absl::Status Parse(WeightFile& file) {
  const absl::string_view bytes = file.file.bytes();
  if (LooksLikePacked(bytes)) return ParsePacked(bytes, file);
  if (LooksLikeSparse(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(const SparseFile text, ParseSparse(bytes));
    NARROWMM_ASSIGN_OR_RETURN(
        file.sparse,
        SparseWeights::FromTriples(text.rows(), text.cols(), text.triples()));
  } else if (LooksLikeTensors(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(file.tensors, ParseTensors(bytes));
  } else if (bytes.empty()) {
    return Invalid("the file is empty");
  } else {
    return Invalid(
        "not a safetensors, GGUF, npy or packed file, nor UTF-8 text that "
        "starts with a %%MatrixMarket banner or smtx's sizes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InFile(const std::string& path, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(Quoted(path), ": ", status.message())};
}

absl::StatusOr<DenseWeights> StoredWeights(const Tensor& tensor,
                                           Context& context) {
  return tensor.type == kPackedType ? DenseWeights::View(tensor.data)
                                    : DenseWeights::Import(tensor, &context);
}

absl::StatusOr<Floats> ReadFloats(const Tensor& tensor, Context& context) {
  if (IsQuantized(tensor)) {
    NARROWMM_ASSIGN_OR_RETURN(const DenseWeights stored,
                              StoredWeights(tensor, context));
    NARROWMM_ASSIGN_OR_RETURN(Floats values,
                              Floats::Allocate(stored.rows(), stored.cols()));
    NARROWMM_RETURN_IF_ERROR(stored.Unpack(values.view()));
    return values;
  }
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

absl::StatusOr<DenseWeights> WeightFile::Load(const std::string& name,
                                              std::optional<int64_t> expert,
                                              const Kind& kind,
                                              Context& context) const {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* found, Find(name));
  Tensor tensor = *found;
  if (expert.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(tensor, ExpertOf(*found, *expert));
  }
  if (kind.name.empty()) return StoredWeights(tensor, context);
  NARROWMM_ASSIGN_OR_RETURN(const Floats values, ReadFloats(tensor, context));
  return PackAs(kind, values.view(), context);
}

std::vector<const Tensor*> WeightFile::Matrices() const {
  const auto size = [](const Tensor* tensor) {
    return tensor->rows() * tensor->cols();
  };
  std::vector<const Tensor*> matrices;
  for (const Tensor& tensor : tensors) {
    if (tensor.shape.size() >= 2 && size(&tensor) > 0 &&
        DenseWeights::CanImport(tensor)) {
      matrices.push_back(&tensor);
    }
  }
  std::stable_sort(
      matrices.begin(), matrices.end(),
      [&](const Tensor* a, const Tensor* b) { return size(a) > size(b); });
  return matrices;
}

}  // namespace narrowmm::cli
