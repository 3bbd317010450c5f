#include "narrowmm/formats/orders.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "narrowmm/formats/model_config.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::internal {
namespace {

// Other models, such as gpt_bigcode, give the same names to linear layers.
constexpr const char* kConv1dModels[] = {
    "clvp", "clvp_decoder", "decision_transformer", "gpt2", "imagegpt",
    "jais", "openai-gpt"};
constexpr const char* kConv1dLayers[] = {"c_attn.weight",  "c_fc.weight",
                                         "c_fc2.weight",   "c_proj.weight",
                                         "kv_attn.weight", "q_attn.weight"};

// Looks at every model_type, since such a decoder may be part of another model.
bool NamesConv1dModel(const Settings& config) {
  const auto* const text = std::get_if<std::string>(&config.value);
  if (text != nullptr && config.name == "model_type") {
    return std::count(std::begin(kConv1dModels), std::end(kConv1dModels),
                      *text) != 0;
  }
  return std::any_of(config.items.begin(), config.items.end(),
                     NamesConv1dModel);
}

bool MayBeConv1d(const Tensor& tensor) {
  return tensor.shape.size() == 2 && HasPlainValues(tensor) &&
         std::any_of(std::begin(kConv1dLayers), std::end(kConv1dLayers),
                     [&](const char* layer) {
                       return absl::EndsWith(tensor.name, layer);
                     });
}

// As K x N, gate and up are E x width x 2 * hidden, and down is E x hidden x
// width. No pair of N x K has such shapes. One model may be saved either way.
void FindFusedExperts(std::vector<Tensor>& tensors) {
  constexpr std::pair<const char*, const char*> kPairs[] = {
      {"gate_up_proj", "down_proj"}, {"fc1.weight", "fc2.weight"}};
  std::map<std::string, Tensor*> experts;
  for (Tensor& tensor : tensors) {
    if (tensor.shape.size() == 3 && HasPlainValues(tensor) &&
        absl::StrContains(tensor.name, "experts.")) {
      experts.emplace(tensor.name, &tensor);
    }
  }
  for (const auto& [name, up] : experts) {
    for (const auto& [up_name, down_name] : kPairs) {
      absl::string_view stem = name;
      if (!absl::ConsumeSuffix(&stem, up_name)) continue;
      const auto found = experts.find(absl::StrCat(stem, down_name));
      if (found == experts.end()) continue;
      Tensor& down = *found->second;
      if (up->shape[1] == down.shape[2] && up->shape[2] == 2 * down.shape[1]) {
        up->order = down.order = WeightOrder::kKByN;
      }
    }
  }
}

}  // namespace

absl::Status FindOrders(const std::string& path, std::vector<Tensor>& tensors) {
  FindFusedExperts(tensors);
  if (std::none_of(tensors.begin(), tensors.end(), MayBeConv1d)) {
    return absl::OkStatus();
  }
  NARROWMM_ASSIGN_OR_RETURN(const Settings config,
                            ReadModelConfig(Beside(path, "config.json")));
  const bool has_conv1d = NamesConv1dModel(config);
  for (Tensor& tensor : tensors) {
    if (has_conv1d && MayBeConv1d(tensor)) tensor.order = WeightOrder::kKByN;
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::internal
