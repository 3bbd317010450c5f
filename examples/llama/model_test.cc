#include "narrowmm/examples/llama/model.h"

#include <map>
#include <string>
#include <vector>

#include "narrowmm/examples/llama/random_model.h"
#include "narrowmm/examples/llama/vocabulary.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::llama {
namespace {

using test::FailsWith;
using test::Must;

Model Load(const std::string& file) {
  return Must(Model::Load(Must(Gguf::Parse(file))));
}

NARROWMM_ISA_SUITE(LlamaTest);

TEST_P(LlamaTest, APromptGivesTheSameBitsAtOnceAndTokenByToken) {
  const std::string file = RandomModel();
  const std::vector<int> prompt = {1, 7, 49, 0, 7, 23, 5, 5, 31, 12, 40, 2, 9};
  test::FakeExecutor executor(3, test::FakeExecutor::Order::kThreads);
  context_.set_executor(&executor);
  const std::vector<float> at_once = Must(Load(file).Feed(prompt, &context_));
  Model model = Load(file);
  std::vector<float> one_by_one;
  for (const int token : prompt) {
    one_by_one = Must(model.Feed({token}, &baseline_));
  }
  EXPECT_EQ(at_once, one_by_one);

  std::vector<int> reordered = prompt;
  std::swap(reordered[0], reordered[2]);
  EXPECT_NE(at_once, Must(Load(file).Feed(reordered, &context_)));
}

TEST(LlamaLogitsTest, OfAllTokensAreThoseOfEachInTurn) {
  Model model = Load(RandomModel());
  std::vector<float> each = Must(model.Feed({3}, nullptr));
  for (const float logit : Must(model.Feed({4}, nullptr))) {
    each.push_back(logit);
  }
  model.Restart();
  EXPECT_EQ(Must(model.FeedForAllLogits({3, 4}, nullptr)), each);
  model.Restart();
  model.set_f32_activations(true);
  EXPECT_NE(Must(model.FeedForAllLogits({3, 4}, nullptr)), each);
}

TEST(LlamaErrorsTest, AreNamed) {
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(RandomWriter(48).File()))),
              FailsWith("blk.0.attn_k"));
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(test::GgufWriter().File()))),
              FailsWith("not llama"));
  EXPECT_THAT(Load(RandomModel()).Feed({50}, nullptr),
              FailsWith("no token 50"));
  EXPECT_THAT(Load(RandomModel()).Feed({1}, nullptr, 0),
              FailsWith("a chunk cannot have 0"));
}

using Numbers = std::map<std::string, float>;

absl::StatusOr<std::vector<float>> LogitsOf(test::GgufWriter gguf,
                                            const Numbers& keys = {}) {
  for (const auto& [key, value] : keys) gguf.AddNumber(key, value);
  const std::string file = gguf.File();
  absl::StatusOr<Model> model = Model::Load(Must(Gguf::Parse(file)));
  if (!model.ok()) return model.status();
  return model->Feed({1, 3, 4, 5}, nullptr);
}

test::GgufWriter WithValue(const std::string& name, float value) {
  test::GgufWriter gguf = RandomWriter();
  gguf.AddTensor(name, test::kGgufF32, {1}, test::Bytes<float>({value}));
  return gguf;
}

TEST(LlamaKeysTest, LinearRopeScalingIsApplied) {
  const std::vector<float> plain = Must(LogitsOf(RandomWriter()));
  const std::vector<float> slow = Must(LogitsOf(RandomWriter(32, 4)));
  EXPECT_NE(slow, plain);
  for (const char* key :
       {"llama.rope.scale_linear", "llama.rope.scaling.factor"}) {
    EXPECT_EQ(Must(LogitsOf(RandomWriter(), {{key, 4}})), slow);
    test::GgufWriter none = RandomWriter();
    none.AddString("llama.rope.scaling.type", "none");
    EXPECT_EQ(Must(LogitsOf(none, {{key, 4}})), plain);
  }
}

