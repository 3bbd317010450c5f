#include "narrowmm/base/isa.h"

#include <csignal>
#include <cstdlib>
#include <vector>

#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::FailsWith;

TEST(IsaTest, NamesGoBothWays) {
  for (const Isa isa : AllIsas()) {
    EXPECT_EQ(test::Must(IsaFromName(IsaName(isa))), isa);
  }
  EXPECT_EQ(test::Must(IsaFromName("neon_dot")), Isa::kNeonDotprod);
  EXPECT_THAT(IsaFromName("mmx\n"), FailsWith("\"mmx\\n\"; the names are"));
}

TEST(IsaTest, TheListRunsFromTheBestToTheBaseline) {
  EXPECT_EQ(SupportedIsas().front(), BestIsa());
  EXPECT_EQ(SupportedIsas().back(), Isa::kBaseline);
}

#if defined(__x86_64__)
TEST(IsaTest, DetectionAgreesWithTheCompilers) {
  EXPECT_EQ(IsSupported(Isa::kAvx2), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(IsSupported(Isa::kAvx512), __builtin_cpu_supports("avx512bw") != 0);
  EXPECT_EQ(IsSupported(Isa::kAvx512Vnni),
            __builtin_cpu_supports("avx512vnni") != 0);
#if !defined(__clang__)
  // Clang 14 does not know the name.
  EXPECT_EQ(IsSupported(Isa::kAvxVnni), __builtin_cpu_supports("avxvnni") != 0);
#endif
}

// Large enough for every register but AMX's.
bool SetSmallSignalStack() {
  static std::vector<char> memory(8192);
  const stack_t stack = {memory.data(), 0, memory.size()};
  return sigaltstack(&stack, nullptr) == 0;
}

// Permission lasts as long as the process, so each case starts a new one.
class AmxDeathTest : public ::testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void ExpectInNewProcess(bool (*holds)()) {
    EXPECT_EXIT(std::_Exit(holds() ? 0 : 1), ::testing::ExitedWithCode(0), "");
  }
};

TEST_F(AmxDeathTest, OtherInstructionSetsLeaveSignalStacksAlone) {
  ExpectInNewProcess([] {
    IsSupported(Isa::kAvx512Vnni);
    return SetSmallSignalStack();
  });
}

TEST_F(AmxDeathTest, ASmallSignalStackRulesItOut) {
  ExpectInNewProcess(
      [] { return SetSmallSignalStack() && BestIsa() != Isa::kAmx; });
}
#endif

}  // namespace
}  // namespace narrowmm
