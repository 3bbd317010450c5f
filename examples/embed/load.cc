// Reading a Model from a Hugging Face folder.

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/embed/config.h"
#include "narrowmm/examples/embed/encoder.h"
#include "narrowmm/examples/embed/smoothing.h"
#include "narrowmm/formats/model_file.h"

namespace narrowmm::embed {
namespace {

// The pooler and the pre-training heads come after the last hidden states, and
// the ids are buffers that old checkpoints saved.
bool LeavesStatesAlone(const std::string& name) {
  return absl::StartsWith(name, "pooler.") ||
         absl::StartsWith(name, "cls.predictions.") ||
         absl::StartsWith(name, "cls.seq_relationship.") ||
         name == "embeddings.position_ids" ||
         name == "embeddings.token_type_ids";
}

// Keeps the first error, so that loading reads as a list.
class Reader {
 public:
  Reader(const std::vector<Tensor>& tensors, Precision precision,
         Context* context)
      : precision_(precision), context_(context) {
    for (const Tensor& tensor : tensors) {
      // Models with a task's head have the prefix, and old ones the Greek.
      const std::string name =
          absl::StrReplaceAll(absl::StripPrefix(tensor.name, "bert."),
                              {{".gamma", ".weight"}, {".beta", ".bias"}});
      if (!tensors_.emplace(name, &tensor).second) {
        status_.Update(Invalid("the model has two of ", Quoted(name)));
      }
    }
  }

  // A size of 0 stands for any.
  std::vector<float> Values(const std::string& name, int64_t rows,
                            int64_t cols) {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) {
      status_.Update(Invalid("the model has no ", name));
    }
    if (!status_.ok()) return {};
    const Tensor& tensor = *found->second;
    read_.insert(tensor.name);
    if (tensor.scale != nullptr) read_.insert(tensor.scale->name);
    if (tensor.data.empty() || !IsFloatingPoint(tensor) ||
        (rows != 0 && tensor.rows() != rows) ||
        (cols != 0 && tensor.cols() != cols)) {
      status_ =
          Invalid("the shape or type of ", name, " does not fit the model");
      return {};
    }
    std::vector<float> values(tensor.rows() * tensor.cols());
    status_ = ToFloats(tensor, {values.data(), tensor.rows(), tensor.cols()});
    return values;
  }

  Norm ReadNorm(const std::string& prefix, int64_t width) {
    Norm norm;
    norm.gains = Values(prefix + "LayerNorm.weight", 1, width);
    norm.bias = Values(prefix + "LayerNorm.bias", 1, norm.gains.size());
    return norm;
  }

  // The named layers as one, whose outputs follow each other.
  Linear ReadLinear(const std::string& prefix,
                    std::initializer_list<const char*> names, int64_t rows,
                    int64_t cols, const std::vector<float>& factors = {}) {
    Linear linear;
    linear.input_factors = factors;
    std::vector<float> all;
    for (const char* const name : names) {
      const auto bias = Values(prefix + name + ".bias", 1, rows);
      const auto values = Values(prefix + name + ".weight", bias.size(), cols);
      linear.bias.insert(linear.bias.end(), bias.begin(), bias.end());
      all.insert(all.end(), values.begin(), values.end());
    }
    if (!status_.ok()) return linear;
    for (size_t i = 0; i < all.size() && !factors.empty(); ++i) {
      all[i] /= factors[i % cols];
    }
    auto packed =
        Pack({all.data(), static_cast<int64_t>(linear.bias.size()), cols});
    if (packed.ok()) {
      linear.weights = *std::move(packed);
    } else {
      status_ =
          Invalid(prefix, *names.begin(), ": ", packed.status().message());
    }
    return linear;
  }

  // What was not read might have changed the result.
  void RefuseTheRest() {
    for (const auto& [name, tensor] : tensors_) {
      if (read_.count(tensor->name) != 0 || LeavesStatesAlone(name)) continue;
      status_.Update(Invalid("this example does not use the tensor ",
                             Quoted(tensor->name)));
    }
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::StatusOr<DenseWeights> Pack(MatrixView<const float> values) const {
    const WeightFormat format =
        precision_ == Precision::kInt8
            ? WeightFormat{"int8", kWholeRow}
            : WeightFormat{precision_ == Precision::kInt16 ? "int16" : "fp16"};
    return DenseWeights::Pack(values, format, {}, context_);
  }

  std::map<std::string, const Tensor*> tensors_;
  std::set<std::string> read_;
  Precision precision_;
  Context* context_;
  absl::Status status_;
};

std::string LayerPrefix(int64_t index) {
  return absl::StrCat("encoder.layer.", index, ".");
}

// The two products that take a norm's output.
void ReadProjections(Reader& read, const std::string& prefix, int64_t width,
                     const Smoothing& smoothing, Layer& layer) {
  layer.queries_keys_values =
      read.ReadLinear(prefix + "attention.self.", {"query", "key", "value"},
                      width, width, smoothing.queries_keys_values);
  layer.up =
      read.ReadLinear(prefix, {"intermediate.dense"}, 0, width, smoothing.up);
}

Layer ReadLayer(Reader& read, const std::string& prefix, int64_t width) {
  Layer layer;
  ReadProjections(read, prefix, width, {}, layer);
  layer.attention_out =
      read.ReadLinear(prefix, {"attention.output.dense"}, width, width);
  layer.attention_norm = read.ReadNorm(prefix + "attention.output.", width);
  layer.down =
      read.ReadLinear(prefix, {"output.dense"}, width, layer.up.weights.rows());
  layer.output_norm = read.ReadNorm(prefix + "output.", width);
  return layer;
}

}  // namespace

absl::StatusOr<Model> Model::Load(const std::string& folder,
                                  Precision precision, Context* context) {
  Model model;
  NARROWMM_ASSIGN_OR_RETURN(model.config, ReadConfig(folder));
  NARROWMM_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(folder));
  NARROWMM_RETURN_IF_ERROR(file.completeness());
  model.paths = file.paths();
  Reader read(file.tensors(), precision, context);

  model.embedding_norm = read.ReadNorm("embeddings.", 0);
  const int64_t width = model.width = model.embedding_norm.gains.size();
  model.words = read.Values("embeddings.word_embeddings.weight", 0, width);
  model.positions =
      read.Values("embeddings.position_embeddings.weight", 0, width);
  const auto types =
      read.Values("embeddings.token_type_embeddings.weight", 0, width);
  for (int64_t i = 0; i < model.config.layers && read.status().ok(); ++i) {
    model.layers.push_back(ReadLayer(read, LayerPrefix(i), width));
  }
  read.RefuseTheRest();
  NARROWMM_RETURN_IF_ERROR(read.status());
  if (width % model.config.heads != 0) {
    return Invalid("a width of ", width, " does not make ", model.config.heads,
                   " heads");
  }
  for (size_t i = 0; i < model.positions.size(); ++i) {
    model.positions[i] += types[i % width];
  }
  if (precision != Precision::kInt8) return model;

  NARROWMM_ASSIGN_OR_RETURN(const auto smoothing,
                            ChooseSmoothing(model, context));
  for (int64_t i = 0; i < model.config.layers; ++i) {
    ReadProjections(read, LayerPrefix(i), width, smoothing[i], model.layers[i]);
  }
  NARROWMM_RETURN_IF_ERROR(read.status());
  return model;
}

}  // namespace narrowmm::embed
