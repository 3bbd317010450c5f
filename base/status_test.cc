#include "narrowmm/base/status.h"

#include <string>

#include "gtest/gtest.h"

namespace narrowmm {
namespace {

TEST(QuotedTest, EscapesEveryKindOfControlCharacter) {
  EXPECT_EQ(Quoted("a\n\x1b[2J\x7f"), R"("a\n\033[2J\177")");
  // U+009B starts a terminal's control sequence by itself.
  EXPECT_EQ(Quoted("\xC2\x9B[2J"), R"("\u009b[2J")");
}

TEST(QuotedTest, KeepsOtherText) {
  // U+00A3 starts as the controls do, and U+011B ends as one.
  EXPECT_EQ(Quoted("\xC2\xA3 \xC4\x9B"), "\"\xC2\xA3 \xC4\x9B\"");
  EXPECT_EQ(Quoted("\u91CD\U0001F600"), "\"\u91CD\U0001F600\"");
}

TEST(QuotedTest, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(Quoted("a\x9B[2J"), R"("a\233[2J")");
  // Cut short, longer than it need be, and a surrogate.
  EXPECT_EQ(Quoted("\xE2\x9B"), R"("\342\233")");
  EXPECT_EQ(Quoted("\xC0\x9B"), R"("\300\233")");
  EXPECT_EQ(Quoted("\xED\xA0\x9B"), R"("\355\240\233")");
}

TEST(QuotedTest, EscapesWhatHidesOrReordersText) {
  const std::string right_to_left = {'\xE2', '\x80', '\xAE'};
  EXPECT_EQ(Quoted(right_to_left), R"("\u202e")");
  EXPECT_EQ(Quoted("a\u200Bb\u2028\U000E0041"),
            R"("a\u200bb\u2028\U000e0041")");
}

}  // namespace
}  // namespace narrowmm
