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
  for (const std::string type : {"<c8", "|O", "<U3", "F32", ""}) {
    EXPECT_THAT(ParseNpy(File(Header(type, "False", "(0,)"), "")),
                FailsWith("type is \"" + type));
  }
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

template <typename T>
void ExpectBothByteOrders(const std::string& type, T stored, float value) {
  const std::string little = Bytes<T>({stored});
  const std::string big(little.rbegin(), little.rend());
  const bool has_order = sizeof(T) > 1;
  EXPECT_THAT(
      Values(File(Header((has_order ? "<" : "|") + type, "False", "(2,)"),
                  little + little)),
      ElementsAre(value, value))
      << type;
  if (!has_order) return;
  EXPECT_THAT(Values(File(Header(">" + type, "True", "(1, 2)"), big + big)),
              ElementsAre(value, value))
      << type;
}

TEST(NpyTest, ReadsIntegersAndEitherByteOrder) {
  ExpectBothByteOrders<uint16_t>("f2", 0xC100, -2.5);
  ExpectBothByteOrders<float>("f4", 0.1f, 0.1f);
  ExpectBothByteOrders<double>("f8", 0.1, 0.1f);
  ExpectBothByteOrders<uint8_t>("b1", 1, 1);
  ExpectBothByteOrders<int8_t>("i1", -3, -3);
  ExpectBothByteOrders<uint8_t>("u1", 200, 200);
  ExpectBothByteOrders<int16_t>("i2", -300, -300);
  ExpectBothByteOrders<uint16_t>("u2", 60000, 60000);
  ExpectBothByteOrders<int32_t>("i4", -70000, -70000);
  ExpectBothByteOrders<uint32_t>("u4", UINT32_MAX, 0x1p32f);
  ExpectBothByteOrders<int64_t>("i8", -5, -5);
  ExpectBothByteOrders<uint64_t>("u8", UINT64_MAX - 1, 0x1p64f);
}

}  // namespace
}  // namespace narrowmm
