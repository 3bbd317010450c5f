// Runs the example as a user does.

#include <string>
#include <vector>

#include "narrowmm/cli/program_test.h"
#include "narrowmm/examples/llama/random_model.h"

namespace narrowmm::llama {
namespace {

class LlamaProgramTest : public test::ProgramFixture {
 protected:
  LlamaProgramTest() {
    test::GgufWriter gguf = RandomWriter();
    gguf.AddStrings("tokenizer.ggml.tokens",
                    std::vector<std::string>(kRandomVocabulary, "a"));
    Write("tied.gguf", gguf.File());
    gguf.AddTensor("output.weight", test::kGgufF32, {kRandomVocabulary, 64},
                   test::Bytes(std::vector<float>(kRandomVocabulary * 64, 1)));
    Write("m.gguf", gguf.File());
  }
};

TEST_F(LlamaProgramTest, TheLogitsReplaceOnlyAnNpyFile) {
  const std::string model = Read("m.gguf");
  ExpectRefusal("m.gguf --logits m.gguf", "this command reads");
  ExpectRefusal("tied.gguf --logits m.gguf", "is not an npy file");
  EXPECT_TRUE(Read("m.gguf") == model);
  EXPECT_EQ(
      Run("m.gguf --steps 1 --logits y") + Run("m.gguf --steps 2 --logits y"),
      0);
  EXPECT_EQ(test::Must(ParseNpy(Read("y"))).shape[0], 2);
}

TEST_F(LlamaProgramTest, AFailedWriteGivesStatusOne) {
  EXPECT_EQ(Run("--help"), 0);
  ExpectRefusal("m.gguf >/dev/full", "cannot write to standard output");
  ExpectRefusal("m.gguf --steps 0 >&-", "cannot write to standard output");
}

TEST_F(LlamaProgramTest, OtherWeightsMustBeWhole) {
  ExpectRefusal("m.gguf --weights tied.gguf",
                "lacks the tensor \"output.weight\"");
}

}  // namespace
}  // namespace narrowmm::llama
