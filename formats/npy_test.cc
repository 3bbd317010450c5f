#include "narrowmm/formats/npy.h"

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::FailsWith;
using ::testing::ElementsAre;

std::string File(const std::string& header, const std::string& data,
                 char version = 1) {
  const std::string length =
      Bytes<size_t>({header.size()}).substr(0, version == 1 ? 2 : 4);
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

std::string Header(const std::string& type, const std::string& order,
                   const std::string& shape) {
  return "{'descr': '" + type + "', 'fortran_order': " + order +
         ", 'shape': " + shape + ", }\n";
}

std::vector<float> Values(const std::string& file) {
  const Tensor tensor = test::Must(ParseNpy(file));
  test::Matrix<float> values(tensor.rows(), tensor.cols());
  EXPECT_OK(ToFloats(tensor, values));
  return values.values();
}

TEST(NpyTest, ReadsEachTypeAndVersion) {
  EXPECT_THAT(
      Values(File(Header("<f4", "False", "(2,)"), Bytes<float>({1, -2}))),
      ElementsAre(1, -2));
  EXPECT_THAT(
      Values(File(Header("<f8", "True", "()"), Bytes<double>({0.1}), 2)),
      ElementsAre(0.1f));
  EXPECT_THAT(
      Values(File(R"({"shape":(1L,1L),"descr":"<f2","fortran_order":False})",
                  Bytes<uint16_t>({0xC100}), 3)),
      ElementsAre(-2.5));
}

TEST(NpyTest, ColumnMajorTensorsAreTheirFirstDimensionByTheRest) {
  const std::string data = Bytes<float>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  EXPECT_THAT(Values(File(Header("<f4", "True", "(3, 4)"), data)),
              ElementsAre(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11));
  EXPECT_THAT(Values(File(Header("<f4", "True", "(2, 2, 3)"), data)),
              ElementsAre(0, 4, 8, 2, 6, 10, 1, 5, 9, 3, 7, 11));
}

TEST(NpyTest, WritesTheHeaderThatNumpyDoes) {
  EXPECT_EQ(NpyHeader({2, 3}),
            File("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }" +
                     std::string(58, ' ') + "\n",
                 ""));
  EXPECT_THAT(NpyHeader({5}), ::testing::HasSubstr("(5,)"));
}

TEST(NpyTest, BadFilesAreNamed) {
  const std::string good = NpyHeader({1, 2}) + Bytes<float>({1, 2});
  for (size_t size = 6; size < good.size(); ++size) {
    EXPECT_THAT(ParseNpy(good.substr(0, size)), FailsWith("cut short"));
  }
  EXPECT_THAT(ParseNpy("1,2,3\n"), FailsWith("not an npy file"));
  EXPECT_THAT(ParseNpy(File(Header("<i8", "False", "(0,)"), "")),
              FailsWith("type is \"<i8\""));
  EXPECT_THAT(ParseNpy(File(Header("<f4", "False", "(-1,)"), "")),
              FailsWith("negative"));
  EXPECT_THAT(
      ParseNpy(File(Header("<f4", "False", "(4294967296, 4294967296)"), "")),
      FailsWith("more than 2^40"));
  EXPECT_THAT(ParseNpy(File("{'descr': '<f4'}", "")),
              FailsWith("'fortran_order'"));
  const std::string huge =
      File(Header("<f8", "False", "(1,)"), Bytes<double>({1e300}));
  EXPECT_THAT(ToFloats(test::Must(ParseNpy(huge)), test::Matrix<float>(1, 1)),
              FailsWith("too large for f32"));
}

}  // namespace
}  // namespace narrowmm
