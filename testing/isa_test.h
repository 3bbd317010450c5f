// Running a test once for each instruction set.

#ifndef NARROWMM_TESTING_ISA_TEST_H_
#define NARROWMM_TESTING_ISA_TEST_H_

#include <string>

#include "gtest/gtest.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/isa.h"

namespace narrowmm::test {

inline Context ContextFor(Isa isa, Executor* executor = nullptr) {
  Context context(executor);
  context.set_isa(isa);
  return context;
}

// Skips the instruction sets that this CPU lacks, so that the log shows them.
class IsaTest : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!IsSupported(GetParam())) GTEST_SKIP() << "not supported on this CPU";
  }

  Context context_ = ContextFor(GetParam());
  // The path that every other must match bit for bit.
  Context baseline_ = ContextFor(Isa::kBaseline);
};

inline std::string IsaTestName(const ::testing::TestParamInfo<Isa>& info) {
  return std::string(IsaName(info.param));
}

}  // namespace narrowmm::test

// Declares `suite` as an IsaTest, for use with TEST_P.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define NARROWMM_ISA_SUITE(suite)                                      \
  using suite = ::narrowmm::test::IsaTest;                             \
  INSTANTIATE_TEST_SUITE_P(, suite,                                    \
                           ::testing::ValuesIn(::narrowmm::AllIsas()), \
                           ::narrowmm::test::IsaTestName)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // NARROWMM_TESTING_ISA_TEST_H_
