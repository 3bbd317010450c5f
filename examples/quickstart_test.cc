#include <cstdlib>
#include <string>

#include "narrowmm/formats/file.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

std::string Read(const std::string& path) {
  return std::string(test::Must(MappedFile::Open(path)).bytes());
}

TEST(QuickstartTest, PrintsWhatItsCommentSays) {
  const std::string out = ::testing::TempDir() + "/out";
  // NOLINTNEXTLINE(bugprone-command-processor)
  ASSERT_EQ(std::system(("examples/quickstart >'" + out + "'").c_str()), 0);
  EXPECT_EQ(Read(out), "OK: y[0] = 32\n");
  // NOLINTNEXTLINE(bugprone-command-processor)
  EXPECT_NE(std::system("examples/quickstart >/dev/full"), 0);
}

TEST(QuickstartTest, IsWhatTheReadmeShows) {
  const std::string source = Read("examples/quickstart.cc");
  EXPECT_THAT(Read("README.md"),
              ::testing::HasSubstr(source.substr(source.find("#include \""))));
}

}  // namespace
}  // namespace narrowmm
