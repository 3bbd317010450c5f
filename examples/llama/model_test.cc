#include "narrowmm/examples/llama/model.h"

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/examples/llama/vocabulary.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::llama {
namespace {

using test::Bytes;
using test::FailsWith;
using test::Must;

// One layer of width 64, with four heads that share two sets of keys.
std::string RandomModel(int64_t key_width = 32) {
  test::Random random(1);
  test::GgufWriter gguf;
  gguf.AddString("general.architecture", "llama");
  gguf.AddNumber("llama.block_count", 1);
  gguf.AddNumber("llama.attention.head_count", 4);
  gguf.AddNumber("llama.attention.head_count_kv", 2);
  gguf.AddNumber("llama.attention.layer_norm_rms_epsilon", 1e-5f);
  for (const std::string name :
       {"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"}) {
    gguf.AddTensor(name + ".weight", test::kGgufF32, {64},
                   Bytes(random.Gaussians(1, 64).values()));
  }
  const auto add = [&](const std::string& name, uint32_t type, int64_t rows,
                       int64_t cols) {
    std::string blocks;
    for (int64_t i = 0; i < rows * cols / 32; ++i) {
      blocks +=
          Bytes<Float16>(
              {ToFloat16(type == test::kGgufQ4_0 ? 0.03f : 0.002f)}) +
          Bytes(random.Integers<uint8_t>(1, type == test::kGgufQ4_0 ? 16 : 32)
                    .values());
    }
    gguf.AddTensor(name + ".weight", type, {rows, cols}, blocks);
  };
  add("token_embd", test::kGgufQ8_0, 50, 64);
  add("blk.0.attn_q", test::kGgufQ4_0, 64, 64);
  add("blk.0.attn_k", test::kGgufQ4_0, key_width, 64);
  add("blk.0.attn_v", test::kGgufQ8_0, 32, 64);
  add("blk.0.attn_output", test::kGgufQ4_0, 64, 64);
  add("blk.0.ffn_gate", test::kGgufQ4_0, 96, 64);
  add("blk.0.ffn_up", test::kGgufQ4_0, 96, 64);
  add("blk.0.ffn_down", test::kGgufQ8_0, 64, 96);
  return gguf.File();
}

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

TEST(LlamaErrorsTest, AreNamed) {
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(RandomModel(48)))),
              FailsWith("blk.0.attn_k"));
  EXPECT_THAT(Model::Load(Must(Gguf::Parse(test::GgufWriter().File()))),
              FailsWith("not llama"));
  EXPECT_THAT(Load(RandomModel()).Feed({50}, nullptr),
              FailsWith("no token 50"));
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
