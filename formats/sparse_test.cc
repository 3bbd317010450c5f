#include "narrowmm/formats/sparse.h"

#include <cmath>
#include <string>
#include <vector>

#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using ::testing::ElementsAre;

std::vector<float> Dense(const std::string& text) {
  EXPECT_TRUE(LooksLikeSparse(text));
  const SparseFile file = test::Must(ParseSparse(text));
  std::vector<float> dense(file.rows() * file.cols());
  for (const Triple& triple : file.triples()) {
    dense[triple.row * file.cols() + triple.col] += triple.value;
  }
  return dense;
}

std::string Market(const std::string& kind, const std::string& body) {
  return "%%MatrixMarket matrix coordinate " + kind + "\n" + body;
}

TEST(MatrixMarketTest, ReadsEachFieldAndSymmetry) {
  EXPECT_THAT(Dense(Market("integer general", "1 3 2\n1 3 -4\n1 1 7\n")),
              ElementsAre(7, 0, -4));
  EXPECT_THAT(Dense(Market("pattern symmetric", "2 2 2\n2 1\n2 2")),
              ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(Dense(Market("real skew-symmetric", "2 2 1\n2 1 Inf\n")),
              ElementsAre(0, -INFINITY, INFINITY, 0));
  EXPECT_THAT(Dense(Market("real general", "0 0 0")), ElementsAre());
}

TEST(MatrixMarketTest, ReadsFilesAsPeopleWriteThem) {
  EXPECT_THAT(Dense("\xEF\xBB\xBF\r\n%%MatrixMarket MATRIX Coordinate Real "
                    "General\r\n% a note\r\n\r\n"
                    " 2\t2  5 \r\n1 1 -.125\r\n\t1\t2\t+1E3\r% another\n2 1 "
                    "0\n2 2 1.\n2 2 1e-60 % tiny\n\n"),
              ElementsAre(-0.125, 1000, 0, 1));
}

TEST(MatrixMarketTest, FloatIsRealAndAPatternMayHaveItsOnes) {
  EXPECT_THAT(Dense(Market("float general", "1 2 1\n1 2 1.5")),
              ElementsAre(0, 1.5));
  EXPECT_THAT(Dense(Market("pattern general",
                           "1 3 3\n1 1 1\n1 2 1.000e+00 % one\n1 3 % none")),
              ElementsAre(1, 1, 1));
  for (const std::string value : {"0", "2", "1.00000001", "x"}) {
    EXPECT_THAT(ParseSparse(Market("pattern general", "1 1 1\n1 1 " + value)),
                FailsWith("line 3: a pattern's entries are all 1"));
  }
}

TEST(MatrixMarketTest, OtherKindsAreNamed) {
  EXPECT_THAT(ParseSparse(Market("complex general", "")), FailsWith("complex"));
  EXPECT_THAT(ParseSparse("%%MatrixMarket matrix array real general\n"),
              FailsWith("dense"));
  EXPECT_THAT(ParseSparse("%%MatrixMarket\u00A0matrix"),
              FailsWith("plain spaces"));
  EXPECT_THAT(ParseSparse(Market("real", "")),
              FailsWith("the symmetry is missing"));
  EXPECT_THAT(ParseSparse("2 2 1\n1 1 1\n"), FailsWith("neither"));
}

TEST(MatrixMarketTest, ABrokenLineGetsItsNumber) {
  const auto parse = [](const std::string& entry) {
    return ParseSparse(
        Market("real general", "%\r\n2 2 2\n1 1 1.000\n\n" + entry));
  };
  EXPECT_THAT(parse("0 1 1"), FailsWith("line 6: the row is \"0\""));
  EXPECT_THAT(parse("1 3 1"), FailsWith("line 6: the column is \"3\""));
  EXPECT_THAT(parse("1 1 1,5"), FailsWith("line 6: the value is \"1,5\""));
  EXPECT_THAT(parse("1 1"), FailsWith("line 6: the value is missing"));
  EXPECT_THAT(parse("1 1 1 2"), FailsWith("line 6: unexpected \"2\""));
  EXPECT_THAT(parse("1 1 1e39"), FailsWith("too large for f32"));
  EXPECT_THAT(parse(""), FailsWith("ends after 1 of its 2 entries"));
  EXPECT_THAT(parse("1 1 1\n1 1 1"),
              FailsWith("line 7: there are more entries"));
  EXPECT_THAT(ParseSparse(Market("real symmetric", "2 3 0")),
              FailsWith("must be square"));
  EXPECT_THAT(ParseSparse(Market("real skew-symmetric", "2 2 1\n1 1 1")),
              FailsWith("diagonal"));
}

TEST(SparseFileTest, ImpossibleClaimsAreRefused) {
  EXPECT_THAT(ParseSparse(Market("real general", "9 9 9000000000000\n1 1 1\n")),
              FailsWith("claims 9000000000000 entries"));
  EXPECT_THAT(ParseSparse(Market("real general", "268435457 1 0")),
              FailsWith("from 0 to 268435456"));
  EXPECT_THAT(ParseSparse("1, 1, 9000000000000\n0 1\n0\n"),
              FailsWith("claims"));
}

TEST(SmtxTest, ValuesAreOnes) {
  EXPECT_THAT(Dense("3, 2, 3\r\n0 2 2 3 \r\n1 0 1 \r\n"),
              ElementsAre(1, 1, 0, 0, 0, 1));
  EXPECT_THAT(Dense("2, 1, 0\n0 0 0 \n\n"), ElementsAre(0, 0));
}

TEST(SmtxTest, ABrokenLineGetsItsNumber) {
  EXPECT_THAT(ParseSparse("2, 2, 2\n0 2 1\n0 1\n"),
              FailsWith("line 2: the next offset is \"1\""));
  EXPECT_THAT(ParseSparse("2, 2, 2\n0 1 1\n0 1\n"),
              FailsWith("line 2: the offsets end at 1"));
  EXPECT_THAT(ParseSparse("2, 2, 2\n0 1 2\n0 2\n"),
              FailsWith("line 3: the next column is \"2\""));
  EXPECT_THAT(ParseSparse("2, 2, 2\n0 1 2\n0\n"),
              FailsWith("line 3: the next column is missing"));
  EXPECT_THAT(ParseSparse("2, 2, 2\n0 1 2\n"),
              FailsWith("ends before its columns"));
}

}  // namespace
}  // namespace narrowmm
