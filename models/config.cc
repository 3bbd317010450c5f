#include "narrowmm/models/config.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "nlohmann/json.hpp"

namespace narrowmm::internal {
namespace {

using Json = nlohmann::json;

// Settings are small, and freeing a document's tree can itself need memory.
constexpr size_t kMostBytes = 16 << 20;

// Null if the key is absent or null.
const Json* Find(const Json& json, const char* key) {
  const auto value = json.find(key);
  return value == json.end() || value->is_null() ? nullptr : &*value;
}

absl::Status Expect(const Json& json, const char* key, const Json& usual) {
  const Json* const value = Find(json, key);
  if (value == nullptr || *value == usual) return absl::OkStatus();
  return Invalid("only a model whose ", key, " is ", usual.dump(), " can run");
}

// Leaves `count` alone if the key is absent.
absl::Status ReadCount(const Json& json, const char* key, int64_t& count,
                       int64_t least = 1) {
  const Json* const value = Find(json, key);
  if (value == nullptr) return absl::OkStatus();
  if (!value->is_number_integer() || *value < least || *value > INT32_MAX) {
    return Invalid(key, " is not a count");
  }
  count = *value;
  return absl::OkStatus();
}

template <typename T>
using Named = std::pair<const char*, T>;

template <typename T, size_t kCount>
absl::StatusOr<T> Choose(const char* what, const std::string& name,
                         const Named<T> (&choices)[kCount]) {
  for (const auto& [own, value] : choices) {
    if (name == own) return value;
  }
  return Invalid("the ", what, " ", Quoted(name), " is none of ",
                 absl::StrJoin(choices, ", ", [](auto* out, const auto& one) {
                   out->append(one.first);
                 }));
}

// What follows the last dot, if the class is one of that package's.
std::string ClassIn(const char* package, const std::string& path) {
  return absl::StartsWith(path, package) ? path.substr(path.rfind('.') + 1)
                                         : path;
}

absl::StatusOr<HeadActivation> HeadActivationOf(const std::string& path) {
  return Choose<HeadActivation>("activation", ClassIn("torch.", path),
                                {{"Identity", HeadActivation::kNone},
                                 {"Tanh", HeadActivation::kTanh},
                                 {"ReLU", HeadActivation::kRelu},
                                 {"GELU", HeadActivation::kGelu},
                                 {"Sigmoid", HeadActivation::kSigmoid}});
}

absl::StatusOr<const Architecture*> ArchitectureOf(const std::string& type) {
  for (const Architecture& architecture : kArchitectures) {
    if (type == architecture.model_type) return &architecture;
  }
  return Invalid(
      "the model_type ", Quoted(type), " is none of ",
      absl::StrJoin(kArchitectures, ", ", [](auto* out, const auto& one) {
        out->append(one.model_type);
      }));
}

// Other ways to name a module's input and output would bypass it.
absl::Status CheckChained(const Json& json) {
  NARROWMM_RETURN_IF_ERROR(
      Expect(json, "module_input_name", "sentence_embedding"));
  return Expect(json, "module_output_name", "sentence_embedding");
}

class ConfigReader {
 public:
  ConfigReader(const std::string& folder, EncoderTask task)
      : folder_(folder), task_(task) {
    config_.transformer_folder = folder;
    config_.poolings = {embeds() ? Pooling::kMean : Pooling::kFirst};
  }

  absl::StatusOr<EncoderConfig> Read() && {
    // Only a model from Sentence Transformers has this and its own settings.
    NARROWMM_RETURN_IF_ERROR(
        ReadIfPresent(folder_, "modules.json", &ConfigReader::ReadModules));
    const std::string& inner = config_.transformer_folder;
    NARROWMM_RETURN_IF_ERROR(
        ReadFile(inner, "config.json", &ConfigReader::ReadTransformer));
    if (const std::string adapter = inner + "/adapter_config.json";
        MappedFile::Open(adapter).ok()) {
      return About(Quoted(adapter), Invalid("an adapter must be merged first"));
    }
    NARROWMM_RETURN_IF_ERROR(ReadIfPresent(inner, "tokenizer_config.json",
                                           &ConfigReader::ReadTokenizer));
    // Early versions named the file after the architecture.
    for (const char* name : {config_.architecture->model_type, "bert"}) {
      NARROWMM_RETURN_IF_ERROR(
          ReadIfPresent(inner, absl::StrCat("sentence_", name, "_config.json"),
                        &ConfigReader::ReadTransformerModule));
    }
    NARROWMM_RETURN_IF_ERROR(ReadIfPresent(folder_,
                                           "config_sentence_transformers.json",
                                           &ConfigReader::ReadWhole));
    return std::move(config_);
  }

