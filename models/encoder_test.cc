#include "narrowmm/examples/embed/encoder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>
#include <valarray>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "narrowmm/cli/program_test.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::embed {
namespace {

using test::FailsWith;
using test::Must;
using Floats = test::Matrix<float>;
using Vector = std::valarray<double>;

constexpr int64_t kWidth = 48;
constexpr int64_t kHead = 16;
constexpr int64_t kWords = 30;
constexpr int64_t kLongest = 150;
constexpr char kConfig[] = R"({"model_type": "bert", "hidden_act": "gelu",
    "num_hidden_layers": 2, "num_attention_heads": 3, "layer_norm_eps": 0.01})";

// Random weights, as a file and as an encoder in f64.
class Bert {
 public:
  Bert() {
    Add("embeddings.word_embeddings.weight", kWords, kWidth, 1);
    Add("embeddings.position_embeddings.weight", kLongest, kWidth, 1);
    Add("embeddings.token_type_embeddings.weight", 2, kWidth, 1);
    AddLayer("embeddings.LayerNorm", 1, kWidth);
    for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
      for (const char* name :
           {"self.query", "self.key", "self.value", "output.dense"}) {
        AddLayer(layer + "attention." + name, kWidth, kWidth);
      }
      AddLayer(layer + "attention.output.LayerNorm", 1, kWidth);
      AddLayer(layer + "intermediate.dense", 100, kWidth);
      AddLayer(layer + "output.dense", kWidth, 100);
      AddLayer(layer + "output.LayerNorm", 1, kWidth);
    }
  }

  // Makes one column of the first norm that much larger, and the weights that
  // take it that much smaller.
  void Inflate(float factor) {
    tensors_.at("embeddings.LayerNorm.weight").view()(0, 0) *= factor;
    for (const char* name : {"query", "key", "value"}) {
      const auto weights =
          tensors_
              .at(absl::StrCat("encoder.layer.0.attention.self.", name,
                               ".weight"))
              .view();
      for (int64_t r = 0; r < kWidth; ++r) weights(r, 0) /= factor;
    }
  }

  std::string Safetensors() const {
    std::string header = R"({"__metadata__":{})";
    std::string data;
    for (const auto& [name, values] : tensors_) {
      absl::StrAppend(&header, ",\"", name, R"(":{"dtype":"F32","shape":[)",
                      values.rows() > 1 ? absl::StrCat(values.rows(), ",") : "",
                      values.cols(), R"(],"data_offsets":[)", data.size());
      data += test::Bytes(values.values());
      absl::StrAppend(&header, ",", data.size(), "]}");
    }
    return test::Bytes<size_t>({header.size() + 1}) + header + "}" + data;
  }

  // Each token's last state.
  std::vector<Vector> States(const Sentence& sentence) const {
    std::vector<Vector> states;
    for (const int token : sentence) {
      states.push_back(Normalized(
          "embeddings.",
          Row("embeddings.word_embeddings.weight", token) +
              Row("embeddings.position_embeddings.weight", states.size()) +
              Row("embeddings.token_type_embeddings.weight")));
    }
    for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
      std::vector<Vector> keys;
      std::vector<Vector> values;
      for (const Vector& x : states) {
        keys.push_back(Dense(layer + "attention.self.key", x));
        values.push_back(Dense(layer + "attention.self.value", x));
      }
      for (Vector& x : states) {
        const Vector mixed =
            Mixed(Dense(layer + "attention.self.query", x), keys, values);
        x = Normalized(layer + "attention.output.",
                       x + Dense(layer + "attention.output.dense", mixed));
        Vector hidden = Dense(layer + "intermediate.dense", x);
        for (double& h : hidden) h *= std::erfc(-h / std::sqrt(2.0)) / 2;
        x = Normalized(layer + "output.",
                       x + Dense(layer + "output.dense", hidden));
      }
    }
    return states;
  }

  // Also for a tensor that the states do not depend on.
  void Add(const std::string& name, int64_t rows, int64_t cols, float size) {
    tensors_.emplace(name, Floats::Of(rows, cols, [&](int64_t, int64_t) {
                       return size * random_.Gaussian();
                     }));
  }

 private:
  // One row makes a norm.
  void AddLayer(const std::string& name, int64_t rows, int64_t cols) {
    Add(name + ".weight", rows, cols, rows == 1 ? 1 : 0.15f);
    Add(name + ".bias", 1, rows == 1 ? cols : rows, 0.2f);
  }

  Vector Row(const std::string& name, int64_t row = 0) const {
    const absl::Span<float> values = tensors_.at(name).span(row);
    Vector vector(values.size());
    std::copy(values.begin(), values.end(), begin(vector));
    return vector;
  }

  Vector Dense(const std::string& name, const Vector& x) const {
    Vector y = Row(name + ".bias");
    const Floats& weights = tensors_.at(name + ".weight");
    for (size_t n = 0; n < y.size(); ++n) {
      y[n] =
          std::inner_product(begin(x), end(x), weights.span(n).begin(), y[n]);
    }
    return y;
  }

  Vector Normalized(const std::string& prefix, const Vector& x) const {
    const Vector centered = x - x.sum() / kWidth;
    return centered / std::sqrt((centered * centered).sum() / kWidth + 0.01) *
               Row(prefix + "LayerNorm.weight") +
           Row(prefix + "LayerNorm.bias");
  }

  static Vector Mixed(const Vector& query, const std::vector<Vector>& keys,
                      const std::vector<Vector>& values) {
    Vector sums(kWidth);
    Vector weights(kWidth);
    for (size_t t = 0; t < keys.size(); ++t) {
      Vector terms = query * keys[t];
      for (int64_t i = 0; i < kWidth; i += kHead) {
        const std::slice head(i, kHead, 1);
        terms[head] = std::exp(Vector(terms[head]).sum() / std::sqrt(kHead));
      }
      sums += terms * values[t];
      weights += terms;
    }
    return sums / weights;
  }

  test::Random random_{1};
  std::map<std::string, Floats> tensors_;
};

