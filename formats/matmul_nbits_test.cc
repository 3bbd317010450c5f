#include "narrowmm/formats/matmul_nbits.h"

#include <cstdint>
#include <string>

#include "narrowmm/formats/file.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Must;

template <typename T>
absl::Span<const T> Find(const std::vector<Tensor>& tensors,
                         const std::string& name) {
  for (const Tensor& tensor : tensors) {
    if (tensor.name == name) {
      return {reinterpret_cast<const T*>(tensor.data.data()),
              tensor.data.size() / sizeof(T)};
    }
  }
  return {};
}

// testdata/make_fixtures.py had ONNX Runtime multiply each node by the
// identity.
TEST(MatMulNBitsTest, UnpacksToWhatOnnxRuntimeUses) {
  const MappedFile file =
      Must(MappedFile::Open("formats/testdata/matmul_nbits.safetensors"));
  const std::vector<Tensor> tensors = Must(ParseSafetensors(file.bytes()));
  for (const std::string zeros : {"default", "packed", "float"}) {
    for (const int64_t block : {16, 32, 128}) {
      const std::string name = zeros + std::to_string(block);
      const auto weights = Must(
          ImportMatMulNBits({3, 141, block, Find<uint8_t>(tensors, name + ".b"),
                             Find<float>(tensors, name + ".scales"),
                             Find<uint8_t>(tensors, name + ".packed"),
                             Find<float>(tensors, name + ".float")}));
      test::Matrix<float> values(3, 141);
      ASSERT_OK(weights.Unpack(values));
      // With float zero points ONNX Runtime departs from its operator's
      // formula, and rounds q * scale and zero * scale separately.
      EXPECT_THAT(values.values(),
                  ::testing::Pointwise(
                      ::testing::FloatNear(zeros == "float" ? 4e-6f : 0),
                      Find<float>(tensors, name + ".expected")))
          << name;
    }
  }
}

TEST(MatMulNBitsTest, ABlockLongerThanOursIsRepeated) {
  const std::vector<uint8_t> b(1024, 0x9A);
  const float scales[] = {1, 3};
  test::Matrix<float> values(1, 1026);
  ASSERT_OK(Must(ImportMatMulNBits({1, 1026, 1024, b, scales, {}, {}}))
                .Unpack(values));
  EXPECT_THAT(values.span().subspan(1022), ::testing::ElementsAre(2, 1, 6, 3));
}

TEST(MatMulNBitsTest, BadBuffersAreNamed) {
  const std::vector<uint8_t> b(16);
  const float scales[] = {1, 1};
  EXPECT_THAT(ImportMatMulNBits({2, 16, 24, b, scales, {}, {}}),
              FailsWith("block_size is 24"));
  EXPECT_THAT(ImportMatMulNBits({2, 17, 16, b, scales, {}, {}}),
              FailsWith("b has 16 elements but must have 2x16"));
  EXPECT_THAT(ImportMatMulNBits({2, 16, 16, b, scales, {b.data(), 1}, {}}),
              FailsWith("packed_zero_points has 1"));
  EXPECT_THAT(ImportMatMulNBits({2, 16, 16, b, scales, b, scales}),
              FailsWith("both kinds"));
}

TEST(MatMulNBitsTest, TakesTheParametersOfAnFp16Node) {
  const std::vector<uint8_t> b(16, 0x9A);
  const Float16 scales[] = {{0x3800}, {0xC000}};  // 0.5 and -2.
  const Float16 zeros[] = {{0x3E00}, {0}};        // 1.5 and 0.
  test::Matrix<float> values(2, 16);
  ASSERT_OK(Must(ImportMatMulNBits({2, 16, 16, b, {}, {}, {}, scales}))
                .Unpack(values));
  EXPECT_THAT(values.span(1).first(2), ::testing::ElementsAre(-4, -2));
  ASSERT_OK(Must(ImportMatMulNBits({2, 16, 16, b, {}, {}, {}, scales, zeros}))
                .Unpack(values));
  EXPECT_THAT(values.span(0).first(2), ::testing::ElementsAre(4.25, 3.75));
  EXPECT_THAT(ImportMatMulNBits({2, 16, 16, b, values.span(), {}, {}, scales}),
              FailsWith("both as f32 and as fp16"));
}

}  // namespace
}  // namespace narrowmm
