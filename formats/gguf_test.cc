#include "narrowmm/formats/gguf.h"

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::FailsWith;
using test::GgufWriter;
using test::Must;
using ::testing::ElementsAre;

GgufWriter Model() {
  GgufWriter writer;
  writer.alignment = 256;
  writer.AddKey("general.alignment", 4, Bytes<uint32_t>({256}));
  writer.AddKey("small", 1, "\xFE");
  writer.AddKey("nested", 9, Bytes<uint32_t>({9, 1, 0, 2, 1, 0}) + "ab");
  writer.AddString("name", "tiny");
  writer.AddStrings("tokens", {"a", "", "bc"});
  writer.AddTensor("odd", 15, {2, 256}, "");
  writer.AddTensor("w", test::kGgufF32, {2, 3},
                   Bytes<float>({1, 2, 3, 4, 5, 6}));
  return writer;
}

std::vector<float> Unpacked(const Tensor& tensor) {
  const DenseWeights weights = Must(DenseWeights::Import(tensor));
  test::Matrix<float> values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values.values();
}

TEST(GgufTest, ReadsKeysAndTensors) {
  const std::string file = Model().File();
  const Gguf gguf = Must(Gguf::Parse(file));
  EXPECT_EQ(Must(gguf.Number("small")), -2);
  EXPECT_EQ(Must(gguf.String("name")), "tiny");
  EXPECT_THAT(Must(gguf.Strings("tokens")), ElementsAre("a", "", "bc"));
  EXPECT_THAT(gguf.Number("name"), FailsWith("not a number"));
  EXPECT_THAT(gguf.Strings("nested"), FailsWith("not an array of strings"));
  EXPECT_THAT(gguf.Find("v"), FailsWith("no tensor \"v\""));
  EXPECT_THAT(Must(gguf.Find("w"))->shape, ElementsAre(2, 3));
  EXPECT_THAT(Unpacked(*Must(gguf.Find("w"))), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(DenseWeights::Import(*Must(gguf.Find("odd"))),
              FailsWith("\"Q8_K\""));
}

TEST(GgufTest, EveryCutIsNoticed) {
  const std::string file = Model().File();
  for (size_t size = 4; size < file.size(); ++size) {
    EXPECT_THAT(Gguf::Parse(test::ReadOnlyBytes(file.substr(0, size)).bytes()),
                FailsWith("cut short"))
        << size;
  }
}

TEST(GgufTest, BadHeadersAreNamed) {
  const auto with = [](auto change) {
    GgufWriter writer = Model();
    change(writer);
    return Gguf::Parse(writer.File()).status();
  };
  EXPECT_THAT(with([](GgufWriter& w) { w.AddString("name", ""); }),
              FailsWith("\"name\" is listed twice"));
  EXPECT_THAT(with([](GgufWriter& w) { w.AddKey("k", 13, ""); }),
              FailsWith("unknown type 13"));
  EXPECT_THAT(with([](GgufWriter& w) {
                w.AddKey("k", 9, Bytes<uint32_t>({8, 0, 1u << 31}));
              }),
              FailsWith("cut short"));
  EXPECT_THAT(with([](GgufWriter& w) { w.AddTensor("w", 0, {0}, ""); }),
              FailsWith("listed twice"));
  EXPECT_THAT(with([](GgufWriter& w) { w.AddTensor("v", 0, {-1}, ""); }),
              FailsWith("negative"));
  EXPECT_THAT(Gguf::Parse(Model().File().replace(4, 1, "\1")),
              FailsWith("version 1"));
  EXPECT_THAT(Gguf::Parse(Model().File().replace(14, 1, "\1")),
              FailsWith("the limit for each"));
}

TEST(GgufTest, AnOddTensorCostsTheOthersNothing) {
  GgufWriter writer;
  writer.AddTensor("five", test::kGgufF32, {1, 1, 2, 1, 1},
                   Bytes<float>({7, 8}));
  writer.AddTensor("partial", test::kGgufQ4_0, {32, 33}, "");
  writer.AddTensor("unknown", 99, {2, 2}, "abc");
  writer.AddTensor("last", UINT32_MAX, {2}, "de");
  writer.AddTensor("integers", 26, {1}, "1234");
  writer.AddTensor("w", test::kGgufF32, {1}, Bytes<float>({5}));
  const std::string file = writer.File();
  const Gguf gguf = Must(Gguf::Parse(file));
  EXPECT_THAT(Unpacked(*Must(gguf.Find("w"))), ElementsAre(5));
  EXPECT_THAT(Unpacked(*Must(gguf.Find("five"))), ElementsAre(7, 8));
  EXPECT_THAT(DenseWeights::Import(*Must(gguf.Find("partial"))),
              FailsWith("Q4_0 in partial blocks"));
  EXPECT_THAT(DenseWeights::Import(*Must(gguf.Find("last"))),
              FailsWith("GGUF type 4294967295"));
  EXPECT_EQ(Must(gguf.Find("unknown"))->data, "");
  EXPECT_EQ(gguf.TensorsWithData()[2].data, "abc" + std::string(29, 0));
  EXPECT_EQ(gguf.TensorsWithData()[4].data, "1234");
}

// testdata/make_fixtures.py wrote random blocks, and the gguf package's
// decoding.
TEST(GgufImportTest, EachTypeUnpacksToTheFormatsOwnValues) {
  const MappedFile file =
      Must(MappedFile::Open("formats/testdata/blocks.gguf"));
  const Gguf gguf = Must(Gguf::Parse(file.bytes()));
  for (const std::string type :
       {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K",
        "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4", "NVFP4", "F16"}) {
    const Tensor& tensor = *Must(gguf.Find(type));
    ASSERT_EQ(tensor.type, type);
    test::Matrix<float> expected(tensor.rows(), tensor.cols());
    ASSERT_OK(ToFloats(*Must(gguf.Find(type + ".expected")), expected));
    EXPECT_EQ(Unpacked(tensor), expected.values()) << type;
    const DenseWeights weights = Must(DenseWeights::Import(tensor));
    EXPECT_EQ(weights.format().name, type == "F16" ? "fp16" : type);
    EXPECT_EQ(Int4Weights::View(weights.bytes()).ok(), type[1] == '4');
  }
}

TEST(GgufImportTest, FloatsOfAnyAlignmentAreConverted) {
  const std::string data = "x" + Bytes<uint16_t>({0x3F80, 0xC040, 0x4780});
  EXPECT_THAT(
      Unpacked(
          {"w", "BF16", {1, 2}, false, absl::string_view(data).substr(1, 4)}),
      ElementsAre(1, -3));
  EXPECT_THAT(DenseWeights::ImportWith(
                  {"w", "BF16", {3}, false, absl::string_view(data).substr(1)},
                  {/*exact_bf16=*/false}),
              FailsWith("65536"));
  EXPECT_THAT(DenseWeights::Import({"w", "Q4_0", {1, 32}, false, data}),
              FailsWith("does not fit its shape"));
}

}  // namespace
}  // namespace narrowmm