 private:
  using Reader = absl::Status (ConfigReader::*)(const Json&);

  bool embeds() const { return task_ == EncoderTask::kEmbed; }

  absl::Status Parse(const std::string& path, const MappedFile& file,
                     Reader read) {
    config_.paths.push_back(path);
    if (file.bytes().size() > kMostBytes) {
      return About(Quoted(path), Invalid("it is larger than 16 MiB"));
    }
    try {
      return About(Quoted(path), (this->*read)(Json::parse(file.bytes())));
    } catch (const Json::exception& error) {
      return About(Quoted(path), Invalid(Quoted(error.what())));
    }
  }

  absl::Status ReadFile(const std::string& folder, const std::string& name,
                        Reader read) {
    const std::string path = absl::StrCat(folder, "/", name);
    NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
    return Parse(path, file, read);
  }

  absl::Status ReadIfPresent(const std::string& folder, const std::string& name,
                             Reader read) {
    const std::string path = absl::StrCat(folder, "/", name);
    const absl::StatusOr<MappedFile> file = MappedFile::Open(path);
    if (absl::IsNotFound(file.status())) return absl::OkStatus();
    return file.ok() ? Parse(path, *file, read) : file.status();
  }

  absl::Status ReadTransformer(const Json& json) {
    NARROWMM_ASSIGN_OR_RETURN(config_.architecture,
                              ArchitectureOf(json.value("model_type", "bert")));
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
    const ConfigKeys& keys = config_.architecture->keys;
    NARROWMM_ASSIGN_OR_RETURN(
        config_.activation,
        Choose<Activation>(keys.activation, json.value(keys.activation, "gelu"),
                           {{"gelu", Activation::kGelu},
                            {"gelu_new", Activation::kGeluTanh},
                            {"gelu_pytorch_tanh", Activation::kGeluTanh},
                            {"silu", Activation::kSilu}}));
    if (keys.epsilon != nullptr) {
      config_.epsilon = json.value(keys.epsilon, config_.epsilon);
    }
    for (const auto& [key, count] : {std::pair(keys.layers, &config_.layers),
                                     {keys.heads, &config_.heads}}) {
      NARROWMM_RETURN_IF_ERROR(ReadCount(json, key, *count));
      if (*count == 0) return Invalid("it has no ", key);
    }
    // MPNet's is always 1.
    if (!config_.architecture->has_relative_bias) {
      NARROWMM_RETURN_IF_ERROR(
          ReadCount(json, "pad_token_id", config_.padding_token, 0));
    }
    NARROWMM_RETURN_IF_ERROR(
        ReadScoreActivation(json, "sbert_ce_default_activation_function"));
    const Json* const own = Find(json, "sentence_transformers");
    return own != nullptr ? ReadScoreActivation(*own, "activation_fn")
                          : absl::OkStatus();
  }

  absl::Status ReadScoreActivation(const Json& json, const char* key) {
    const Json* const path = Find(json, key);
    if (path != nullptr && task_ == EncoderTask::kClassify) {
      NARROWMM_ASSIGN_OR_RETURN(config_.score_activation,
                                HeadActivationOf(*path));
    }
    return absl::OkStatus();
  }

