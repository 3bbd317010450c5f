#include <dlfcn.h>

#include <cstdlib>

#include "gtest/gtest.h"

namespace narrowmm::llama_cpp {
namespace {

template <typename Function>
Function* Find(const char* library, const char* symbol) {
  return reinterpret_cast<Function*>(
      dlsym(dlopen(std::getenv(library), RTLD_NOW), symbol));
}

// The plug-in decides once, so each trial takes a process.
[[noreturn]] void ExitWithWhetherItTakes(const char* version) {
  using Score = int();
  using Init = void*();
  std::exit(Find<bool(const char*, Score*, Init*)>("OTHER_GGML", "IsTakenAs")(
      version, Find<Score>("PLUGIN", "ggml_backend_score"),
      Find<Init>("PLUGIN", "ggml_backend_init")));
}

TEST(DeclineTest, AnotherVersionGetsOneLine) {
  EXPECT_EXIT(ExitWithWhetherItTakes("0.12.0"), ::testing::ExitedWithCode(0),
              "^narrowmm is not used: it was built for ggml 1.0.0, and this is "
              "ggml \"0.12.0\".\n$");
}

TEST(DeclineTest, AForkOfThisVersionGetsOneLine) {
  EXPECT_EXIT(ExitWithWhetherItTakes("1.0.0"), ::testing::ExitedWithCode(0),
              "^narrowmm is not used: [^\n]* tensors have other fields.\n$");
}

TEST(DeclineTest, AnUnknownInstructionSetGetsOneLine) {
  setenv("NARROWMM_ISA", "avx3", 1);
  EXPECT_EXIT(ExitWithWhetherItTakes("1.0.0"), ::testing::ExitedWithCode(0),
              "^narrowmm is not used: in NARROWMM_ISA, [^\n]*avx3[^\n]*\n$");
  unsetenv("NARROWMM_ISA");
}

}  // namespace
}  // namespace narrowmm::llama_cpp
