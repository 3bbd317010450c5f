#include "narrowmm/models/encoder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "narrowmm/models/oracle.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;
using Files = std::map<std::string, std::string>;
using Tokens = std::vector<int32_t>;

constexpr const char* kTypes[] = {"bert", "roberta", "distilbert", "mpnet"};
constexpr double kAccurate = 1e-3;

// Each lies in a folder of its own name, but for the first.
std::string Modules(std::initializer_list<const char*> types) {
  return "[" +
         absl::StrJoin(types, ",",
                       [](std::string* out, const char* type) {
                         absl::StrAppend(
                             out, R"({"type": "sentence_transformers.models.)",
                             type, R"(", "path": ")",
                             type[0] == 'T' ? "" : type, "\"}");
                       }) +
         "]";
}

Floats Vectors(const Encoder& encoder, absl::Span<const TokenizedText> texts,
               Context* context = nullptr) {
  Floats out(texts.size(), encoder.dimensions());
  EXPECT_OK(encoder.Encode(texts, out, context));
  return out;
}

// Relative to the length of `exact`.
double Error(const Floats& vector, Doubles exact) {
  EXPECT_EQ(vector.cols(), exact.size());
  const double squares = (exact * exact).sum();
  for (size_t i = 0; i < exact.size(); ++i) exact[i] -= vector(0, i);
  return std::sqrt((exact * exact).sum() / squares);
}

Doubles Mean(const std::vector<Doubles>& states, size_t first = 0) {
  Doubles sum(states[0].size());
  for (size_t i = first; i < states.size(); ++i) sum += states[i];
  return sum / static_cast<double>(states.size() - first);
}

class EncoderTest : public FolderTest {
 protected:
  // From the model's two files, and these in their place or beside them.
  absl::StatusOr<Encoder> Load(const RandomEncoder& model,
                               const Files& files = {},
                               const EncoderOptions& options = {}) {
    std::filesystem::remove_all(folder_);
    model.Save(folder_);
    for (const auto& [name, bytes] : files) Write(name, bytes);
    return Encoder::Load(folder_, options);
  }

  Encoder Pooled(const std::string& config) {
    return Must(
        Load(bert_, {{"modules.json", Modules({"Transformer", "Pooling"})},
                     {"Pooling/config.json", config}}));
  }

  RandomEncoder bert_{{"bert"}};
  const Tokens tokens_ = bert_.Tokens(9);
};

TEST_F(EncoderTest, EachArchitectureMatchesTheOracle) {
  for (const char* type : kTypes) {
    RandomEncoder model({type});
    for (const int64_t length : {1, 15, 50, 128}) {
      const Tokens tokens = model.Tokens(length);
      Tokens types(length);
      std::fill(types.begin() + length / 2, types.end(), 1);
      const Doubles exact = Mean(LastStates(model, tokens, types));
      for (const auto& [precision, tolerance] :
           {std::pair(EncoderPrecision::kInt16, kAccurate),
            {EncoderPrecision::kDefault, 5e-6},
            {EncoderPrecision::kFp16, 3 * kAccurate},
            {EncoderPrecision::kInt8, 6e-2}}) {
        const Encoder encoder =
            Must(Load(model, {}, {EncoderTask::kEmbed, precision}));
        EXPECT_LT(Error(Vectors(encoder, {{tokens, types}}), exact), tolerance)
            << type << ", " << length << " tokens";
      }
    }
  }
}