  absl::Status ReadTokenizer(const Json& json) {
    for (const char* key : {"max_len", "model_max_length"}) {
      // A tokenizer with no limit has 10^30 here.
      if (const Json* limit = Find(json, key); limit && *limit <= INT32_MAX) {
        NARROWMM_RETURN_IF_ERROR(ReadCount(json, key, config_.token_limit));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadTransformerModule(const Json& json) {
    NARROWMM_RETURN_IF_ERROR(
        Expect(json, "transformer_task",
               embeds() ? "feature-extraction" : "sequence-classification"));
    for (const char* key :
         {"config_args", "config_kwargs", "tokenizer_args", "processor_kwargs",
          "processing_kwargs"}) {
      NARROWMM_RETURN_IF_ERROR(Expect(json, key, Json::object()));
    }
    for (const char* key : {"query_length", "document_length",
                            "query_expansion", "tokenizer_name_or_path"}) {
      NARROWMM_RETURN_IF_ERROR(Expect(json, key, nullptr));
    }
    const Json::json_pointer output("/modality_config/text/method_output_name");
    if (json.contains(output)) {
      NARROWMM_RETURN_IF_ERROR(
          Expect(json.at(output.parent_pointer()), "method_output_name",
                 embeds() ? "last_hidden_state" : "logits"));
    }
    return ReadCount(json, "max_seq_length", config_.token_limit);
  }

  absl::Status ReadWhole(const Json& json) {
    NARROWMM_RETURN_IF_ERROR(ReadScoreActivation(json, "activation_fn"));
    return ReadCount(json, "truncate_dim", config_.most_dimensions);
  }

  // A Transformer, and for embeddings Pooling and any of Dense and Normalize.
  absl::Status ReadModules(const Json& json) {
    size_t place = 0;
    for (const Json& module : json) {
      const std::string type = module.at("type");
      const std::string name = ClassIn("sentence_transformers.", type);
      const std::string path = module.value("path", "");
      if (absl::StrContains(path, '/') || absl::StartsWith(path, ".")) {
        return Invalid("the path ", Quoted(path), " is no folder of its own");
      }
      const std::string folder = path.empty() ? folder_ : folder_ + "/" + path;
      if (place == 0 && name == "Transformer") {
        config_.transformer_folder = folder;
      } else if (embeds() && place == 1 && name == "Pooling") {
        NARROWMM_RETURN_IF_ERROR(
            ReadFile(folder, "config.json", &ConfigReader::ReadPooling));
      } else if (embeds() && place > 1 && name == "Dense") {
        config_.modules.push_back({ModuleConfig::kDense, folder});
        NARROWMM_RETURN_IF_ERROR(
            ReadFile(folder, "config.json", &ConfigReader::ReadDense));
      } else if (embeds() && place > 1 && name == "Normalize") {
        config_.modules.push_back({ModuleConfig::kNormalize, folder});
        NARROWMM_RETURN_IF_ERROR(
            ReadIfPresent(folder, "config.json", &ConfigReader::ReadNormalize));
      } else {
        return Invalid("the module ", Quoted(type), " cannot run in place ",
                       place, embeds() ? "" : " of a classifier");
      }
      ++place;
    }
    if (embeds() && place < 2) return Invalid("there is no module \"Pooling\"");
    return absl::OkStatus();
  }

  absl::Status ReadPooling(const Json& json) {
    static constexpr Named<Pooling> kModes[] = {
        {"cls", Pooling::kFirst},
        {"max", Pooling::kMax},
        {"mean", Pooling::kMean},
        {"mean_sqrt_len_tokens", Pooling::kSumOverRoot},
        {"weightedmean", Pooling::kWeightedMean},
        {"lasttoken", Pooling::kLast}};
    // Older folders have a flag for each of those.
    static constexpr const char* kFlags[] = {
        "pooling_mode_cls_token",           "pooling_mode_max_tokens",
        "pooling_mode_mean_tokens",         "pooling_mode_mean_sqrt_len_tokens",
        "pooling_mode_weightedmean_tokens", "pooling_mode_lasttoken"};
    config_.pools_prompt = json.value("include_prompt", true);
    config_.poolings.clear();
    if (const Json* const modes = Find(json, "pooling_mode")) {
      // A string iterates as a list of one.
      for (const Json& mode : *modes) {
        NARROWMM_ASSIGN_OR_RETURN(config_.poolings.emplace_back(),
                                  Choose("pooling_mode", mode, kModes));
      }
    } else {
      for (size_t i = 0; i < std::size(kFlags); ++i) {
        if (json.value(kFlags[i], false)) {
          config_.poolings.push_back(kModes[i].second);
        }
      }
    }
    if (config_.poolings.size() > std::size(kModes)) {
      return Invalid("the pooling_mode repeats itself");
    }
    if (config_.poolings.empty()) config_.poolings = {Pooling::kMean};
    return absl::OkStatus();
  }

  absl::Status ReadDense(const Json& json) {
    ModuleConfig& module = config_.modules.back();
    module.has_bias = json.value("bias", true);
    NARROWMM_ASSIGN_OR_RETURN(
        module.activation,
        HeadActivationOf(json.value("activation_function", "Tanh")));
    NARROWMM_RETURN_IF_ERROR(Expect(json, "use_residual", false));
    return CheckChained(json);
  }

  absl::Status ReadNormalize(const Json& json) { return CheckChained(json); }

  const std::string& folder_;
  const EncoderTask task_;
  EncoderConfig config_;
};

}  // namespace

absl::StatusOr<EncoderConfig> ReadEncoderConfig(const std::string& folder,
                                                EncoderTask task) {
  return ConfigReader(folder, task).Read();
}

}  // namespace narrowmm::internal
