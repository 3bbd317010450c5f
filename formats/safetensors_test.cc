#include "narrowmm/formats/safetensors.h"

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::FailsWith;
using test::SafetensorsFile;
using ::testing::ElementsAre;

std::string Model() {
  return SafetensorsFile(
      R"({"__metadata__": {"format": "pt", "shape": "round"},
          "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [0, 1]},
          "conv": {"shape": [2, 1, 2], "data_offsets": [1, 9], "dtype": "BF16"},
          "none": {"dtype": "F32", "shape": [0, 3], "data_offsets": [9, 9]}}  )",
      "\1" + Bytes<uint16_t>({0x3F80, 0x4000, 0xC040, 0}));
}

TEST(SafetensorsTest, ListsEveryTensorAndReadsUnalignedData) {
  const std::string file = Model();
  const std::vector<Tensor> tensors = test::Must(ParseSafetensors(file));
  ASSERT_EQ(tensors.size(), 3);
  EXPECT_EQ(tensors[1].name, "conv");
  EXPECT_THAT(tensors[2].shape, ElementsAre(0, 3));
  test::Matrix<float> values(2, 2);
  ASSERT_OK(ToFloats(tensors[1], values));
  EXPECT_THAT(values.values(), ElementsAre(1, 2, -3, 0));
  EXPECT_THAT(ToFloats(tensors[0], values), FailsWith("the type \"BOOL\""));
}

TEST(SafetensorsTest, EveryCutIsNoticed) {
  const std::string file = Model();
  for (size_t size = 9; size < file.size(); ++size) {
    EXPECT_THAT(ParseSafetensors(file.substr(0, size)), FailsWith("cut short"));
  }
}

TEST(SafetensorsTest, BadHeadersAreNamed) {
  const auto parse = [](const std::string& header) {
    return ParseSafetensors(SafetensorsFile(header, "12345678")).status();
  };
  const std::string entry =
      R"("a": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]})";
  EXPECT_THAT(parse("{" + entry), FailsWith("not valid JSON"));
  EXPECT_THAT(parse("{" + entry + "," + entry + "}"),
              FailsWith("\"a\" is listed twice"));
  EXPECT_THAT(parse(R"({"a\n": 5})"), FailsWith("\"a\\n\" is malformed"));
  EXPECT_THAT(parse(R"({"a": {"shape": [-1]}})"), FailsWith("malformed"));
  EXPECT_THAT(parse(R"({"a": {"shape": )" + std::string(100000, '[')),
              FailsWith("malformed"));
  EXPECT_THAT(parse(R"({"a": {"dtype": "F32", "data_offsets": [0, 4]}})"),
              FailsWith("lacks"));
  EXPECT_THAT(
      parse(R"({"a": {"dtype": "F16", "shape": [3], "data_offsets": [0, 4]}})"),
      FailsWith("has 4 bytes and needs 6"));
  EXPECT_THAT(ParseSafetensors(Bytes<uint64_t>({1 << 30}) + "{}"),
              FailsWith("the limit is"));
}

TEST(SafetensorsTest, SpaceMayComeBeforeTheHeader) {
  const std::string file = SafetensorsFile(
      " \t\r\n"
      R"({"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})",
      "x");
  EXPECT_TRUE(LooksLikeSafetensors(file));
  EXPECT_EQ(test::Must(ParseSafetensors(file))[0].data, "x");
}

TEST(SafetensorsTest, APackedModelsMetadataIsChecked) {
  const auto with = [](const std::string& metadata) {
    return SafetensorsFile(
        R"({"a": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}, "__metadata__": {)" +
            metadata + "}}",
        "1234");
  };
  const std::string file = with(R"("narrowmm.tensor.a": "2x8 GGUF type 99")");
  const Tensor tensor = test::Must(ParseSafetensors(file))[0];
  EXPECT_EQ(tensor.type, "GGUF type 99");
  EXPECT_THAT(tensor.shape, ElementsAre(2, 8));
  EXPECT_THAT(ParseSafetensors(with(R"("narrowmm.version": "2")")),
              FailsWith("later version"));
  EXPECT_THAT(ParseSafetensors(with(R"("narrowmm.tensor.a": "two packed")")),
              FailsWith("malformed"));
  EXPECT_THAT(ParseSafetensors(with(R"("narrowmm.tensor.a": "-2 packed")")),
              FailsWith("negative"));
  EXPECT_THAT(ParseSafetensors(with(R"("narrowmm.tensor.a": "2 F32")")),
              FailsWith("needs 8"));
}

}  // namespace
}  // namespace narrowmm