TEST_F(EncoderTest, EachClassifierMatchesTheOracle) {
  for (const std::string type : kTypes) {
    for (const int64_t labels : {1, 3}) {
      EncoderShape shape = {type};
      shape.labels = labels;
      const RandomEncoder model(shape);
      const std::vector<std::string> names = model.ClassifierNames();
      Doubles hidden = Dense(model, names[0], LastStates(model, tokens_)[0]);
      for (double& h : hidden) {
        h = type == "distilbert" ? std::max(h, 0.0) : std::tanh(h);
      }
      const Doubles logits = Dense(model, names[1], hidden);
      const Doubles scores =
          labels == 1 ? Doubles(1.0 / (1.0 + std::exp(-logits))) : logits;
      const auto result = [&](EncoderTask task, const Files& files = {}) {
        return Vectors(Must(Load(model, files, {task})), {{tokens_}});
      };
      EXPECT_LT(Error(result(EncoderTask::kLogits), logits), 5 * kAccurate);
      EXPECT_LT(Error(result(EncoderTask::kClassify), scores), 5 * kAccurate);
      EXPECT_TRUE(SameBits(
          result(
              EncoderTask::kClassify,
              {{"config_sentence_transformers.json",
                R"({"activation_fn": "torch.nn.modules.linear.Identity"})"}}),
          result(EncoderTask::kLogits)));
      EXPECT_THAT(Load(model), FailsWith("has a classifier"));
    }
  }
  EXPECT_THAT(Load(bert_, {}, {EncoderTask::kClassify}),
              FailsWith("no classifier"));
}

TEST_F(EncoderTest, Int8SurvivesALargeColumn) {
  bert_["embeddings.LayerNorm.bias"].values[0] = 40;
  for (const auto part : {RandomEncoder::kQuery, RandomEncoder::kKey}) {
    auto& weights = bert_[bert_.NameOf(0, part) + ".weight"];
    for (int64_t r = 0; r < weights.rows; ++r) {
      weights.values[r * weights.cols] = 0;
    }
  }
  const Encoder encoder =
      Must(Load(bert_, {}, {EncoderTask::kEmbed, EncoderPrecision::kInt8}));
  EXPECT_LT(
      Error(Vectors(encoder, {{tokens_}}), Mean(LastStates(bert_, tokens_))),
      3e-2);
}

TEST_F(EncoderTest, PoolsAsTheFolderSays) {
  const std::vector<Doubles> states = LastStates(bert_, tokens_);
  Doubles largest = states[0];
  Doubles weighted(largest.size());
  for (size_t t = 0; t < states.size(); ++t) {
    weighted += states[t] * ((t + 1.0) / 45);
    for (size_t i = 0; i < largest.size(); ++i) {
      largest[i] = std::max(largest[i], states[t][i]);
    }
  }
  const std::map<std::string, Doubles> wanted = {
      {R"({"pooling_mode": "cls"})", states[0]},
      {R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})",
       states[0]},
      {R"({"pooling_mode": "lasttoken"})", states[8]},
      {R"({"pooling_mode_max_tokens": true})", largest},
      {R"({"pooling_mode": ["weightedmean"]})", weighted},
      {R"({"pooling_mode": "mean_sqrt_len_tokens"})", Mean(states) * 3.0},
      {R"({"pooling_mode": "mean"})", Mean(states)},
      {R"({"pooling_mode": "mean", "include_prompt": false})", Mean(states, 2)},
      {R"({"pooling_mode": "cls", "include_prompt": false})", states[2]}};
  for (const auto& [config, exact] : wanted) {
    EXPECT_LT(Error(Vectors(Pooled(config), {{tokens_, {}, 2}}), exact),
              kAccurate)
        << config;
  }
  const Floats both =
      Vectors(Pooled(R"({"pooling_mode": ["max", "cls"]})"), {{tokens_}});
  EXPECT_TRUE(SameBits(
      both.view().Cols(39, 39),
      Vectors(Pooled(R"({"pooling_mode": "cls"})"), {{tokens_}}).view()));
}

TEST_F(EncoderTest, AppliesTheModulesInOrder) {
  RandomEncoder dense({"bert"});
  dense.AddLayer("only.linear", 7, 39);
  Files files = {
      {"modules.json",
       Modules({"Transformer", "Pooling", "Dense", "Normalize"})},
      {"Pooling/config.json", "{}"},
      {"Dense/config.json",
       R"({"activation_function": "torch.nn.modules.activation.Tanh"})"},
      {"Dense/model.safetensors", dense.Safetensors("only.")}};
  Doubles exact =
      std::tanh(Dense(dense, "only.linear", Mean(LastStates(bert_, tokens_))));
  exact /= std::sqrt((exact * exact).sum());
  EXPECT_LT(Error(Vectors(Must(Load(bert_, files)), {{tokens_}}), exact),
            kAccurate);

  files["config_sentence_transformers.json"] = R"({"truncate_dim": 4})";
  EXPECT_LT(Error(Vectors(Must(Load(bert_, files)), {{tokens_}}),
                  exact[std::slice(0, 4, 1)]),
            kAccurate);
  files["Dense/config.json"] = R"({"bias": false})";
  EXPECT_THAT(Load(bert_, files), FailsWith("\"linear.bias\" would go unused"));
  files["Dense/config.json"] = R"({"activation_function": "torch.nn.Mish"})";
  EXPECT_THAT(Load(bert_, files), FailsWith("Mish"));
}

