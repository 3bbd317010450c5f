#include "narrowmm/formats/quantization_config.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/model_config.h"
#include "narrowmm/formats/settings.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::internal {
namespace {

using Config = QuantizationConfig;

template <typename... Parts>
absl::Status Unknown(const Parts&... what) {
  return Invalid(what..., ", which is not supported");
}

// The text of the first of `keys` that is set, in lower case.
absl::StatusOr<std::string> Word(const Settings& settings,
                                 std::initializer_list<const char*> keys,
                                 const char* otherwise) {
  for (const char* key : keys) {
    if (settings.Find(key) == nullptr) continue;
    NARROWMM_ASSIGN_OR_RETURN(const std::string text, settings.Text(key));
    // Each layer's error may quote it.
    return absl::AsciiStrToLower(text.substr(0, 64));
  }
  return otherwise;
}

// A positive size, where -1 stands for all.
absl::StatusOr<int64_t> SizeOf(const char* key, const Settings* setting) {
  const double* const size =
      setting != nullptr ? std::get_if<double>(&setting->value) : nullptr;
  if (size == nullptr) return Invalid("no number for ", key);
  if (*size == -1) return kWholeRow;
  if (*size < 1 || *size > kWholeRow || *size != std::floor(*size)) {
    return Invalid(key, " ", *size, ", which is no size");
  }
  return static_cast<int64_t>(*size);
}

absl::Status ReadBits(const Settings& settings, const char* key,
                      Scheme& scheme) {
  NARROWMM_ASSIGN_OR_RETURN(const int64_t bits,
                            SizeOf(key, settings.Find(key)));
  if (bits != 8 && (bits != 4 || scheme.is_float)) {
    return Unknown(scheme.is_float ? "floats" : "codes", " of ", bits, " bits");
  }
  scheme.bits = static_cast<int>(bits);
  return absl::OkStatus();
}

absl::Status ReadGroup(const Settings& settings, Scheme& scheme) {
  NARROWMM_ASSIGN_OR_RETURN(scheme.tile_cols,
                            SizeOf("group_size", settings.Find("group_size")));
  return absl::OkStatus();
}

absl::Status ReadTile(const Settings& settings, const char* key,
                      Scheme& scheme) {
  const Settings* const tile = settings.Find(key);
  if (tile == nullptr || tile->items.size() != 2) {
    return Invalid("no pair of sizes for ", key);
  }
  NARROWMM_ASSIGN_OR_RETURN(scheme.tile_rows, SizeOf(key, tile->items.data()));
  NARROWMM_ASSIGN_OR_RETURN(scheme.tile_cols, SizeOf(key, &tile->items[1]));
  return absl::OkStatus();
}

void Add(const absl::StatusOr<Scheme>& scheme, Config& config) {
  if (scheme.ok()) config.schemes.push_back(*scheme);
  config.refusal.Update(scheme.status());
}

// `scheme`, with what GPTQ's or AWQ's settings change of it.
absl::StatusOr<Scheme> Changed(Scheme scheme, const Settings& settings) {
  if (settings.Find("bits") != nullptr) {
    NARROWMM_RETURN_IF_ERROR(ReadBits(settings, "bits", scheme));
  }
  if (settings.Find("group_size") != nullptr) {
    NARROWMM_RETURN_IF_ERROR(ReadGroup(settings, scheme));
  }
  NARROWMM_ASSIGN_OR_RETURN(
      scheme.needs_group_indices,
      settings.Get("desc_act", scheme.needs_group_indices));
  return scheme;
}

absl::Status ReadGptqOrAwq(const Settings& settings, Config& config) {
  const bool is_awq = config.method == Config::kAwq;
  // A GPTQ model's "version" is that of its writer.
  NARROWMM_ASSIGN_OR_RETURN(
      const std::string format,
      is_awq
          ? Word(settings, {"version", "checkpoint_format", "format"}, "gemm")
          : Word(settings, {"checkpoint_format", "format"}, "gptq"));
  if (is_awq ? format != "gemm" : format != "gptq" && format != "gptq_v2") {
    return Unknown(is_awq ? "AWQ" : "GPTQ", "'s format ", Quoted(format));
  }
  if (settings.Get("is_marlin_format", false).value_or(true) ||
      settings.Text("backend").value_or("") == "llm-awq") {
    return Unknown("the layout of Marlin or llm-awq");
  }
  // A layer's input would have to be rotated first.
  if (settings.Find("rotation") != nullptr) return Unknown("a rotation");
  // Both libraries have these defaults.
  Scheme defaults = {/*is_float=*/false, /*bits=*/4, 1, 128};
  defaults.needs_zero_points = true;
  defaults.lowers_zero_points = format == "gptq";
  NARROWMM_ASSIGN_OR_RETURN(const Scheme scheme, Changed(defaults, settings));
  if (is_awq && scheme.bits != 4) return Unknown("AWQ of 8 bits");
  config.schemes.push_back(scheme);
  if (const Settings* const rules = settings.Find("dynamic")) {
    for (const Settings& rule : rules->items) {
      Add(Changed(scheme, rule), config);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Scheme> SchemeOfGroup(const Settings& group,
                                     const Settings& weights) {
  Scheme scheme;
  NARROWMM_ASSIGN_OR_RETURN(const std::string type,
                            Word(weights, {"type"}, "int"));
  scheme.is_float = type == "float";
  if (type != "int" && !scheme.is_float) {
    return Unknown("the type ", Quoted(type));
  }
  NARROWMM_RETURN_IF_ERROR(ReadBits(weights, "num_bits", scheme));
  NARROWMM_ASSIGN_OR_RETURN(
      const std::string strategy,
      Word(weights, {"strategy"},
           weights.Find("group_size") != nullptr ? "group" : "tensor"));
  if (strategy == "tensor") {
    scheme.tile_rows = kWholeRow;
  } else if (strategy == "group") {
    NARROWMM_RETURN_IF_ERROR(ReadGroup(weights, scheme));
  } else if (strategy == "block") {
    NARROWMM_RETURN_IF_ERROR(ReadTile(weights, "block_structure", scheme));
  } else if (strategy != "channel") {
    return Unknown("the strategy ", Quoted(strategy));
  }
  NARROWMM_ASSIGN_OR_RETURN(const bool is_symmetric,
                            weights.Get("symmetric", true));
  scheme.needs_zero_points = !is_symmetric;
  const std::string order = weights.Text("actorder").value_or("");
  scheme.needs_group_indices = order == "group" || order == "dynamic" ||
                               weights.Get("actorder", false).value_or(false);
  const Settings* const inputs = group.Find("input_activations");
  scheme.has_int8_activations =
      inputs != nullptr && inputs->Text("type", "int").value_or("") == "int";
  return scheme;
}

absl::Status ReadCompressedTensors(const Settings& settings, Config& config) {
  constexpr const char* kFormats[] = {"pack-quantized",  "int-quantized",
                                      "float-quantized", "naive-quantized",
                                      "mixed-precision", "dense"};
  const auto check_format = [&](const Settings& of) -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const std::string format,
                              Word(of, {"format"}, "dense"));
    if (std::count(kFormats, std::end(kFormats), format) != 0) {
      return absl::OkStatus();
    }
    return Unknown("compressed-tensors' format ", Quoted(format));
  };
  NARROWMM_RETURN_IF_ERROR(check_format(settings));
  if (const Settings* const sparsity = settings.Find("sparsity_config")) {
    NARROWMM_RETURN_IF_ERROR(check_format(*sparsity));
  }
  // These rotate inputs too.
  if (const Settings* const transforms = settings.Find("transform_config");
      transforms != nullptr && transforms->Find("config_groups") != nullptr) {
    return Unknown("a transform_config");
  }
  const Settings* const groups = settings.Find("config_groups");
  if (groups == nullptr) return Invalid("no config_groups");
  for (const Settings& group : groups->items) {
    const Settings* const weights = group.Find("weights");
    if (weights == nullptr) continue;
    const absl::Status format = check_format(group);
    Add(format.ok() ? SchemeOfGroup(group, *weights) : format, config);
  }
  return config.schemes.empty() ? Invalid("no scheme for weights")
                                : absl::OkStatus();
}

absl::Status ReadFp8(const Settings& settings, Config& config) {
  Scheme scheme = {/*is_float=*/true};
  if (settings.Find("weight_block_size") != nullptr) {
    NARROWMM_RETURN_IF_ERROR(ReadTile(settings, "weight_block_size", scheme));
    config.schemes.push_back(scheme);
  } else {
    config.schemes = {{true, 8, kWholeRow}, scheme};
  }
  return absl::OkStatus();
}

absl::Status ReadMethod(const Settings& settings, const char* otherwise,
                        Config& config) {
  NARROWMM_ASSIGN_OR_RETURN(const std::string method,
                            Word(settings, {"quant_method"}, otherwise));
  if (method == "gptq" || method == "awq") {
    config.method = method == "awq" ? Config::kAwq : Config::kGptq;
    return ReadGptqOrAwq(settings, config);
  }
  if (method == "compressed-tensors") {
    config.method = Config::kCompressedTensors;
    return ReadCompressedTensors(settings, config);
  }
  if (method == "fp8" || method == "fbgemm_fp8") {
    config.method = Config::kFp8;
    return ReadFp8(settings, config);
  }
  return Unknown("the quant_method ", Quoted(method));
}

Config ConfigOf(const Settings& settings, const char* default_method) {
  // Each layer is tried with each.
  constexpr size_t kMostSchemes = 64;
  Config config;
  config.refusal.Update(ReadMethod(settings, default_method, config));
  // Rules for single layers repeat a few schemes many times.
  std::vector<Scheme> distinct;
  for (const Scheme& scheme : config.schemes) {
    if (distinct.size() < kMostSchemes &&
        std::count(distinct.begin(), distinct.end(), scheme) == 0) {
      distinct.push_back(scheme);
    }
  }
  config.schemes = std::move(distinct);
  if (!config.refusal.ok()) {
    config.refusal =
        Invalid("the quantization_config has ", config.refusal.message());
  }
  return config;
}

Config ConfigOfModel(const Settings& model) {
  for (const Settings* part : {&model, model.Find("text_config")}) {
    for (const char* key : {"quantization_config", "compression_config"}) {
      if (part != nullptr && part->Find(key) != nullptr) {
        return ConfigOf(*part->Find(key), "");
      }
    }
  }
  return {};
}

}  // namespace

absl::StatusOr<Config> Config::Parse(absl::string_view text) {
  NARROWMM_ASSIGN_OR_RETURN(const Settings model, ParseModelConfig(text));
  return ConfigOfModel(model);
}

absl::StatusOr<Config> Config::Beside(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(
      const Settings model,
      ReadModelConfig(internal::Beside(path, "config.json")));
  Config config = ConfigOfModel(model);
  if (config.IsStated()) return config;
  NARROWMM_ASSIGN_OR_RETURN(
      const Settings own,
      ReadModelConfig(internal::Beside(path, "quantize_config.json")));
  return own.items.empty() ? config : ConfigOf(own, "gptq");
}

}  // namespace narrowmm::internal
