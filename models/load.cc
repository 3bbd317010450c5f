// Reading an EncoderModel from a Hugging Face folder.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/model_paths.h"
#include "narrowmm/models/kernel.h"
#include "narrowmm/models/model.h"
#include "narrowmm/models/tensor_reader.h"

namespace narrowmm::internal {
namespace {

constexpr int64_t kBuckets = 32;

// MPNet's: a bucket for each distance below 8, and then one for each factor of
// the root of 2. Keys that come later than the query have the upper half.
int64_t BucketOf(int64_t query_less_key) {
  const int64_t distance = std::abs(query_less_key);
  int64_t bucket = std::min<int64_t>(distance, 8);
  while (bucket >= 8 && bucket < kBuckets / 2 - 1 &&
         distance * distance >= int64_t{64} << (bucket - 7)) {
    ++bucket;
  }
  return query_less_key < 0 ? bucket + kBuckets / 2 : bucket;
}

std::vector<float> ReadRelativeBias(TensorReader& read, int64_t heads,
                                    int64_t max_tokens) {
  const std::vector<float> by_bucket =
      read.ReadValues("encoder.relative_attention_bias", kBuckets, heads);
  std::vector<float> biases;
  for (int64_t head = 0; head < heads && read.ok(); ++head) {
    for (int64_t i = 0; i < RelativeBiasSize(max_tokens); ++i) {
      biases.push_back(by_bucket[BucketOf(i - max_tokens) * heads + head] *
                       kLog2OfE);
    }
  }
  return biases;
}

absl::StatusOr<WeightFormat> FormatOf(EncoderPrecision precision,
                                      bool is_trained_for_task) {
  switch (precision) {
    case EncoderPrecision::kDefault:
      return WeightFormat{is_trained_for_task ? "int16" : "f32"};
    case EncoderPrecision::kInt16:
      return WeightFormat{"int16"};
    case EncoderPrecision::kInt8:
      return WeightFormat{"int8", kWholeRow};
    case EncoderPrecision::kFp16:
      return WeightFormat{"fp16"};
  }
  return Invalid("there is no precision ", static_cast<int>(precision));
}

EncoderLayer ReadLayer(TensorReader& read, const LayerNames& names,
                       int64_t index, int64_t width,
                       const WeightFormat& format) {
  const std::string start = absl::StrCat(names.start, index, ".");
  EncoderLayer layer;
  layer.queries_keys_values = read.ReadLinear(
      {start + names.query, start + names.key, start + names.value}, width,
      width, format);
  layer.attention_out =
      read.ReadLinear({start + names.attention_out}, width, width, format);
  layer.attention_norm = read.ReadNorm(start + names.attention_norm, width);
  layer.up = read.ReadLinear({start + names.up}, 0, width, format);
  layer.down =
      read.ReadLinear({start + names.down}, width, layer.up.outputs(), format);
  layer.output_norm = read.ReadNorm(start + names.output_norm, width);
  return layer;
}

void ReadEmbeddings(TensorReader& read, EncoderModel& model) {
  const EncoderConfig& config = model.config;
  const Architecture& architecture = *config.architecture;
  model.embedding_norm = read.ReadNorm("embeddings.LayerNorm", 0);
  model.width = static_cast<int64_t>(model.embedding_norm.gains.size());
  model.words = read.ReadEmbeddings("embeddings.word_embeddings", model.width);
  model.positions =
      read.ReadEmbeddings("embeddings.position_embeddings", model.width);
  if (architecture.has_types) {
    model.types =
        read.ReadEmbeddings("embeddings.token_type_embeddings", model.width);
  }
  model.max_tokens =
      model.positions.rows() -
      (architecture.counts_from_padding ? config.padding_token + 1 : 0);
  if (architecture.has_relative_bias) {
    model.relative_bias =
        ReadRelativeBias(read, config.heads, model.max_tokens);
  }
}

// One row for each text costs so little that it may as well be exact.
void AddDense(TensorReader& read, const std::string& name, bool has_bias,
              HeadActivation activation, EncoderModel& model) {
  Linear dense =
      read.ReadLinear({name}, 0, model.dimensions, {"f32"}, has_bias);
  model.dimensions = dense.outputs();
  model.head.push_back({std::move(dense), activation});
}

void ReadClassifier(TensorReader& read, EncoderTask task, EncoderModel& model) {
  const ClassifierNames& names = model.config.architecture->classifier;
  AddDense(read, names.hidden, true, names.activation, model);
  AddDense(read, names.out, true, HeadActivation::kNone, model);
  if (task == EncoderTask::kClassify) {
    model.head.back().activation = model.config.score_activation.value_or(
        model.dimensions == 1 ? HeadActivation::kSigmoid
                              : HeadActivation::kNone);
  }
}

absl::Status ReadTransformer(TensorReader& read, const EncoderOptions& options,
                             EncoderModel& model) {
  const EncoderConfig& config = model.config;
  const bool embeds = options.task == EncoderTask::kEmbed;
  if (read.ok() && embeds == read.Has(config.architecture->classifier.out)) {
    return Invalid(embeds ? "the model has a classifier, so it gives scores "
                            "and not embeddings"
                          : "the model has no classifier, so it gives "
                            "embeddings and not scores");
  }
  NARROWMM_ASSIGN_OR_RETURN(
      const auto format,
      FormatOf(options.precision, !embeds || config.lists_modules));
  ReadEmbeddings(read, model);
  for (int64_t i = 0; i < config.layers && read.ok(); ++i) {
    model.layers.push_back(
        ReadLayer(read, config.architecture->layer, i, model.width, format));
  }
  model.dimensions = model.width * static_cast<int64_t>(config.poolings.size());
  if (!embeds) ReadClassifier(read, options.task, model);
  // The pooler and the heads of pre-training come after the last states, and
  // the ids are buffers that old checkpoints saved.
  NARROWMM_RETURN_IF_ERROR(
      read.Finish({"pooler.", "cls.", "lm_head.", "vocab_",
                   "embeddings.position_ids", "embeddings.token_type_ids"}));
  if (model.width % config.heads != 0) {
    return Invalid("a width of ", model.width, " does not make ", config.heads,
                   " heads");
  }
  if (model.max_tokens < 1) {
    return Invalid("the model has no position past the pad_token_id");
  }
  return absl::OkStatus();
}

// ModelFile would call the folder incomplete for its modules' sake.
absl::StatusOr<std::string> TensorsIn(const std::string& folder) {
  NARROWMM_ASSIGN_OR_RETURN(const Listing listing, ListFolder(folder));
  return MainFileOf(folder, listing);
}

template <typename Read>
absl::Status WithTensors(const std::string& path, Context* context,
                         EncoderModel& model, const Read& body) {
  NARROWMM_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(path));
  TensorReader read(file, model.config.architecture->prefix, context);
  NARROWMM_RETURN_IF_ERROR(About(Quoted(path), body(read)));
  model.paths.insert(model.paths.end(), file.paths().begin(),
                     file.paths().end());
  if (read.refers_to_file()) model.mapped.push_back(file);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EncoderModel> LoadEncoder(const std::string& folder,
                                         const EncoderOptions& options,
                                         Context* context) {
  if (options.task < EncoderTask::kEmbed ||
      options.task > EncoderTask::kLogits) {
    return Invalid("there is no task ", static_cast<int>(options.task));
  }
  EncoderModel model;
  NARROWMM_ASSIGN_OR_RETURN(model.config,
                            ReadEncoderConfig(folder, options.task));
  model.paths = std::move(model.config.paths);
  std::string path = options.weights;
  if (path.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(path, TensorsIn(model.config.transformer_folder));
  }
  NARROWMM_RETURN_IF_ERROR(
      WithTensors(path, context, model, [&](TensorReader& read) {
        return ReadTransformer(read, options, model);
      }));

  for (const ModuleConfig& module : model.config.modules) {
    if (module.kind == ModuleConfig::kNormalize) {
      model.head.emplace_back();
      continue;
    }
    NARROWMM_ASSIGN_OR_RETURN(path, TensorsIn(module.folder));
    NARROWMM_RETURN_IF_ERROR(
        WithTensors(path, context, model, [&](TensorReader& read) {
          AddDense(read, "linear", module.has_bias, module.activation, model);
          return read.Finish({});
        }));
  }
  model.dimensions = std::min(model.dimensions, model.config.most_dimensions);
  return model;
}

}  // namespace narrowmm::internal