using Files = std::map<std::string, std::string>;

std::string Modules(std::initializer_list<const char*> types) {
  return "[" +
         absl::StrJoin(types, ",",
                       [](std::string* out, const char* type) {
                         absl::StrAppend(
                             out, R"({"type": "sentence_transformers.models.)",
                             type, R"(", "path": ")",
                             type[0] == 'P' ? "pool" : "", "\"}");
                       }) +
         "]";
}

// From a folder of the usual two files, and these in their place or beside
// them.
absl::StatusOr<Model> Load(Precision precision, Files files = {}) {
  const std::string folder = ::testing::TempDir() + "/bert";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder + "/pool");
  std::filesystem::create_directories(folder + "/1_Pooling");
  files.emplace("config.json", kConfig);
  files.emplace("model.safetensors", Bert().Safetensors());
  for (const auto& [name, bytes] : files) {
    EXPECT_OK(WriteFile(absl::StrCat(folder, "/", name), {bytes}));
  }
  return Model::Load(folder, precision, nullptr);
}

std::vector<Sentence> Sentences(std::initializer_list<int64_t> lengths) {
  test::Random random(2);
  std::vector<Sentence> sentences;
  for (const int64_t length : lengths) {
    sentences.push_back(
        random.Integers<int>(1, length, {}, 0, kWords - 1).values());
  }
  return sentences;
}

Floats Embeddings(const Model& model, absl::Span<const Sentence> sentences,
                  Context* context = nullptr) {
  Floats out(sentences.size(), kWidth);
  EXPECT_OK(Encoder(model, context).Embed(sentences, out));
  return out;
}

// From `embedding` to the direction of `exact`.
double Distance(absl::Span<const float> embedding, Vector exact) {
  exact /= std::sqrt((exact * exact).sum());
  for (int64_t i = 0; i < kWidth; ++i) exact[i] -= embedding[i];
  return std::sqrt((exact * exact).sum());
}

TEST(EncoderTest, MatchesTheOracle) {
  const std::vector<Sentence> sentences = Sentences({1, 9, 40});
  for (const auto& [precision, tolerance] : {std::pair(Precision::kFp16, 2e-3),
                                             {Precision::kInt16, 2e-3},
                                             {Precision::kInt8, 5e-2}}) {
    const Floats out = Embeddings(Must(Load(precision)), sentences);
    for (size_t i = 0; i < sentences.size(); ++i) {
      Vector sum(kWidth);
      for (const Vector& state : Bert().States(sentences[i])) sum += state;
      EXPECT_LT(Distance(out.span(i), sum), tolerance);
    }
  }
}