TEST_F(EncoderTest, AModelForEmbeddingsGetsInt16) {
  const Floats usual = Vectors(Pooled("{}"), {{tokens_}});
  const Encoder int16 =
      Must(Load(bert_, {}, {EncoderTask::kEmbed, EncoderPrecision::kInt16}));
  EXPECT_TRUE(SameBits(usual, Vectors(int16, {{tokens_}})));
}

TEST_F(EncoderTest, TellsItsLimits) {
  const auto limit = [&](const Files& files) {
    return Must(Load(bert_, files)).token_limit();
  };
  EXPECT_EQ(Must(Load(RandomEncoder({"roberta"}))).max_tokens(), 128);
  EXPECT_EQ(limit({{"tokenizer_config.json", R"({"model_max_length": 1e30})"}}),
            130);
  const std::pair<std::string, std::string> tokenizer = {
      "tokenizer_config.json", R"({"model_max_length": 64})"};
  EXPECT_EQ(limit({tokenizer}), 64);
  EXPECT_EQ(limit({tokenizer,
                   {"sentence_bert_config.json", R"({"max_seq_length": 99})"}}),
            99);
}

TEST_F(EncoderTest, ATensorIsUsedOrKnownNotToMatter) {
  const auto with = [&](const std::string& name) {
    RandomEncoder model = bert_;
    model.Add(name, 1, 1);
    return Load(model);
  };
  for (const char* name : {"pooler.dense.bias", "cls.predictions.bias",
                           "bert.embeddings.position_ids"}) {
    EXPECT_OK(with(name).status());
  }
  for (const char* name :
       {"qa_outputs.weight", "encoder.layer.2.output.dense.bias",
        "embeddings.LayerNorm.weight.lora"}) {
    EXPECT_THAT(with(name), FailsWith(name));
  }
  EXPECT_THAT(with("embeddings.LayerNorm.gamma"), FailsWith("two of"));
  EXPECT_THAT(with("embeddings.LayerNorm.bias"), FailsWith("does not fit"));
  EXPECT_FALSE(SameBits(
      Vectors(Must(with("encoder.layer.0.output.dense.scale")), {{tokens_}}),
      Vectors(Must(Load(bert_)), {{tokens_}})));
}

TEST_F(EncoderTest, TakesAConfigFromWindows) {
  const std::string saved =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(bert_.Config(), {{"\n", "\r\n"}});
  EXPECT_TRUE(SameBits(
      Vectors(Must(Load(bert_, {{"config.json", saved}})), {{tokens_}}),
      Vectors(Must(Load(bert_)), {{tokens_}})));
}

TEST_F(EncoderTest, OutlivesAChangeToItsFiles) {
  const Encoder encoder = Must(Load(bert_));
  const Floats before = Vectors(encoder, {{tokens_}});
  Write("model.safetensors", "");
  EXPECT_TRUE(SameBits(Vectors(encoder, {{tokens_}}), before));
}

