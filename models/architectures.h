// All that differs between the kinds of encoder, as Hugging Face stores them.

#ifndef NARROWMM_MODELS_ARCHITECTURES_H_
#define NARROWMM_MODELS_ARCHITECTURES_H_

namespace narrowmm::internal {

// The keys of config.json.
struct ConfigKeys {
  const char* layers;
  const char* heads;
  const char* activation;
  const char* epsilon;  // Null where it is always 1e-12.
};

// The names of a layer's tensors, without ".weight" and ".bias".
struct LayerNames {
  const char* start;  // Before the layer's number.
  const char* query;
  const char* key;
  const char* value;
  const char* attention_out;
  const char* attention_norm;
  const char* up;
  const char* down;
  const char* output_norm;
};

// What may follow a dense layer after the pooling.
enum class HeadActivation { kNone, kTanh, kRelu, kGelu, kSigmoid };

// A classifier is two dense layers on the first token's state.
struct ClassifierNames {
  const char* hidden;
  HeadActivation activation;
  const char* out;
};

struct Architecture {
  const char* model_type;
  const char* prefix;  // Of the tensors, in a model that has a task's head.
  ConfigKeys keys;
  LayerNames layer;
  ClassifierNames classifier;
  bool has_types;    // Whether it has embeddings of token types.
  bool takes_types;  // Whether any but the first is used.
  // Whether positions count on from the padding token's id, and skip that
  // token.
  bool counts_from_padding;
  bool has_relative_bias;
};

inline constexpr ConfigKeys kBertKeys = {
    "num_hidden_layers", "num_attention_heads", "hidden_act", "layer_norm_eps"};

inline constexpr LayerNames kBertLayer = {
    "encoder.layer.",         "attention.self.query",
    "attention.self.key",     "attention.self.value",
    "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense",     "output.dense",
    "output.LayerNorm"};

inline constexpr ClassifierNames kRobertaClassifier = {
    "classifier.dense", HeadActivation::kTanh, "classifier.out_proj"};

constexpr Architecture RobertaAs(const char* model_type) {
  return {model_type,
          "roberta.",
          kBertKeys,
          kBertLayer,
          kRobertaClassifier,
          /*has_types=*/true,
          /*takes_types=*/false,
          /*counts_from_padding=*/true,
          /*has_relative_bias=*/false};
}

inline constexpr Architecture kArchitectures[] = {
    {"bert",
     "bert.",
     kBertKeys,
     kBertLayer,
     {"pooler.dense", HeadActivation::kTanh, "classifier"},
     /*has_types=*/true,
     /*takes_types=*/true,
     /*counts_from_padding=*/false,
     /*has_relative_bias=*/false},
    RobertaAs("roberta"),
    RobertaAs("xlm-roberta"),
    {"distilbert",
     "distilbert.",
     {"n_layers", "n_heads", "activation", nullptr},
     {"transformer.layer.", "attention.q_lin", "attention.k_lin",
      "attention.v_lin", "attention.out_lin", "sa_layer_norm", "ffn.lin1",
      "ffn.lin2", "output_layer_norm"},
     {"pre_classifier", HeadActivation::kRelu, "classifier"},
     /*has_types=*/false,
     /*takes_types=*/false,
     /*counts_from_padding=*/false,
     /*has_relative_bias=*/false},
    {"mpnet",
     "mpnet.",
     kBertKeys,
     {"encoder.layer.", "attention.attn.q", "attention.attn.k",
      "attention.attn.v", "attention.attn.o", "attention.LayerNorm",
      "intermediate.dense", "output.dense", "output.LayerNorm"},
     kRobertaClassifier,
     /*has_types=*/false,
     /*takes_types=*/false,
     /*counts_from_padding=*/true,
     /*has_relative_bias=*/true},
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_ARCHITECTURES_H_
