#include "narrowmm/examples/embed/config.h"

#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "nlohmann/json.hpp"

namespace narrowmm::embed {
namespace {

using Json = nlohmann::json;

absl::Status Expect(const Json& json, const char* key, const Json& usual) {
  const auto value = json.find(key);
  if (value == json.end() || value->is_null() || *value == usual) {
    return absl::OkStatus();
  }
  return Invalid("this example runs only models whose ", key, " is ",
                 usual.dump());
}

absl::Status ReadModel(const Json& json, Config& config) {
  const std::string type = json.value("model_type", "bert");
  if (type != "bert") {
    return Invalid("the model_type is ", Quoted(type), ", not bert");
  }
  // Any other value of these changes what the layers compute.
  for (const auto& [key, usual] :
       {std::pair("position_embedding_type", Json("absolute")),
        {"is_decoder", false},
        {"is_causal", false},
        {"add_cross_attention", false},
        {"pruned_heads", Json::object()},
        {"auto_map", Json::object()},
        {"quantization_config", nullptr}}) {
    NARROWMM_RETURN_IF_ERROR(Expect(json, key, usual));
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
    // Token ids do not tell where a prompt ends.
    return Expect(json, "include_prompt", true);
  }
  return Invalid(
      "this example pools only by the mean or by the first token, "
      "not by ",
      Quoted(modes));
}

absl::Status CheckNormalize(const Json& json) {
  NARROWMM_RETURN_IF_ERROR(
      Expect(json, "module_input_name", "sentence_embedding"));
  return Expect(json, "module_output_name", "sentence_embedding");
}

absl::Status CheckTransformer(const Json& json) {
  NARROWMM_RETURN_IF_ERROR(
      Expect(json, "transformer_task", "feature-extraction"));
  NARROWMM_RETURN_IF_ERROR(Expect(json, "config_args", Json::object()));
  return Expect(json, "config_kwargs", Json::object());
}

absl::Status ReadFile(const std::string& path,
                      absl::FunctionRef<absl::Status(const Json&)> read) {
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  try {
    return About(Quoted(path), read(Json::parse(file.bytes())));
  } catch (const Json::exception& error) {
    return About(Quoted(path), Invalid(Quoted(error.what())));
  }
}

absl::Status IfPresent(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// Those of Sentence Transformers, which must be the first two or all of these.
absl::Status ReadModules(const Json& json, const std::string& folder,
                         Config& config) {
  constexpr const char* kOrder[] = {"Transformer", "Pooling", "Normalize"};
  std::vector<std::string> folders;
  for (const Json& module : json) {
    const std::string type = module.at("type");
    if (folders.size() == std::size(kOrder) ||
        !absl::StartsWith(type, "sentence_transformers.") ||
        type.substr(type.rfind('.') + 1) != kOrder[folders.size()]) {
      return Invalid("this example has no module ", Quoted(type), " in place ",
                     folders.size());
    }
    folders.push_back(folder + "/" + module.value("path", ""));
  }
  if (folders.size() < 2) return Invalid("there is no module \"Pooling\"");
  NARROWMM_RETURN_IF_ERROR(Expect(json[0], "path", ""));
  // Unlike modules.json itself, this file may not be missing.
  const absl::Status pooling =
      ReadFile(folders[1] + "/config.json",
               [&](const Json& own) { return ReadPooling(own, config); });
  if (!pooling.ok()) return Invalid(pooling.message());
  config.normalizes = folders.size() == 3;
  if (!config.normalizes) return absl::OkStatus();
  return IfPresent(ReadFile(folders[2] + "/config.json", CheckNormalize));
}

}  // namespace

absl::StatusOr<Config> ReadConfig(const std::string& folder) {
  Config config;
  NARROWMM_RETURN_IF_ERROR(
      ReadFile(folder + "/config.json",
               [&](const Json& json) { return ReadModel(json, config); }));

  if (const std::string adapter = folder + "/adapter_config.json";
      MappedFile::Open(adapter).ok()) {
    return About(Quoted(adapter), Invalid("this example applies no adapter"));
  }

  // Only a model from Sentence Transformers has the other files.
  absl::Status status = ReadFile(
      folder + "/modules.json",
      [&](const Json& json) { return ReadModules(json, folder, config); });
  if (absl::IsNotFound(status)) {
    status = ReadFile(folder + "/1_Pooling/config.json", [&](const Json& json) {
      return ReadPooling(json, config);
    });
  }
  NARROWMM_RETURN_IF_ERROR(IfPresent(status));
  NARROWMM_RETURN_IF_ERROR(IfPresent(
      ReadFile(folder + "/sentence_bert_config.json", CheckTransformer)));
  NARROWMM_RETURN_IF_ERROR(IfPresent(ReadFile(
      folder + "/config_sentence_transformers.json",
      [](const Json& json) { return Expect(json, "truncate_dim", nullptr); })));
  return config;
}

}  // namespace narrowmm::embed
