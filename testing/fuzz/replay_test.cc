// Runs each fuzz target on its stored inputs. Those whose names start with
// "bad" must be refused, and the others accepted.

#include <filesystem>
#include <string>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/testing/fuzz/targets.h"
#include "narrowmm/testing/guarded.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {
namespace {

using ReplayTest = ::testing::TestWithParam<FuzzTarget>;

INSTANTIATE_TEST_SUITE_P(, ReplayTest, ::testing::ValuesIn(FuzzTargets()),
                         [](const auto& test) { return test.param.name; });

TEST_P(ReplayTest, EachInputGetsItsVerdict) {
  const std::filesystem::path inputs = "testing/fuzz/inputs";
  int count = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(inputs / GetParam().name)) {
    const MappedFile file = Must(MappedFile::Open(entry.path()));
    const absl::Status verdict =
        GetParam().run(ReadOnlyBytes(file.bytes()).bytes());
    EXPECT_NE(verdict.ok(),
              absl::StartsWith(entry.path().filename().string(), "bad"))
        << entry.path() << ": " << verdict;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace narrowmm::test
