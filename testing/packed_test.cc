// The packed format, for every type of weights.
//
// The files in golden/ pin it: once released they never change, and every later
// release must read them. When the format gains a version, add files beside
// them. formats/codecs_test.cc checks those of the GGUF types.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using test::ReadOnlyBytes;
using Floats = Matrix<float>;

constexpr int64_t kRows = 33;
constexpr int64_t kCols = 70;

// Every type holds these exactly: codes from -8 to 7, times a scale per row.
int Code(int64_t n, int64_t k) {
  return static_cast<int>((n * 5 + k * k + k / 3) % 16) - 8;
}
float Scale(int64_t n, int64_t /*block*/ = 0) {
  return static_cast<float>(n % 4 + 1) / 4;
}
float Weight(int64_t n, int64_t k) {
  return Scale(n) * static_cast<float>(Code(n, k));
}

template <typename Weights>
std::string BytesOf(const absl::StatusOr<Weights>& weights) {
  return std::string(weights.value().bytes());
}

struct Sample {
  std::string name;
  std::string bytes;
  int version = 1;
};

absl::StatusOr<SparseWeights> SparseCodes(const Floats& row_scales) {
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<int8_t> codes;
  for (int64_t i = 0; i < kRows * kCols; ++i) {
    if (Code(i / kCols, i % kCols) != 0) {
      columns.push_back(i % kCols);
      codes.push_back(Code(i / kCols, i % kCols));
    }
    if (i % kCols == kCols - 1) offsets.push_back(codes.size());
  }
  return SparseWeights::FromNarrowCsr(
      CsrView<int32_t, int8_t>{kRows, kCols, offsets, columns, codes},
      row_scales.span());
}

std::vector<Sample> Samples() {
  const auto nibbles = Matrix<uint8_t>::Of(
      kRows, kCols, [](int64_t n, int64_t k) { return Code(n, k) + 8; });
  const auto bytes = Matrix<int8_t>::Of(kRows, kCols, Code);
  const auto scales = [](int64_t blocks) {
    return Floats::Of(kRows, blocks, Scale);
  };
  const Floats row_scales =
      Floats::Of(1, kRows, [](int64_t, int64_t n) { return Scale(n); });
  const Floats weights = Floats::Of(kRows, kCols, Weight);
  const SparseWeights sparse = Must(SparseWeights::FromDense(weights));
  return {
      {"int4_symmetric",
       BytesOf(Int4Weights::FromCodes(nibbles, {32}, scales(3)))},
      {"int4_zero_point",
       BytesOf(Int4Weights::FromCodes(nibbles, {16, Int4Form::kZeroPoint},
                                      scales(5), Floats::Filled(kRows, 5, 8)))},
      {"int4_offset",
       BytesOf(Int4Weights::FromCodes(
           nibbles, {kWholeRow, Int4Form::kOffset}, scales(1),
           Floats::Of(kRows, 1,
                      [](int64_t n, int64_t) { return -8 * Scale(n); })))},
      // The offset is too small to change a weight, and too small for fp16.
      {"block_int8",
       BytesOf(BlockInt8Weights::FromCodes(bytes, {32, true}, scales(3),
                                           Floats::Filled(kRows, 3, 1e-30f)))},
      {"int8", BytesOf(Int8Weights::FromCodes(bytes, row_scales.span()))},
      {"int8_zero_points",
       BytesOf(Int8Weights::FromCodesWith(
           Matrix<uint8_t>::Of(
               kRows, kCols,
               [](int64_t n, int64_t k) { return Code(n, k) + 8 + 7 * n; }),
           row_scales.span(),
           Matrix<uint8_t>::Of(1, kRows,
                               [](int64_t, int64_t n) { return 8 + 7 * n; })
               .span())),
       2},
      {"int16",
       BytesOf(Int16Weights::FromCodes(Matrix<int16_t>::Of(kRows, kCols, Code),
                                       row_scales.span()))},
      {"fp16", BytesOf(Fp16Weights::Pack(weights))},
      {"bf16", BytesOf(Bf16Weights::Pack(weights)), 2},
      {"f32", BytesOf(F32Weights::Pack(weights))},
      {"sparse", std::string(sparse.bytes())},
      {"sparse_fp16", BytesOf(sparse.As(ElementType::kFp16)), 4},
      {"sparse_bf16", BytesOf(sparse.As(ElementType::kBf16)), 4},
      {"sparse_int8", BytesOf(SparseCodes(row_scales)), 4},
  };
}

