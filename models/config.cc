#include "narrowmm/models/config.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/settings.h"

namespace narrowmm::internal {
namespace {

absl::Status Expect(const Settings& json, const char* key, const char* usual) {
  NARROWMM_ASSIGN_OR_RETURN(const std::string value, json.Text(key, usual));
  if (value == usual) return absl::OkStatus();
  return Invalid("the ", key, " is ", Quoted(value), ", not ", usual);
}

// Each must be absent, null, empty or false.
absl::Status ExpectUnset(const Settings& json,
                         std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (json.Get(key, false).value_or(true)) {
      return Invalid("a model that sets ", key, " cannot run");
    }
  }
  return absl::OkStatus();
}

// Leaves `count` alone if the key is absent.
absl::Status ReadCount(const Settings& json, const char* key, int64_t& count,
                       double least = 1) {
  if (json.Find(key) == nullptr) return absl::OkStatus();
  const double value = json.Get(key, 0.0).value_or(-1);
  if (value < least || value > INT32_MAX || value != std::floor(value)) {
    return Invalid(key, " is not a count");
  }
  count = static_cast<int64_t>(value);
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
absl::Status CheckChained(const Settings& json) {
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
  using Reader = absl::Status (ConfigReader::*)(const Settings&);

  bool embeds() const { return task_ == EncoderTask::kEmbed; }

  absl::Status Parse(const std::string& path, const MappedFile& file,
                     Reader read) {
    config_.paths.push_back(path);
    const absl::StatusOr<Settings> json = Settings::Parse(file.bytes());
    return About(Quoted(path),
                 json.ok() ? (this->*read)(*json) : json.status());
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

  absl::Status ReadTransformer(const Settings& json) {
    NARROWMM_ASSIGN_OR_RETURN(const auto type, json.Text("model_type", "bert"));
    NARROWMM_ASSIGN_OR_RETURN(config_.architecture, ArchitectureOf(type));
    // Each of these would change what the layers compute.
    NARROWMM_RETURN_IF_ERROR(
        Expect(json, "position_embedding_type", "absolute"));
    NARROWMM_RETURN_IF_ERROR(
        ExpectUnset(json, {"is_decoder", "is_causal", "add_cross_attention",
                           "pruned_heads", "auto_map", "quantization_config"}));
    const ConfigKeys& keys = config_.architecture->keys;
    NARROWMM_ASSIGN_OR_RETURN(const auto activation,
                              json.Text(keys.activation, "gelu"));
    NARROWMM_ASSIGN_OR_RETURN(
        config_.activation,
        Choose<Activation>(keys.activation, activation,
                           {{"gelu", Activation::kGelu},
                            {"gelu_new", Activation::kGeluTanh},
                            {"gelu_pytorch_tanh", Activation::kGeluTanh},
                            {"silu", Activation::kSilu}}));
    if (keys.epsilon != nullptr) {
      NARROWMM_ASSIGN_OR_RETURN(const double epsilon,
                                json.Get(keys.epsilon, 1e-12));
      if (epsilon < 0 || epsilon > 1) {
        return Invalid(keys.epsilon, " is ", epsilon);
      }
      config_.epsilon = static_cast<float>(epsilon);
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
    const Settings* const own = json.Find("sentence_transformers");
    return own != nullptr ? ReadScoreActivation(*own, "activation_fn")
                          : absl::OkStatus();
  }

  absl::Status ReadScoreActivation(const Settings& json, const char* key) {
    NARROWMM_ASSIGN_OR_RETURN(const std::string path, json.Text(key));
    if (!path.empty() && task_ == EncoderTask::kClassify) {
      NARROWMM_ASSIGN_OR_RETURN(config_.score_activation,
                                HeadActivationOf(path));
    }
    return absl::OkStatus();
  }

  absl::Status ReadTokenizer(const Settings& json) {
    for (const char* key : {"max_len", "model_max_length"}) {
      // A tokenizer with no limit has 10^30 here.
      if (json.Get(key, 0.0).value_or(0) <= INT32_MAX) {
        NARROWMM_RETURN_IF_ERROR(ReadCount(json, key, config_.token_limit));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadTransformerModule(const Settings& json) {
    NARROWMM_RETURN_IF_ERROR(
        Expect(json, "transformer_task",
               embeds() ? "feature-extraction" : "sequence-classification"));
    NARROWMM_RETURN_IF_ERROR(ExpectUnset(
        json,
        {"config_args", "config_kwargs", "tokenizer_args", "processor_kwargs",
         "processing_kwargs", "query_length", "document_length",
         "query_expansion", "tokenizer_name_or_path"}));
    const Settings* const modalities = json.Find("modality_config");
    if (const Settings* text =
            modalities ? modalities->Find("text") : nullptr) {
      NARROWMM_RETURN_IF_ERROR(
          Expect(*text, "method_output_name",
                 embeds() ? "last_hidden_state" : "logits"));
    }
    return ReadCount(json, "max_seq_length", config_.token_limit);
  }

  absl::Status ReadWhole(const Settings& json) {
    NARROWMM_RETURN_IF_ERROR(ReadScoreActivation(json, "activation_fn"));
    return ReadCount(json, "truncate_dim", config_.most_dimensions);
  }

  // A Transformer, and for embeddings Pooling and any of Dense and Normalize.
  absl::Status ReadModules(const Settings& json) {
    config_.lists_modules = true;
    size_t place = 0;
    for (const Settings& module : json.items) {
      NARROWMM_ASSIGN_OR_RETURN(const std::string type, module.Text("type"));
      const std::string name = ClassIn("sentence_transformers.", type);
      NARROWMM_ASSIGN_OR_RETURN(const std::string path, module.Text("path"));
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

  absl::Status ReadPooling(const Settings& json) {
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
    NARROWMM_ASSIGN_OR_RETURN(config_.pools_prompt,
                              json.Get("include_prompt", true));
    config_.poolings.clear();
    if (const Settings* const modes = json.Find("pooling_mode")) {
      for (const Settings& mode : modes->items.empty()
                                      ? absl::MakeConstSpan(modes, 1)
                                      : absl::MakeConstSpan(modes->items)) {
        const auto* const name = std::get_if<std::string>(&mode.value);
        NARROWMM_ASSIGN_OR_RETURN(
            const Pooling pooling,
            Choose("pooling_mode", name != nullptr ? *name : "", kModes));
        config_.poolings.push_back(pooling);
      }
    } else {
      for (size_t i = 0; i < std::size(kFlags); ++i) {
        NARROWMM_ASSIGN_OR_RETURN(const bool is_on, json.Get(kFlags[i], false));
        if (is_on) config_.poolings.push_back(kModes[i].second);
      }
    }
    if (config_.poolings.size() > std::size(kModes)) {
      return Invalid("the pooling_mode repeats itself");
    }
    if (config_.poolings.empty()) config_.poolings = {Pooling::kMean};
    return absl::OkStatus();
  }

  absl::Status ReadDense(const Settings& json) {
    ModuleConfig& module = config_.modules.back();
    NARROWMM_ASSIGN_OR_RETURN(module.has_bias, json.Get("bias", true));
    NARROWMM_ASSIGN_OR_RETURN(const std::string activation,
                              json.Text("activation_function", "Tanh"));
    NARROWMM_ASSIGN_OR_RETURN(module.activation, HeadActivationOf(activation));
    NARROWMM_RETURN_IF_ERROR(ExpectUnset(json, {"use_residual"}));
    return CheckChained(json);
  }

  absl::Status ReadNormalize(const Settings& json) {
    return CheckChained(json);
  }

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
