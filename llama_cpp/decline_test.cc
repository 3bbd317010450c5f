#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"

namespace narrowmm::llama_cpp {
namespace {

using Score = int();
using Init = void*();

template <typename Function>
Function* Find(const char* library, const char* symbol) {
  return reinterpret_cast<Function*>(
      dlsym(dlopen(std::getenv(library), RTLD_NOW), symbol));
}

// The plug-in decides once, so each call takes a process.
int Load(const char* change) {
  return Find<int(const char*, const char*, Score*, Init*)>("OTHER_GGML",
                                                            "LoadWithChange")(
      change, std::getenv("GGML_CPU"),
      Find<Score>("PLUGIN", "ggml_backend_score"),
      Find<Init>("PLUGIN", "ggml_backend_init"));
}

[[noreturn]] void ExitAfterAScan(const char* change) {
  const int is_used = Load(change);
  Find<void()>("OTHER_GGML", "RunScan")();
  std::exit(is_used);
}

void ExpectDeclined(const char* change, const std::string& reason) {
  EXPECT_EXIT(
      std::exit(Load(change)), ::testing::ExitedWithCode(0),
      "^(load_backend[^\n]*\n)?narrowmm is not used: " + reason + "\\.\n$");
}

TEST(DeclineTest, AnUnseenVersionThatActsTheSameIsServed) {
  EXPECT_EXIT(
      ExitAfterAScan("nothing"), ::testing::ExitedWithCode(1),
      "^(load_backend[^\n]*\n)?narrowmm [^\n]* has the same bits[^\n]*\n$");
}

TEST(DeclineTest, AnotherScanAloneStaysWithGgml) {
  EXPECT_EXIT(ExitAfterAScan("SSM_SCAN"), ::testing::ExitedWithCode(1),
              "may vary, because of SSM_SCAN\\.");
}

TEST(DeclineTest, OtherStructsCallForABuild) {
  const std::string remedy = ". Build [^\n]* with narrowmm-build-plugin";
  const std::string has = "ggml \"9.9.9\" has ";
  ExpectDeclined("interface", has + "another interface for back ends" + remedy);
  ExpectDeclined("tables", has + "other fields in its back ends" + remedy);
  ExpectDeclined("tensors", has + "other fields in its tensors" + remedy);
  ExpectDeclined("graphs", has + "other fields in its graphs" + remedy);
}

TEST(DeclineTest, OtherResultsAreNamed) {
  const std::string remedy = ". A newer narrowmm may know it";
  const std::string gives = "ggml \"9.9.9\" gives other results for ";
  ExpectDeclined("NORM", gives + "norms" + remedy);
  ExpectDeclined("ROPE", gives + "RoPE" + remedy);
  ExpectDeclined("products", gives + "products" + remedy);
}

TEST(DeclineTest, ItMustComeBeforeTheFirstModel) {
  ExpectDeclined("order", "it must be loaded before the first model");
}

TEST(DeclineTest, AnUnknownInstructionSetGetsOneLine) {
  setenv("NARROWMM_ISA", "avx3", 1);
  ExpectDeclined("nothing", "in NARROWMM_ISA, [^\n]*avx3[^\n]*");
  unsetenv("NARROWMM_ISA");
}

TEST(DeclineTest, AProgramWithoutSharedLibrariesIsToldSo) {
  EXPECT_EXIT(std::exit(Find<Score>("PLUGIN", "ggml_backend_score")()),
              ::testing::ExitedWithCode(0),
              "^narrowmm is not used: this program has ggml built in[^\n]*\n$");
}

}  // namespace
}  // namespace narrowmm::llama_cpp