// The weights, read back by multiplying with the identity.
absl::StatusOr<Floats> ReadBack(absl::string_view bytes, Context* context) {
  const auto identity = [](int64_t size) {
    return Floats::Of(size, size, std::equal_to<>());
  };
  const absl::StatusOr<PackedType> type = PackedTypeOf(bytes);
  if (type.ok() && *type == PackedType::kSparse) {
    const auto a = SparseWeights::View(bytes);
    if (!a.ok()) return a.status();
    if (a->cols() > 1000) {
      return absl::OutOfRangeError("too wide for this test");
    }
    Floats c(a->rows(), a->cols());
    EXPECT_OK(MatMul(*a, identity(a->cols()), c, {}, context));
    return c;
  }
  const auto weights = DenseWeights::View(bytes);
  if (!weights.ok()) return weights.status();
  Floats y(weights->cols(), weights->rows());
  EXPECT_OK(MatMul(identity(weights->cols()), *weights, y, {}, context));
  return Floats::Of(y.cols(), y.rows(),
                    [&](int64_t n, int64_t k) { return y(k, n); });
}

NARROWMM_ISA_SUITE(PackedTest);

TEST_P(PackedTest, GoldenFilesOpenAndAreWhatWeWrite) {
  for (const Sample& sample : Samples()) {
    SCOPED_TRACE(sample.name);
    const MappedFile golden = Must(MappedFile::Open(absl::StrCat(
        "testing/golden/v", sample.version, "_", sample.name, ".nmm")));
    EXPECT_LT(test::WorstError(Must(ReadBack(golden.bytes(), &context_)),
                               Matrix<double>::Of(kRows, kCols, Weight)),
              1e-5);
    EXPECT_TRUE(golden.bytes() == sample.bytes);
  }
}

TEST_P(PackedTest, QuantizingGivesTheSameBytesOnEveryPath) {
  const Floats source = test::Random(1).Gaussians(kRows, 300);
  const auto pack = [&](Context* context) {
    return BytesOf(Int4Weights::Quantize(source, {}, context)) +
           BytesOf(Int4Weights::Quantize(source, {64, Int4Form::kOffset},
                                         context)) +
           BytesOf(Int4Weights::Quantize(source, {16, Int4Form::kZeroPoint},
                                         context)) +
           BytesOf(
               Int8Weights::Quantize(source, Scaling::kPerChannel, context)) +
           BytesOf(
               Int16Weights::Quantize(source, Scaling::kPerChannel, context));
  };
  EXPECT_TRUE(pack(&context_) == pack(&baseline_));
}

// The guard pages are the test: whatever opens must multiply within bounds.
TEST_P(PackedTest, NoDamageLeadsAKernelOutOfBounds) {
  test::Random random(1);
  for (const Sample& sample : Samples()) {
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = sample.bytes;
      const auto last = static_cast<int64_t>(bytes.size()) - 1;
      const int64_t at = trial % 3 == 0   ? random.Int(8, 127)
                         : trial % 3 == 1 ? last - random.Int(0, 200)
                                          : random.Int(0, last);
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random.Int(0, 7));
      refused += ReadBack(ReadOnlyBytes(bytes).bytes(), &context_).ok() ? 0 : 1;
    }
    EXPECT_GT(refused, 20) << sample.name;
  }
}

TEST(PackedErrorsTest, SayWhichFaultItIs) {
  for (const Sample& sample : Samples()) {
    const auto open = [](const std::string& bytes) {
      return ReadBack(ReadOnlyBytes(bytes).bytes(), nullptr);
    };
    for (const size_t size :
         {size_t{0}, size_t{5}, size_t{64}, sample.bytes.size() - 1}) {
      EXPECT_THAT(open(sample.bytes.substr(0, size)), FailsWith("cut short"));
    }
    EXPECT_THAT(open("x" + sample.bytes.substr(1)),
                FailsWith("not narrowmm's"));
    EXPECT_THAT(open(sample.bytes + "1234"), FailsWith("misaligned"));
    EXPECT_OK(open(sample.bytes + std::string(64, 'x')).status());
    EXPECT_THAT(open(std::string(sample.bytes).replace(8, 1, "\5")),
                FailsWith("later version"));
    EXPECT_THAT(open(std::string(sample.bytes).replace(24, 1, "\x7F")),
                FailsWith("damaged"));
  }
  EXPECT_THAT(Int8Weights::View(ReadOnlyBytes(Samples()[0].bytes).bytes()),
              FailsWith("are int4, not int8"));
}

TEST(PackedErrorsTest, ASparseColumnOutOfRangeIsDamage) {
  std::string bytes = BytesOf(SparseWeights::FromTriples(1, 5, {{0, 4, 1}}));
  constexpr size_t kFirstEntry = 64 + 2 * 24;
  ASSERT_EQ(bytes[kFirstEntry]++, 4);
  EXPECT_THAT(SparseWeights::View(ReadOnlyBytes(bytes).bytes()),
              FailsWith("damaged in their indices"));
}

}  // namespace
}  // namespace narrowmm
