// Files past the limits, or that claim more than they hold, and allocations
// that fail. Everything here runs with 1 GB of address space.

#include <sys/resource.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::FailsWith;
using test::GgufWriter;
using test::Must;

constexpr size_t kCap = 1'000'000'000;
constexpr int kMostNames = 1 << 18;
constexpr char kBanner[] = "%%MatrixMarket matrix coordinate real general\n";

class LimitsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const rlimit cap = {kCap, kCap};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
  }

  // Leaves only a few megabytes free until the test ends.
  void FillMemory() {
    constexpr size_t kPiece = size_t{4} << 20;
    ballast_.reserve(kCap / kPiece);
    while (auto* piece = ::operator new(kPiece, std::nothrow)) {
      ballast_.push_back(piece);
    }
    ::operator delete(ballast_.back());
    ballast_.pop_back();
  }

  void TearDown() override {
    for (void* piece : ballast_) ::operator delete(piece);
  }

 private:
  std::vector<void*> ballast_;
};

MATCHER(IsOutOfMemory, "") {
  *result_listener << test::StatusOf(arg);
  return absl::IsResourceExhausted(test::StatusOf(arg));
}

std::string Repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::string GgufOf(int tensors) {
  GgufWriter writer;
  for (int i = 0; i < tensors; ++i) {
    writer.AddTensor(absl::StrCat(i), test::kGgufF32, {0}, "");
  }
  return writer.File();
}

std::string SafetensorsOf(int tensors) {
  std::string header = R"({"__metadata__":{})";
  for (int i = 0; i < tensors; ++i) {
    absl::StrAppend(&header, ",\"", i,
                    R"(":{"dtype":"F32","shape":[0],"data_offsets":[0,0]})");
  }
  return test::SafetensorsFile(header + "}", "");
}

TEST_F(LimitsTest, TheMostTensorsAreReadAndOneMoreIsRefused) {
  EXPECT_EQ(Must(Gguf::Parse(GgufOf(kMostNames))).tensors().size(), kMostNames);
  EXPECT_THAT(Gguf::Parse(GgufOf(kMostNames + 1)), FailsWith("262144"));
  EXPECT_EQ(Must(ParseSafetensors(SafetensorsOf(kMostNames))).size(),
            kMostNames);
  EXPECT_THAT(ParseSafetensors(SafetensorsOf(kMostNames + 1)),
              FailsWith("262144"));
}

TEST_F(LimitsTest, BinaryFilesThatClaimTerabytesAreCutShort) {
  constexpr int64_t kSize = int64_t{1} << 20;
  EXPECT_THAT(ParseNpy(NpyHeader({kSize, kSize})), FailsWith("cut short"));
  EXPECT_THAT(ParseSafetensors(test::SafetensorsFile(
                  R"({"w":{"dtype":"F32","shape":[1048576,1048576],)"
                  R"("data_offsets":[0,4398046511104]}})",
                  "")),
              FailsWith("cut short"));
  GgufWriter tensor;
  tensor.AddTensor("w", test::kGgufQ4_0, {kSize, kSize}, "");
  EXPECT_THAT(Gguf::Parse(tensor.File()), FailsWith("cut short"));
  GgufWriter strings;
  strings.AddKey("k", 9,
                 Bytes<uint32_t>({8}) + Bytes<int64_t>({kSize * kSize}));
  EXPECT_THAT(Gguf::Parse(strings.File()), FailsWith("cut short"));
}

TEST_F(LimitsTest, LongTextThatLacksOneEntryIsRefusedWithNoMemoryTaken) {
  const std::string market = absl::StrCat(
      kBanner, "1 1 1000001\n", Repeated("1 1 0.123456\r\n", 1000000));
  const std::string smtx =
      "1, 9999, 1000001\n0 1000001\n" + Repeated("1234 ", 1000000);
  FillMemory();
  EXPECT_THAT(ParseSparse(market), FailsWith("holds at most 1000000"));
  EXPECT_THAT(ParseSparse(smtx), FailsWith("holds at most 1000000"));
}

TEST_F(LimitsTest, ValidFilesThatDoNotFitGiveAStatus) {
  const std::string gguf = GgufOf(kMostNames);
  const std::string safetensors = SafetensorsOf(kMostNames);
  const std::string market =
      absl::StrCat(kBanner, "1 1 2000000\n", Repeated("1 1 1\n", 2000000));
  GgufWriter writer;
  writer.AddStrings("k", std::vector<std::string>(4'000'000));
  const std::string strings = writer.File();
  const Gguf parsed = Must(Gguf::Parse(strings));
  FillMemory();
  EXPECT_THAT(Gguf::Parse(gguf), IsOutOfMemory());
  EXPECT_THAT(parsed.Strings("k"), IsOutOfMemory());
  EXPECT_THAT(ParseSafetensors(safetensors), IsOutOfMemory());
  EXPECT_THAT(ParseSparse(market), IsOutOfMemory());
}

TEST_F(LimitsTest, WeightsAndScratchThatDoNotFitGiveAStatus) {
  constexpr int64_t kLong = int64_t{1} << 24;
  const auto zeros = test::MapGuarded(kLong * sizeof(float), test::Edge::kEnd);
  const auto* const values = reinterpret_cast<const float*>(zeros.get());
  const MatrixView<const float> wide(values, 1, kLong);
  const auto layer = Must(Int8Weights::Quantize(wide.Cols(0, kLong / 2)));
  FillMemory();
  for (const auto weights : {wide, MatrixView<const float>(values, kLong, 1)}) {
    EXPECT_THAT(Int4Weights::Quantize(weights), IsOutOfMemory());
    EXPECT_THAT(Int8Weights::Quantize(weights), IsOutOfMemory());
    EXPECT_THAT(Int16Weights::Quantize(weights), IsOutOfMemory());
    EXPECT_THAT(Fp16Weights::Pack(weights), IsOutOfMemory());
    EXPECT_THAT(QuantizedActivations::Quantize(weights), IsOutOfMemory());
  }
  EXPECT_THAT(SparseWeights::FromTriples(kLong * 16, 1, {}), IsOutOfMemory());
  float y = 7;
  EXPECT_THAT(MatMul(wide.Cols(0, kLong / 2), layer, MatrixView(&y, 1, 1)),
              IsOutOfMemory());
  EXPECT_EQ(y, 7);
}

}  // namespace
}  // namespace narrowmm
