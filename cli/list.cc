#include <iostream>
#include <string>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/formats/dense_import.h"
#include "narrowmm/formats/quantized_layer.h"
#include "narrowmm/formats/where.h"

namespace narrowmm::cli {
namespace {

absl::StatusOr<DenseWeights> FirstPackedMatrix(Tensor tensor) {
  tensor.scale = nullptr;  // Applying it would copy the values.
  if (tensor.shape.size() != 3) return internal::ViewPacked(tensor);
  NARROWMM_ASSIGN_OR_RETURN(const Tensor first, ExpertOf(tensor, 0));
  return internal::ViewPacked(first);
}

Listed ListedAs(const Tensor& tensor) {
  Listed listed = {tensor.name, tensor.type, tensor.shape, tensor.data.size(),
                   DenseWeights::CanImport(tensor)};
  if (tensor.layer != nullptr) listed.bytes = tensor.layer->Bytes();
  if (tensor.type == kPackedType) {
    const absl::StatusOr<DenseWeights> weights = FirstPackedMatrix(tensor);
    listed.runs = weights.ok();
    if (weights.ok()) listed.type += " " + Describe(weights->format());
  }
  listed.runs = listed.runs && HasReadableScale(tensor);
  return listed;
}

// The other layers' are mostly the same, since they share a configuration.
absl::Status FirstFaultOfLayers(const WeightFile& file) {
  for (const Tensor& tensor : file.tensors) {
    if (tensor.layer == nullptr) continue;
    NARROWMM_RETURN_IF_ERROR(
        internal::InTensor(tensor.name, tensor.layer->status));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status List(const Request& request, const WeightFile& file,
                  Context& /*context*/) {
  std::vector<Listed> all;
  all.reserve(file.tensors.size());
  for (const Tensor& tensor : file.tensors) all.push_back(ListedAs(tensor));
  if (const auto& a = file.sparse; a.has_value()) {
    all.push_back(
        {"", "sparse", {a->rows(), a->cols()}, a->bytes().size(), true});
  }
  const absl::Status& whole = file.model.completeness();
  request.json ? PrintListAsJson(all, whole.ok()) : PrintList(all);
  for (const absl::Status& fault : {whole, FirstFaultOfLayers(file)}) {
    if (!fault.ok()) std::cerr << "narrowmm: " << fault.message() << "\n";
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::cli
