// Reading a Model from a GGUF file.

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "narrowmm/examples/llama/model.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::llama {
namespace {

// Keeps the first error, so that loading reads as a list.
class Reader {
 public:
  Reader(const Gguf& gguf, const std::vector<Tensor>& tensors) : gguf_(gguf) {
    for (const Tensor& tensor : tensors) tensors_[tensor.name] = &tensor;
  }

  double Number(const std::string& key,
                std::optional<double> otherwise = std::nullopt) {
    const absl::StatusOr<double> value = gguf_.Number("llama." + key);
    if (otherwise.has_value() && absl::IsNotFound(value.status())) {
      return *otherwise;
    }
    return Keep(value);
  }

  int64_t Count(const std::string& key,
                std::optional<double> otherwise = std::nullopt) {
    const double value = Number(key, otherwise);
    return Require(value >= 1 && value <= INT32_MAX,
                   "llama." + key + " is out of range")
               ? std::lround(value)
               : 1;
  }

  // A size of 0 stands for any.
  DenseWeights Matrix(const std::string& name, int64_t rows, int64_t cols) {
    const Tensor* const tensor = Find(name, rows, cols);
    return tensor != nullptr ? Keep(DenseWeights::Import(*tensor))
                             : DenseWeights();
  }

  std::vector<float> Vector(const std::string& name, int64_t size) {
    const Tensor* const tensor = Find(name, 1, size);
    if (tensor == nullptr) return {};
    std::vector<float> values(IsFloatingPoint(*tensor) ? size : 0);
    status_.Update(ToFloats(*tensor, {values.data(), 1, size}));
    return values;
  }

  bool Has(const std::string& name) const {
    return tensors_.count(name + ".weight") != 0;
  }

  bool Require(bool condition, const std::string& complaint) {
    if (!condition) status_.Update(absl::InvalidArgumentError(complaint));
    return status_.ok();
  }

  const absl::Status& status() const { return status_; }

 private:
  template <typename T>
  T Keep(absl::StatusOr<T> result) {
    status_.Update(result.status());
    return std::move(result).value_or(T());
  }

  const Tensor* Find(const std::string& name, int64_t rows, int64_t cols) {
    if (!Require(Has(name), "there is no tensor \"" + name + ".weight\"")) {
      return nullptr;
    }
    const Tensor* const tensor = tensors_[name + ".weight"];
    const bool fits = tensor->rows() * tensor->cols() > 0 &&
                      (rows == 0 || tensor->rows() == rows) &&
                      (cols == 0 || tensor->cols() == cols);
    return Require(fits, "the shape of " + name + " does not fit the model")
               ? tensor
               : nullptr;
  }

  const Gguf& gguf_;
  std::map<std::string, const Tensor*> tensors_;
  absl::Status status_;
};

Layer ReadLayer(Reader& read, const std::string& prefix, int64_t width,
                int64_t query_width, int64_t key_width) {
  Layer layer;
  layer.attention_norm = read.Vector(prefix + "attn_norm", width);
  layer.query = read.Matrix(prefix + "attn_q", query_width, width);
  layer.key = read.Matrix(prefix + "attn_k", key_width, width);
  layer.value = read.Matrix(prefix + "attn_v", key_width, width);
  layer.attention_out = read.Matrix(prefix + "attn_output", width, query_width);
  layer.feed_forward_norm = read.Vector(prefix + "ffn_norm", width);
  layer.gate = read.Matrix(prefix + "ffn_gate", 0, width);
  layer.up = read.Matrix(prefix + "ffn_up", layer.gate.rows(), width);
  layer.down = read.Matrix(prefix + "ffn_down", width, layer.gate.rows());
  return layer;
}

}  // namespace

absl::StatusOr<Model> Model::Load(const Gguf& gguf,
                                  const std::vector<Tensor>& tensors) {
  Reader read(gguf, tensors);
  read.Require(gguf.String("general.architecture").value_or("") == "llama",
               "the model's architecture is not llama");
  read.Require(
      gguf.String("llama.rope.scaling.type").value_or("none") == "none",
      "this example has no RoPE scaling");
  for (const Tensor& tensor : tensors) {
    read.Require(!absl::EndsWith(tensor.name, ".bias"),
                 "this example has no biases");
  }

  Model model;
  model.embedding_ = read.Matrix("token_embd", 0, 0);
  const int64_t width = model.embedding_.cols();
  const int64_t heads = read.Count("attention.head_count");
  const int64_t head_size = read.Count("attention.key_length", width / heads);
  const int64_t key_heads = read.Count("attention.head_count_kv", heads);
  const int64_t rotated = read.Count("rope.dimension_count", head_size);
  read.Require(heads % key_heads == 0 && rotated <= head_size,
               "the sizes of the heads do not fit each other");
  model.epsilon_ =
      static_cast<float>(read.Number("attention.layer_norm_rms_epsilon"));
  model.rope_ = {head_size, rotated, RopePairing::kNeighbours,
                 read.Number("rope.freq_base", 10000)};
  if (read.Has("rope_freqs")) {
    model.frequency_factors_ = read.Vector("rope_freqs", rotated / 2);
  }

  for (int64_t i = 0, count = read.Count("block_count");
       i < count && read.status().ok(); ++i) {
    Layer& layer = model.layers_.emplace_back(
        ReadLayer(read, absl::StrCat("blk.", i, "."), width, heads * head_size,
                  key_heads * head_size));
    NARROWMM_ASSIGN_OR_RETURN(layer.cache,
                              KvCache::Allocate({key_heads, head_size, 0}));
  }
  model.output_norm_ = read.Vector("output_norm", width);
  if (read.Has("output")) {
    model.output_ = read.Matrix("output", model.embedding_.rows(), width);
  }
  NARROWMM_RETURN_IF_ERROR(read.status());
  return model;
}

}  // namespace narrowmm::llama
