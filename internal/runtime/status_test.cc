#include "narrowmm/internal/runtime/status.h"

#include "gtest/gtest.h"

namespace narrowmm::internal {
namespace {

TEST(QuotedTest, EscapesEveryKindOfControlCharacter) {
  EXPECT_EQ(Quoted("a\n\x1b[2J\x7f"), R"("a\n\033[2J\177")");
  // U+009B starts a terminal's control sequence by itself.
  EXPECT_EQ(Quoted("\xC2\x9B[2J"), R"("\u009b[2J")");
}

TEST(QuotedTest, KeepsOtherText) {
  // U+00A3 starts as the controls do, and U+011B ends as one.
  EXPECT_EQ(Quoted("\xC2\xA3 \xC4\x9B"), "\"\xC2\xA3 \xC4\x9B\"");
}

}  // namespace
}  // namespace narrowmm::internal