TEST(LlamaKeysTest, OthersAreHarmlessOrRefusedByName) {
  for (const auto& [key, value] : Numbers{{"llama.rope.scaling.attn_factor", 2},
                                          {"llama.attention.causal", 0},
                                          {"llama.attention.sliding_window", 2},
                                          {"llama.attention.value_length", 8},
                                          {"llama.expert_count", 8},
                                          {"llama.feed_forward_length", 64},
                                          {"prism.hadamard.version", 1}}) {
    EXPECT_THAT(LogitsOf(RandomWriter(), {{key, value}}), FailsWith(key));
  }
  test::GgufWriter gguf = RandomWriter();
  gguf.AddString("publisher.source", "a note");
  EXPECT_EQ(Must(LogitsOf(gguf, {{"general.file_type", 2},
                                 {"llama.attention.causal", 1},
                                 {"llama.context_length", 99},
                                 {"llama.feed_forward_length", 96}})),
            Must(LogitsOf(RandomWriter())));
  gguf.AddString("llama.rope.scaling.type", "yarn");
  EXPECT_THAT(LogitsOf(gguf), FailsWith("yarn"));
  EXPECT_THAT(LogitsOf(RandomWriter(), {{"split.count", 2}}),
              FailsWith("only one shard"));
}

TEST(LlamaTensorsTest, AScaleIsAppliedOnce) {
  const test::GgufWriter halved = WithValue("output_norm.scale", 0.5f);
  std::vector<float> wanted = Must(LogitsOf(RandomWriter()));
  for (float& logit : wanted) logit /= 2;
  EXPECT_EQ(Must(LogitsOf(halved)), wanted);

  test::GgufWriter balanced = WithValue("blk.1.ffn_up.scale", 4);
  EXPECT_NE(Must(LogitsOf(balanced)), Must(LogitsOf(RandomWriter())));
  balanced.AddTensor("blk.1.ffn_down.scale", test::kGgufF32, {1},
                     test::Bytes<float>({0.25f}));
  EXPECT_EQ(Must(LogitsOf(balanced)), Must(LogitsOf(RandomWriter())));
}

TEST(LlamaTensorsTest, OneThatGoesUnusedIsNamed) {
  for (const std::string name :
       {"blk.0.attn_q.bias", "blk.0.attn_q_norm.weight",
        "blk.2.ffn_up.weight"}) {
    EXPECT_THAT(LogitsOf(WithValue(name, 1)), FailsWith(name));
  }
  EXPECT_OK(LogitsOf(WithValue("blk.0.attn_q.input_scale", 2)).status());
}

TEST(LlamaTensorsTest, ValuesThatOverflowAreAnError) {
  EXPECT_THAT(LogitsOf(WithValue("blk.0.attn_k.scale", 1e6f)),
              FailsWith("too large for the cache's fp16"));
  EXPECT_THAT(LogitsOf(WithValue("blk.1.ffn_down.scale", 3e38f)),
              FailsWith("overflow"));
}

TEST(LlamaErrorsTest, LeaveTheTextAsItWas) {
  Model model = Load(RandomModel());
  EXPECT_FALSE(model.Feed({3, 4, 50}, nullptr, 1).ok());
  EXPECT_EQ(Must(model.Feed({1, 2}, nullptr)),
            Must(Load(RandomModel()).Feed({1, 2}, nullptr)));
}

std::string Spelled(const std::string& scheme, const std::string& piece) {
  test::GgufWriter gguf;
  gguf.AddString("tokenizer.ggml.model", scheme);
  gguf.AddStrings("tokenizer.ggml.tokens", {piece});
  return Must(Vocabulary::Load(Must(Gguf::Parse(gguf.File())))).Text(0);
}

TEST(VocabularyTest, SpellsBothSchemes) {
  EXPECT_EQ(Spelled("llama", "\u2581up"), " up");
  EXPECT_EQ(Spelled("llama", "<0x0A>"), "\n");
  EXPECT_EQ(Spelled("llama", "<0x1B>"), "\\x1b");
  EXPECT_EQ(Spelled("gpt2", "\u0120caf\u00C3\u00A9\u010A"), " caf\u00E9\n");
  EXPECT_EQ(Spelled("gpt2", "\u00E2\u0122\u0136"), "\u2014");
}

}  // namespace
}  // namespace narrowmm::llama
