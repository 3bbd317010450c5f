#include "narrowmm/cli/roles.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace narrowmm::cli {
namespace {

bool IsLike(const std::string& text,
            std::initializer_list<const char*> patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const char* one) {
    return fnmatch(one, text.c_str(), 0) == 0;
  });
}

// Of "layers.0.mlp.Gate.weight", "layers.0.mlp.gate" and "gate".
struct Name {
  explicit Name(const std::string& name)
      : path(absl::AsciiStrToLower(absl::StripSuffix(name, ".weight"))),
        module(path.substr(path.rfind('.') + 1)) {}

  std::string path;
  std::string module;
};

// PyTorch and GGUF call a layer's matrix its weight, and ONNX's exporter names
// it after its operator.
bool IsCalledWeight(const Tensor& tensor) {
  return IsLike(tensor.name, {"*weight", "*weight_[hi][hr]*", "*MatMul*"});
}

bool IsRouter(const Name& name) {
  return IsLike(name.path,
                {"*router*", "*.gate.wg", "*.gate.linear", "*.gate.proj"}) ||
         IsLike(name.module, {"gate", "ffn_gate_inp*", "*expert_gate",
                              "moe_gate", "gating*"});
}

// A codec's or a position's table may end as the tokens' does.
bool IsOtherEmbedding(const Name& name) {
  return IsLike(name.path,
                {"*codebook*", "*quantiz*emb*", "*vq*.emb*", "*pos*emb*.emb*"});
}

bool IsTokens(const Name& name) {
  return !IsOtherEmbedding(name) &&
         IsLike(name.module,
                {"embed", "embedding", "embeddings", "emb", "embed_in",
                 "embed_tokens*", "*token_emb*", "tok_emb*", "tokens_embed",
                 "word_emb*", "wte", "shared"});
}

bool IsOutput(const Name& name) {
  return IsLike(name.path,
                {"output", "model.output", "language_model.output", "proj_out",
                 "*lm_head.decoder", "*predictions.decoder", "cls.output"}) ||
         IsLike(name.module,
                {"lm_head", "head", "*_head_head", "embed_out", "output_layer",
                 "vocab_projector", "classifier", "score", "qa_outputs"});
}

// Of positions, token types, a codec's codes and so on.
bool IsTable(const Name& name) {
  return IsOtherEmbedding(name) ||
         IsLike(name.module,
                {"wpe", "pos", "pos_*", "*position*", "*rel_pos*", "*bias*",
                 "attn_rel_b", "token_types", "*emb", "*embd", "*embed",
                 "*embedding", "*embeddings", "*embedder"});
}

// A state-space or recurrent layer's own parameters, and norms.
bool IsElementwise(const Name& name) {
  return IsLike(name.module,
                {"a_log", "ssm_[ad]", "time_mix_[wvag][012]", "time_mix_first",
                 "time_mix_decay*", "time_mix_lerp*", "*norm"});
}

// With `names_weights`, some tensor of the model is called a weight.
Role RoleOf(const Tensor& tensor, bool names_weights) {
  const Name name(tensor.name);
  const size_t rank = tensor.shape.size();
  if (rank < 2 || IsLike(tensor.name, {"*bias", "*biases", "*scale", "*scales",
                                       "*scale_inv", "*zeros"})) {
    return Role::kVectors;
  }
  if (IsRouter(name)) return Role::kRouter;
  if (IsLike(name.module, {"*conv", "*conv[0-9_]*"})) return Role::kConvolution;
  if (IsElementwise(name)) return Role::kOther;
  if (rank == 2 && IsOutput(name)) return Role::kOutput;
  if (rank == 2 && IsTokens(name)) return Role::kTokens;
  if (IsTable(name)) return Role::kTable;
  if (rank == 3 && !tensor.column_major &&
      (IsLike(name.path,
              {"*expert*", "*exps", "*moe*", "*switch_mlp*", "*attn_[kv]_b"}) ||
       (!names_weights && HasExpertsShape(tensor, /*transposed=*/false)))) {
    return Role::kExperts;
  }
  if (!IsCalledWeight(tensor) && names_weights) return Role::kOther;
  return rank == 2 ? Role::kLinear : Role::kConvolution;
}

}  // namespace

bool HasExpertsShape(const Tensor& tensor, bool transposed) {
  return tensor.shape.size() == 3 && !tensor.column_major &&
         !absl::StrContains(tensor.name, "conv") &&
         tensor.shape[transposed ? 2 : 1] > 1 &&
         tensor.shape[transposed ? 1 : 2] % 32 == 0;
}

std::vector<Role> RolesOf(const std::vector<Tensor>& tensors) {
  const bool names_weights =
      std::any_of(tensors.begin(), tensors.end(), IsCalledWeight);
  std::vector<Role> roles;
  roles.reserve(tensors.size());
  std::map<std::vector<int64_t>, const Tensor*> tokens, outputs;
  for (const Tensor& tensor : tensors) {
    roles.push_back(RoleOf(tensor, names_weights));
    if (roles.back() == Role::kTokens) tokens[tensor.shape] = &tensor;
    if (roles.back() == Role::kOutput) outputs[tensor.shape] = &tensor;
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const auto output = outputs.find(tensor.shape);
    if (roles[i] == Role::kTokens &&
        (output == outputs.end() || output->second->data == tensor.data)) {
      roles[i] = Role::kTiedTokens;
    }
    // Outside the numbered layers, only the output has a row for each token.
    if (roles[i] == Role::kLinear && tokens.count(tensor.shape) != 0 &&
        !IsLike(tensor.name, {"*.[0-9]*"})) {
      roles[i] = Role::kOutput;
    }
  }
  return roles;
}

}  // namespace narrowmm::cli
