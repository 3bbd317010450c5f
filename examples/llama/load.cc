// Reading a Model from a GGUF file.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/llama/model.h"

namespace narrowmm::llama {
namespace {

// Whether a key that nothing has read leaves the logits as they are.
bool IsHarmless(const Gguf& gguf, absl::string_view key) {
  constexpr const char* kStarts[] = {
      "general.",
      "tokenizer.",
      "split.",
      "quantize.",
      "training.",
      "llama.context_length",
      "llama.pooling_type",
      "llama.vocab_size",
      "llama.rope.scaling.finetuned",
      "llama.rope.scaling.original_context_length"};
  const auto starts = [&](const char* one) {
    return absl::StartsWith(key, one);
  };
  // Those who publish a model add notes under their own names.
  const bool is_note = gguf.String(key).ok() && !starts("llama.") &&
                       !starts("prism.") && !starts("adapter.");
  return is_note || std::any_of(std::begin(kStarts), std::end(kStarts), starts);
}

// Keeps the first error, so that loading reads as a list, and notes what it has
// read.
class Reader {
 public:
  Reader(const Gguf& gguf, const std::vector<Tensor>& tensors) : gguf_(gguf) {
    for (const Tensor& tensor : tensors) tensors_[tensor.name] = &tensor;
  }

  double Number(const std::string& key,
                std::optional<double> otherwise = std::nullopt) {
    read_keys_.insert("llama." + key);
    const absl::StatusOr<double> value = gguf_.Number("llama." + key);
    if (otherwise.has_value() && absl::IsNotFound(value.status())) {
      return *otherwise;
    }
    return Keep(value);
  }

  std::string Text(const std::string& key, absl::string_view otherwise) {
    read_keys_.insert("llama." + key);
    const auto value = gguf_.String("llama." + key);
    return std::string(absl::IsNotFound(value.status()) ? otherwise
                                                        : Keep(value));
  }

  // For a key that this example can run with only one value of.
  void Expect(const std::string& key, double wanted) {
    const double value = Number(key, wanted);
    Require(value == wanted,
            absl::StrCat("the key \"llama.", key, "\" is ", value,
                         ", and this example needs ", wanted));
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

  // What was not read might have changed the result.
  void RefuseTheRest() {
    for (const absl::string_view key : gguf_.Keys()) {
      if (read_keys_.count(std::string(key)) == 0 && !IsHarmless(gguf_, key)) {
        Require(false, "this example does not apply the key " + Quoted(key));
      }
    }
    for (const auto& [name, tensor] : tensors_) {
      // That scale is for hardware that rounds the activations to 4 bits.
      if (read_tensors_.count(name) == 0 &&
          !absl::EndsWith(name, ".input_scale")) {
        Require(false, "this example does not use the tensor " + Quoted(name));
      }
    }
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
    read_tensors_.insert(tensor->name);
    if (tensor->scale != nullptr) read_tensors_.insert(tensor->scale->name);
    const bool fits = tensor->rows() * tensor->cols() > 0 &&
                      (rows == 0 || tensor->rows() == rows) &&
                      (cols == 0 || tensor->cols() == cols);
    return Require(fits, "the shape of " + name + " does not fit the model")
               ? tensor
               : nullptr;
  }

  const Gguf& gguf_;
  std::map<std::string, const Tensor*> tensors_;
  std::set<std::string> read_keys_;
  std::set<std::string> read_tensors_;
  absl::Status status_;
};

// What divides each pair's frequency, or nothing if none is scaled.
std::vector<float> ReadFrequencyFactors(Reader& read, int64_t pairs) {
  std::vector<float> factors;
  if (read.Has("rope_freqs")) factors = read.Vector("rope_freqs", pairs);
  // As in llama.cpp, a factor with no type is linear, and one of 0 is none.
  const std::string type = read.Text("rope.scaling.type", "linear");
  const double factor =
      read.Number("rope.scaling.factor", read.Number("rope.scale_linear", 0));
  read.Require(type == "none" || type == "linear",
               "this example has no llama.rope.scaling.type " + Quoted(type));
  read.Expect("rope.scaling.attn_factor", 1);
  if (type != "linear" || factor == 0 || !read.status().ok()) return factors;
  factors.resize(pairs, 1);
  for (float& one : factors) one *= static_cast<float>(factor);
  return factors;
}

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

absl::StatusOr<Model> Model::Load(const Gguf& gguf) {
  if (gguf.Number("split.count").value_or(1) > 1) {
    return Invalid("this is only one shard of the model");
  }
  return Load(gguf, gguf.tensors());
}

absl::StatusOr<Model> Model::Load(const Gguf& gguf,
                                  const std::vector<Tensor>& tensors) {
  Reader read(gguf, tensors);
  read.Require(gguf.String("general.architecture").value_or("") == "llama",
               "the model's architecture is not llama");
  read.Expect("attention.causal", 1);
  read.Expect("expert_count", 0);
  read.Expect("expert_used_count", 0);

  Model model;
  model.embedding_ = read.Matrix("token_embd", 0, 0);
  const int64_t width = model.embedding_.cols();
  const int64_t heads = read.Count("attention.head_count");
  const int64_t head_size = read.Count("attention.key_length", width / heads);
  const int64_t key_heads = read.Count("attention.head_count_kv", heads);
  const int64_t rotated = read.Count("rope.dimension_count", head_size);
  read.Require(heads % key_heads == 0 && rotated <= head_size,
               "the sizes of the heads do not fit each other");
  read.Require(head_size <= kMaxHeadSize,
               "llama.attention.key_length is too large");
  read.Expect("embedding_length", static_cast<double>(width));
  read.Expect("attention.value_length", static_cast<double>(head_size));
  model.epsilon_ =
      static_cast<float>(read.Number("attention.layer_norm_rms_epsilon"));
  model.rope_ = {head_size, rotated, RopePairing::kNeighbours,
                 read.Number("rope.freq_base", 10000)};
  model.frequency_factors_ = ReadFrequencyFactors(read, rotated / 2);

  for (int64_t i = 0, count = read.Count("block_count");
       i < count && read.status().ok(); ++i) {
    Layer& layer = model.layers_.emplace_back(
        ReadLayer(read, absl::StrCat("blk.", i, "."), width, heads * head_size,
                  key_heads * head_size));
    read.Expect("feed_forward_length", static_cast<double>(layer.gate.rows()));
    NARROWMM_ASSIGN_OR_RETURN(layer.cache,
                              KvCache::Allocate({key_heads, head_size, 0}));
  }
  model.output_norm_ = read.Vector("output_norm", width);
  if (read.Has("output")) {
    model.output_ = read.Matrix("output", model.embedding_.rows(), width);
  }
  read.RefuseTheRest();
  NARROWMM_RETURN_IF_ERROR(read.status());
  return model;
}

}  // namespace narrowmm::llama
