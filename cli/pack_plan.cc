#include "narrowmm/cli/pack_plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/cli/roles.h"
#include "narrowmm/formats/quantized_layer.h"

namespace narrowmm::cli {
namespace {

using Patterns = std::vector<std::string>;

bool Matches(const std::string& pattern, const Tensor& tensor) {
  return pattern == tensor.name ||
         fnmatch(pattern.c_str(), tensor.name.c_str(), 0) == 0;
}

bool AnyMatches(const Patterns& patterns, const Tensor& tensor) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const auto& one) { return Matches(one, tensor); });
}

// Why such a tensor is kept unless a flag says otherwise, or null.
const char* ReasonToKeep(Role role) {
  switch (role) {
    case Role::kRouter:
      return "a router";
    case Role::kConvolution:
      return "a convolution";
    case Role::kTable:
      return "a table";
    case Role::kOther:
      return "no linear layer's weights";
    default:
      return nullptr;
  }
}

bool IsBelowEightBits(const WeightFormat& format) {
  const absl::StatusOr<FormatTraits> traits = TraitsOf(format);
  return traits.ok() && traits->code_bits < 8;
}

// `names_order` if the model says which of its layers are K x N.
Step PlanTensor(const Tensor& tensor, Role role, bool names_order,
                const Request& request) {
  Step step = {tensor};
  const bool is_forced = role == Role::kVectors
                             ? std::count(request.force.begin(),
                                          request.force.end(), tensor.name) != 0
                             : AnyMatches(request.force, tensor);
  const bool has_a_row_each = role == Role::kTokens ||
                              role == Role::kTiedTokens || role == Role::kTable;
  const bool is_packed = tensor.type == kPackedType;
  step.transposed =
      tensor.order == WeightOrder::kKByN ||
      (request.transposed && !names_order && !has_a_row_each && !is_packed);
  step.is_experts = role == Role::kExperts ||
                    (is_packed ? tensor.shape.size() == 3
                               : HasExpertsShape(tensor, step.transposed));
  const bool is_matrix = step.is_experts
                             ? !tensor.data.empty()
                             : tensor.rows() > 1 && tensor.cols() > 1;
  if (!is_matrix || !DenseWeights::CanImport(tensor) ||
      (role == Role::kVectors && !is_forced) ||
      AnyMatches(request.keep, tensor)) {
    return step;
  }

  const bool is_output = role == Role::kOutput || role == Role::kTiedTokens;
  const char* const reason = ReasonToKeep(role);
  if (!HasReadableScale(tensor) && !is_forced) {
    step.reason = "its scale cannot be applied";
  } else if (is_packed) {
    // Only its header can change.
    if (tensor.scale != nullptr || request.f32_activations) {
      step.format = WeightFormat();
    }
  } else if (reason != nullptr && !is_forced) {
    step.reason = reason;
    if (IsQuantized(tensor)) {
      step.format = WeightFormat();
      step.transposed = false;
    }
  } else if (is_output && IsBelowEightBits(request.format) && !is_forced) {
    step.reason = "the output layer";
    // Quantizing it anew could only lose more.
    step.format = IsQuantized(tensor) && !step.transposed
                      ? WeightFormat()
                      : WeightFormat{"int8", 32};
  } else {
    step.format = request.format;
  }
  return step;
}

absl::Status CheckPatterns(const char* flag, const Patterns& patterns,
                           const std::vector<Tensor>& tensors) {
  for (const std::string& pattern : patterns) {
    if (std::none_of(tensors.begin(), tensors.end(), [&](const Tensor& one) {
          return Matches(pattern, one);
        })) {
      return Invalid(flag, " ", Quoted(pattern),
                     " matches no tensor; a pattern covers the whole name, as "
                     "\"*embed*\" does");
    }
  }
  return absl::OkStatus();
}

// Fails for a layer that cannot be imported, unless --keep names it.
absl::StatusOr<std::set<std::string>> PartsOfRefusedLayers(
    const Request& request, const std::vector<Tensor>& tensors) {
  std::set<std::string> names;
  for (const Tensor& tensor : tensors) {
    if (tensor.layer == nullptr || tensor.layer->status.ok()) continue;
    if (!AnyMatches(request.keep, tensor)) {
      return Invalid(tensor.layer->status.message(),
                     "; --keep would copy its tensors as they are");
    }
    names.insert(tensor.layer->names.begin(), tensor.layer->names.end());
  }
  return names;
}

}  // namespace

absl::StatusOr<std::vector<Step>> PlanPacking(
    const Request& request, const std::vector<Tensor>& tensors) {
  NARROWMM_RETURN_IF_ERROR(CheckPatterns("--keep", request.keep, tensors));
  NARROWMM_RETURN_IF_ERROR(CheckPatterns("--force", request.force, tensors));
  const std::vector<Role> roles = RolesOf(tensors);
  const bool names_order = std::any_of(
      tensors.begin(), tensors.end(),
      [](const Tensor& tensor) { return tensor.order == WeightOrder::kKByN; });
  NARROWMM_ASSIGN_OR_RETURN(const std::set<std::string> untouched,
                            PartsOfRefusedLayers(request, tensors));
  std::vector<Step> steps;
  std::set<std::string> carried;
  for (size_t i = 0; i < tensors.size(); ++i) {
    steps.push_back(PlanTensor(tensors[i], roles[i], names_order, request));
    // A layer's tensors would mean nothing without their quantization_config.
    if (tensors[i].layer != nullptr && tensors[i].layer->status.ok() &&
        !steps.back().format.has_value()) {
      steps.back() = {tensors[i], WeightFormat()};
    }
    if (untouched.count(tensors[i].name) != 0) steps.back() = {tensors[i]};
    // Such an entry only stands for other tensors.
    if (tensors[i].layer != nullptr && !tensors[i].layer->status.ok() &&
        untouched.count(tensors[i].name) == 0) {
      steps.pop_back();
      continue;
    }
    if (steps.back().format.has_value() && tensors[i].scale != nullptr &&
        !AnyMatches(request.keep, *tensors[i].scale)) {
      carried.insert(tensors[i].scale->name);
    }
  }
  steps.erase(std::remove_if(steps.begin(), steps.end(),
                             [&](const Step& step) {
                               return carried.count(step.tensor.name) != 0;
                             }),
              steps.end());
  return steps;
}

}  // namespace narrowmm::cli
