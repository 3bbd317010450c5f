#include "narrowmm/examples/llama/model.h"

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
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(RandomModel(48)))),
              FailsWith("blk.0.attn_k"));
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(test::GgufWriter().File()))),
              FailsWith("not llama"));
  EXPECT_THAT(Load(RandomModel()).Feed({50}, nullptr),
              FailsWith("no token 50"));
  EXPECT_THAT(Load(RandomModel()).Feed({1}, nullptr, 0),
              FailsWith("a chunk cannot have 0"));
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