TEST_F(EncoderTest, AnyExecutorAndManyCallersGiveTheSameBits) {
  EncoderShape shape = {"mpnet", 128, 4, 1, 512};
  RandomEncoder model(shape);
  const Encoder encoder =
      Must(Load(model, {}, {EncoderTask::kEmbed, EncoderPrecision::kInt8}));
  std::vector<Tokens> tokens;
  std::vector<TokenizedText> texts;
  for (const int64_t length : {128, 100, 7, 128, 90, 128, 128, 128, 100}) {
    texts.push_back({tokens.emplace_back(model.Tokens(length))});
  }
  const Floats alone = Vectors(encoder, texts);
  std::vector<std::thread> callers;
  for (const auto order :
       {FakeExecutor::Order::kSerial, FakeExecutor::Order::kThreads}) {
    callers.emplace_back([&, order] {
      FakeExecutor executor(3, order);
      Context context(&executor);
      EXPECT_TRUE(SameBits(Vectors(encoder, texts, &context), alone));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST_F(EncoderTest, ErrorsNameTheSetting) {
  const auto with = [&](const std::string& from, const std::string& to) {
    return Load(bert_, {{"config.json",
                         absl::StrReplaceAll(bert_.Config(), {{from, to}})}});
  };
  EXPECT_THAT(with("bert", "deberta"), FailsWith("deberta"));
  EXPECT_THAT(with("gelu", "mish"), FailsWith("mish"));
  EXPECT_THAT(with(": 2", ": 3"), FailsWith("no encoder.layer.2."));
  EXPECT_THAT(with(": 3", ": 5"), FailsWith("5 heads"));
  EXPECT_THAT(with(": 3", ": 0"), FailsWith("num_attention_heads"));
  EXPECT_THAT(with("0.01", "\"small\""), FailsWith("layer_norm_eps"));
  EXPECT_THAT(with("num_hidden_layers", "depth"),
              FailsWith("num_hidden_layers"));
  EXPECT_THAT(with("}", ""), FailsWith("config.json"));
  EXPECT_THAT(with("0.01", std::string(1000, '[')), FailsWith("too deeply"));
  for (const char* key :
       {"is_decoder", "add_cross_attention", "auto_map", "pruned_heads",
        "quantization_config", "position_embedding_type"}) {
    EXPECT_THAT(with("{", absl::StrCat("{\"", key, "\": true,")),
                FailsWith(key));
  }
  const auto with_file = [&](const char* name, const std::string& text) {
    return Load(bert_, {{name, text}, {"Pooling/config.json", "{}"}});
  };
  EXPECT_THAT(
      with_file("modules.json", Modules({"Transformer", "Pooling", "LSTM"})),
      FailsWith("LSTM"));
  EXPECT_THAT(with_file("modules.json",
                        Modules({"Transformer", "Normalize", "Pooling"})),
              FailsWith("Normalize\" cannot run in place 1"));
  EXPECT_THAT(with_file("modules.json", Modules({"Transformer"})),
              FailsWith("no module \"Pooling\""));
  EXPECT_THAT(
      with_file("modules.json", Modules({"Transformer", "Pooling", "Dense"})),
      FailsWith("Dense/config.json"));
  EXPECT_THAT(with_file("modules.json", Modules({"../Transformer"})),
              FailsWith("no folder of its own"));
  EXPECT_THAT(with_file("adapter_config.json", "{}"), FailsWith("adapter"));
  EXPECT_THAT(with_file("sentence_bert_config.json", R"({"query_length": 8})"),
              FailsWith("query_length"));
}

TEST_F(EncoderTest, ErrorsNameTheText) {
  const Encoder encoder = Must(Load(bert_));
  Floats out(2, encoder.dimensions());
  const auto with = [&](const Tokens& tokens, const Tokens& types = {}) {
    return encoder.Encode({{tokens_}, {tokens, types}}, out);
  };
  EXPECT_THAT(with({}), FailsWith("text 2: it has 0 tokens"));
  EXPECT_THAT(with({1, 30}), FailsWith("the token 30"));
  EXPECT_THAT(with({-1}), FailsWith("the token -1"));
  EXPECT_THAT(with({1}, {2}), FailsWith("the type 2"));
  EXPECT_THAT(with({1}, {0, 0}), FailsWith("2 types"));
  EXPECT_THAT(with(bert_.Tokens(131)), FailsWith("from 1 to 130"));
  EXPECT_THAT(encoder.Encode({{tokens_}}, out), FailsWith("out"));
  EXPECT_THAT(out.values(), ::testing::Each(::testing::IsNan()));
}

}  // namespace
}  // namespace narrowmm::test
