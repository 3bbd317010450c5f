#include "narrowmm/examples/embed/config.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/internal/runtime/status.h"
#include "nlohmann/json.hpp"

namespace narrowmm::embed {
namespace {

using internal::Invalid;
using internal::Quoted;
using Json = nlohmann::json;

absl::Status ReadModel(const Json& json, Config& config) {
  const std::string type = json.value("model_type", "bert");
  if (type != "bert") {
    return Invalid("the model_type is ", Quoted(type), ", not bert");
  }
  if (json.value("position_embedding_type", "absolute") != "absolute" ||
      json.value("is_decoder", false)) {
    return Invalid("this example runs only encoders with absolute positions");
  }
  const std::string activation = json.value("hidden_act", "gelu");
  if (activation == "gelu") {
    config.activation = Activation::kGelu;
  } else if (activation == "gelu_new" || activation == "gelu_pytorch_tanh") {
    config.activation = Activation::kGeluTanh;
  } else {
    return Invalid("this example has no hidden_act ", Quoted(activation));
  }
  config.epsilon = json.value("layer_norm_eps", 1e-12f);
  for (const auto& [key, count] :
       {std::pair("num_hidden_layers", &config.layers),
        {"num_attention_heads", &config.heads}}) {
    const Json& value = json.at(key);
    if (!value.is_number_unsigned() || value < 1 || value > INT32_MAX) {
      return Invalid(key, " is not a count");
    }
    *count = value;
  }
  return absl::OkStatus();
}

absl::Status ReadPooling(const Json& json, Config& config) {
  std::string modes = json.value("pooling_mode", "");
  for (const auto& [key, value] : json.items()) {
    if (absl::StartsWith(key, "pooling_mode_") && value.get<bool>()) {
      modes += key;
    }
  }
  config.pools_first_token =
      modes == "cls" || modes == "pooling_mode_cls_token";
  if (config.pools_first_token || modes == "mean" ||
      modes == "pooling_mode_mean_tokens") {
    return absl::OkStatus();
  }
  return Invalid("this example pools only by the mean or by the first token");
}

absl::Status CheckModules(const Json& json, Config& /*config*/) {
  for (const Json& module : json) {
    const std::string type = module.at("type");
    const std::string name = type.substr(type.rfind('.') + 1);
    if (name != "Transformer" && name != "Pooling" && name != "Normalize") {
      return Invalid("this example has no module ", Quoted(name));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadFile(const std::string& path,
                      absl::Status (*read)(const Json&, Config&),
                      Config& config) {
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  try {
    const absl::Status status = read(Json::parse(file.bytes()), config);
    return status.ok() ? status : Invalid(path, ": ", status.message());
  } catch (const Json::exception& error) {
    return Invalid(path, ": ", error.what());
  }
}

}  // namespace

absl::StatusOr<Config> ReadConfig(const std::string& folder) {
  Config config;
  NARROWMM_RETURN_IF_ERROR(
      ReadFile(folder + "/config.json", ReadModel, config));
  // Only a model from Sentence Transformers has these.
  for (const auto& [name, read] : {std::pair("/modules.json", &CheckModules),
                                   {"/1_Pooling/config.json", &ReadPooling}}) {
    absl::Status status = ReadFile(folder + name, read, config);
    if (!status.ok() && !absl::IsNotFound(status)) return status;
  }
  return config;
}

}  // namespace narrowmm::embed