TEST(EncoderTest, Int8SurvivesALargeColumn) {
  Bert bert;
  bert.Inflate(100);
  const Model model =
      Must(Load(Precision::kInt8, {{"model.safetensors", bert.Safetensors()}}));
  const Linear& linear = model.layers[0].queries_keys_values;
  ASSERT_EQ(linear.input_factors.size(), kWidth);
  EXPECT_EQ(std::min_element(linear.input_factors.begin(),
                             linear.input_factors.end()),
            linear.input_factors.begin());
  const std::vector<Sentence> sentences = Sentences({1});
  EXPECT_LT(Distance(Embeddings(model, sentences).span(),
                     bert.States(sentences[0])[0]),
            5e-2);
}

TEST(EncoderTest, PoolsAsTheFolderSays) {
  const std::vector<Sentence> sentences = Sentences({9});
  const Model model = Must(Load(
      Precision::kFp16,
      {{"1_Pooling/config.json",
        R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})"}}));
  EXPECT_LT(Distance(Embeddings(model, sentences).span(),
                     Bert().States(sentences[0])[0]),
            2e-3);
}

TEST(EncoderTest, NormalizesAsTheModulesSay) {
  const std::vector<Sentence> sentences = Sentences({9});
  const auto embedding = [&](const std::string& modules) {
    return Embeddings(
        Must(Load(Precision::kFp16,
                  {{"modules.json", modules},
                   {"pool/config.json", R"({"pooling_mode": "mean"})"}})),
        sentences);
  };
  Vector mean(kWidth);
  for (const Vector& state : Bert().States(sentences[0])) mean += state / 9.0;
  const Floats plain = embedding(Modules({"Transformer", "Pooling"}));
  for (int64_t i = 0; i < kWidth; ++i) EXPECT_NEAR(plain(0, i), mean[i], 5e-3);
  EXPECT_LT(
      Distance(
          embedding(Modules({"Transformer", "Pooling", "Normalize"})).span(),
          mean),
      2e-3);
}

TEST(EncoderTest, ATensorIsUsedOrKnownNotToMatter) {
  const auto with = [](const std::string& name) {
    Bert bert;
    bert.Add(name, 1, 1, 1);
    return Load(Precision::kFp16, {{"model.safetensors", bert.Safetensors()}});
  };
  for (const char* name : {"pooler.dense.bias", "cls.predictions.bias",
                           "bert.embeddings.position_ids"}) {
    EXPECT_OK(with(name).status());
  }
  for (const char* name :
       {"classifier.weight", "encoder.layer.2.output.dense.bias",
        "embeddings.LayerNorm.weight.lora"}) {
    EXPECT_THAT(with(name), FailsWith(name));
  }
  EXPECT_THAT(with("embeddings.LayerNorm.gamma"), FailsWith("two of"));
  const std::vector<Sentence> sentences = Sentences({9});
  EXPECT_FALSE(test::SameBits(
      Embeddings(Must(with("encoder.layer.0.output.dense.scale")), sentences),
      Embeddings(Must(Load(Precision::kFp16)), sentences)));
}

class EmbedProgramTest : public test::ProgramFixture {};

TEST_F(EmbedProgramTest, IsAccurateByDefaultAndLosesNoFile) {
  Write("m/config.json", kConfig);
  Write("m/model.safetensors", Bert().Safetensors());
  ASSERT_EQ(Run("m 1,2 --output y.npy"), 0) << Read("err");
  const std::string saved = Read("y.npy");
  Floats out(1, kWidth);
  ASSERT_OK(ToFloats(Must(ParseNpy(saved)), out));
  const std::vector<Vector> states = Bert().States({1, 2});
  EXPECT_LT(Distance(out.span(), states[0] + states[1]), 2e-3);

  ExpectRefusal("m 1 --output m/model.safetensors", "this command reads");
  ExpectRefusal("m 1 --output m/config.json", "is not an npy file");
  ExpectRefusal("m 1 >/dev/full", "cannot write to standard output");
}

TEST(EncoderTest, TakesAConfigFromWindows) {
  const std::vector<Sentence> sentences = Sentences({9});
  const std::string saved =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(kConfig, {{"\n", "\r\n"}});
  EXPECT_TRUE(test::SameBits(
      Embeddings(Must(Load(Precision::kInt8, {{"config.json", saved}})),
                 sentences),
      Embeddings(Must(Load(Precision::kInt8)), sentences)));
}

NARROWMM_ISA_SUITE(BatchTest);

TEST_P(BatchTest, ASentenceHasTheSameBitsAlone) {
  const Model model = Must(Load(Precision::kInt8));
  const std::vector<Sentence> sentences =
      Sentences({5, 1, kLongest, 33, 17, 90, 2});
  test::FakeExecutor executor(3, test::FakeExecutor::Order::kThreads);
  context_.set_executor(&executor);
  const Floats together = Embeddings(model, sentences, &context_);
  for (size_t i = 0; i < sentences.size(); ++i) {
    EXPECT_TRUE(
        test::SameBits(Embeddings(model, {sentences[i]}, &baseline_).view(),
                       together.view().Rows(i, 1)));
  }
}

TEST(EncoderErrorsTest, NameTheSetting) {
  const auto with = [](const char* from, const char* to) {
    return Load(Precision::kInt8,
                {{"config.json", absl::StrReplaceAll(kConfig, {{from, to}})}});
  };
  EXPECT_THAT(with("bert", "roberta"), FailsWith("roberta"));
  EXPECT_THAT(with("gelu", "mish"), FailsWith("mish"));
  EXPECT_THAT(with(": 2", ": 3"), FailsWith("no encoder.layer.2."));
  EXPECT_THAT(with(": 3", ": 5"), FailsWith("5 heads"));
  EXPECT_THAT(with(": 3", ": 0"), FailsWith("num_attention_heads"));
  EXPECT_THAT(with("num_hidden_layers", "depth"),
              FailsWith("num_hidden_layers"));
  EXPECT_THAT(with("}", ""), FailsWith("config.json"));
  EXPECT_THAT(Load(Precision::kInt8,
                   {{"1_Pooling/config.json", R"({"pooling_mode": "max"})"}}),
              FailsWith("pools only"));
  for (const char* key : {"is_decoder", "add_cross_attention", "auto_map",
                          "pruned_heads", "quantization_config"}) {
    EXPECT_THAT(with("{", absl::StrCat("{\"", key, "\": true,").c_str()),
                FailsWith(key));
  }
  const auto with_file = [](const char* name, const std::string& text) {
    return Load(Precision::kInt8, {{name, text}});
  };
  EXPECT_THAT(
      with_file("modules.json", Modules({"Transformer", "Pooling", "Dense"})),
      FailsWith("Dense"));
  EXPECT_THAT(with_file("modules.json",
                        Modules({"Transformer", "Normalize", "Pooling"})),
              FailsWith("Normalize\" in place 1"));
  EXPECT_THAT(with_file("adapter_config.json", "{}"), FailsWith("adapter"));
  EXPECT_THAT(with_file("modules.json", Modules({"Transformer"})),
              FailsWith("no module \"Pooling\""));
  EXPECT_THAT(with_file("modules.json", Modules({"Transformer", "Pooling"})),
              FailsWith("pool/config.json"));
  EXPECT_THAT(with_file("1_Pooling/config.json",
                        R"({"pooling_mode": "mean", "include_prompt": false})"),
              FailsWith("include_prompt"));
  EXPECT_THAT(
      with_file("config_sentence_transformers.json", R"({"truncate_dim": 8})"),
      FailsWith("truncate_dim"));
}

TEST(EncoderErrorsTest, NameTheSentence) {
  const Model model = Must(Load(Precision::kInt8));
  Encoder encoder(model, nullptr);
  Floats out(2, kWidth);
  EXPECT_THAT(encoder.Embed({{1}, {}}, out),
              FailsWith("sentence 2 has 0 tokens"));
  EXPECT_THAT(encoder.Embed({{1}, {1, kWords}}, out),
              FailsWith("the token 30"));
  EXPECT_THAT(encoder.Embed(Sentences({kLongest + 1, 1}), out),
              FailsWith("from 1 to 150"));
  EXPECT_THAT(out.values(), ::testing::Each(::testing::IsNan()));
}

}  // namespace
}  // namespace narrowmm::embed
