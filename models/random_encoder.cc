#include "narrowmm/models/random_encoder.h"

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {

RandomEncoder::RandomEncoder(EncoderShape shape) : shape_(std::move(shape)) {
  const int64_t width = shape_.width;
  Add("embeddings.word_embeddings.weight", shape_.words, width);
  Add("embeddings.position_embeddings.weight", shape_.positions, width);
  if (shape_.type == "bert" || shape_.type == "roberta") {
    Add("embeddings.token_type_embeddings.weight", 2, width);
  }
  if (shape_.type == "mpnet") {
    Add("encoder.relative_attention_bias.weight", 32, shape_.heads, 2);
  }
  AddLayer("embeddings.LayerNorm", 1, width);
  for (int64_t i = 0; i < shape_.layers; ++i) {
    for (const Part part : {kQuery, kKey, kValue, kOut}) {
      AddLayer(NameOf(i, part), width, width);
    }
    AddLayer(NameOf(i, kOutNorm), 1, width);
    AddLayer(NameOf(i, kUp), shape_.hidden, width);
    AddLayer(NameOf(i, kDown), width, shape_.hidden);
    AddLayer(NameOf(i, kDownNorm), 1, width);
  }
  if (shape_.labels > 0) {
    const std::vector<std::string> names = ClassifierNames();
    AddLayer(names[0], width, width);
    Add(names[1] + ".weight", shape_.labels, width, 0.2f);
    Add(names[1] + ".bias", 1, shape_.labels);
  }
}

void RandomEncoder::Add(const std::string& name, int64_t rows, int64_t cols,
                        float size) {
  std::vector<float> values(rows * cols);
  for (float& value : values) value = size * random_.Gaussian();
  tensors_[name] = {rows, cols, std::move(values)};
}

void RandomEncoder::AddLayer(const std::string& name, int64_t rows,
                             int64_t cols) {
  Add(name + ".weight", rows, cols, rows == 1 ? 1 : 0.15f);
  Add(name + ".bias", 1, rows == 1 ? cols : rows, 0.2f);
}

std::string RandomEncoder::NameOf(int64_t layer, Part part) const {
  if (shape_.type == "distilbert") {
    constexpr const char* kNames[] = {"attention.q_lin", "attention.k_lin",
                                      "attention.v_lin", "attention.out_lin",
                                      "sa_layer_norm",   "ffn.lin1",
                                      "ffn.lin2",        "output_layer_norm"};
    return absl::StrCat("transformer.layer.", layer, ".", kNames[part]);
  }
  constexpr const char* kBert[] = {"self.query", "self.key", "self.value",
                                   "output.dense", "output.LayerNorm"};
  constexpr const char* kMpnet[] = {"attn.q", "attn.k", "attn.v", "attn.o",
                                    "LayerNorm"};
  constexpr const char* kRest[] = {"intermediate.dense", "output.dense",
                                   "output.LayerNorm"};
  const std::string start = absl::StrCat("encoder.layer.", layer, ".");
  if (part >= kUp) return start + kRest[part - kUp];
  return start + "attention." + (shape_.type == "mpnet" ? kMpnet : kBert)[part];
}

std::vector<std::string> RandomEncoder::ClassifierNames() const {
  if (shape_.type == "bert") return {"pooler.dense", "classifier"};
  if (shape_.type == "distilbert") return {"pre_classifier", "classifier"};
  return {"classifier.dense", "classifier.out_proj"};
}

std::string RandomEncoder::Config() const {
  const std::string start =
      absl::StrCat(R"({"model_type": ")", shape_.type, "\",\n");
  if (shape_.type == "distilbert") {
    return absl::StrCat(start, R"("n_layers": )", shape_.layers,
                        R"(, "n_heads": )", shape_.heads, "}");
  }
  return absl::StrCat(start, R"("hidden_act": "gelu", "layer_norm_eps": 0.01,
      "num_hidden_layers": )",
                      shape_.layers, R"(, "num_attention_heads": )",
                      shape_.heads, "}");
}

std::string RandomEncoder::Safetensors(const std::string& start) const {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : tensors_) {
    if (!absl::StartsWith(name, start)) continue;
    entries.push_back({name.substr(start.size()),
                       "F32",
                       {tensor.rows, tensor.cols},
                       Bytes(tensor.values)});
  }
  return SafetensorsOf(entries);
}

void RandomEncoder::Save(const std::string& folder) const {
  std::filesystem::create_directories(folder);
  std::ofstream(folder + "/config.json") << Config();
  std::ofstream(folder + "/model.safetensors") << Safetensors();
}

std::vector<int32_t> RandomEncoder::Tokens(int64_t count) {
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) {
    token = static_cast<int32_t>(random_.Int(0, shape_.words - 1));
  }
  return tokens;
}

}  // namespace narrowmm::test
