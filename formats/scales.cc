#include "narrowmm/formats/scales.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"

namespace narrowmm::internal {
namespace {

int64_t Count(const Tensor& tensor) { return tensor.rows() * tensor.cols(); }

bool IsOneForEachExpert(const Tensor& scale, const Tensor& weight) {
  return weight.shape.size() == 3 && CheckTensorShape(scale.shape).ok() &&
         Count(scale) > 1 && Count(scale) == weight.shape[0];
}

// A vector's sibling of its own length, or the gains on the input of Gemma 4's
// router, is a parameter that only shares the name.
bool IsOtherParameter(const Tensor& scale, const Tensor& weight) {
  return Count(scale) != 1 &&
         (weight.shape.size() < 2 ||
          absl::EndsWith(weight.name, "ffn_gate_inp.weight"));
}

}  // namespace

void AttachScales(std::vector<Tensor>& tensors) {
  std::map<absl::string_view, const Tensor*> scales;
  for (const Tensor& tensor : tensors) {
    if (absl::string_view stem = tensor.name;
        absl::ConsumeSuffix(&stem, ".scale")) {
      scales.emplace(stem, &tensor);
    }
  }
  for (Tensor& tensor : tensors) {
    absl::string_view stem = tensor.name;
    if (!absl::ConsumeSuffix(&stem, ".weight")) continue;
    const auto found = scales.find(stem);
    if (found != scales.end() && !IsOtherParameter(*found->second, tensor)) {
      tensor.scale = std::make_shared<const Tensor>(*found->second);
    }
  }
}

std::shared_ptr<const Tensor> MissingScale() {
  return std::make_shared<const Tensor>();
}

absl::StatusOr<std::vector<float>> ReadScales(const Tensor& tensor) {
  if (tensor.scale == nullptr) return std::vector<float>{1};
  const Tensor& scale = *tensor.scale;
  if (scale.type.empty()) {
    return Invalid("tensor ", Quoted(tensor.name),
                   " may have a scale in a shard of the model that is missing");
  }
  const auto refuse = [&](const auto&... reason) {
    return Invalid("tensor ", Quoted(tensor.name), " has the scale ",
                   Quoted(scale.name), ", which is ", reason...);
  };
  NARROWMM_RETURN_IF_ERROR(CheckTensorShape(scale.shape));
  if (Count(scale) != 1 && !IsOneForEachExpert(scale, tensor)) {
    return refuse(absl::StrJoin(scale.shape, "x"),
                  ", and not one value or one for each expert");
  }
  if (!IsFloatingPoint(scale)) {
    return refuse(Quoted(scale.type), ", and not floating point");
  }
  NARROWMM_RETURN_IF_ERROR(CheckDataSize(scale));
  std::vector<float> values(Count(scale));
  NARROWMM_RETURN_IF_ERROR(
      ToFloats(scale, {values.data(), scale.rows(), scale.cols()}));
  for (const float value : values) {
    if (!std::isfinite(value)) return refuse(value);
  }
  return values;
}

std::shared_ptr<const Tensor> ScaleOfExpert(const Tensor& tensor,
                                            int64_t expert) {
  if (tensor.scale == nullptr || !IsOneForEachExpert(*tensor.scale, tensor)) {
    return tensor.scale;
  }
  const Tensor& all = *tensor.scale;
  const size_t bytes = all.data.size() / tensor.shape[0];
  return std::make_shared<const Tensor>(Tensor{
      all.name, all.type, {1}, false, all.data.substr(expert * bytes, bytes)});
}

}  // namespace narrowmm::internal
