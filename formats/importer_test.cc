#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/gguf_blocks.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {

namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// A host's memory, which starts out dirty.
class Memory {
 public:
  explicit Memory(size_t size)
      : memory_(MapGuarded(size, Edge::kEnd)),
        span_(reinterpret_cast<char*>(memory_.get()), size) {
    std::memset(span_.data(), 'x', size);
  }

  absl::Span<char> span() const { return span_; }
  absl::string_view bytes() const { return {span_.data(), span_.size()}; }

 private:
  std::shared_ptr<std::byte> memory_;
  absl::Span<char> span_;
};

void ExpectRangesToMakeTheWhole(const Tensor& tensor,
                                ImportOptions options = {}) {
  const Importer importer = Must(Importer::For(
      {tensor.name, tensor.type, tensor.shape, false, {}}, options));
  const Memory memory(importer.packed_bytes());
  const size_t row = importer.source_row_bytes();
  for (const ChannelRange range :
       {ChannelRange{96, 5}, {0, 32}, {32, 0}, {32, 64}}) {
    const ReadOnlyBytes rows(
        tensor.data.substr(range.first * row, range.count * row));
    ASSERT_OK(importer.Pack(rows.bytes(), range, memory.span()));
  }
  EXPECT_TRUE(memory.bytes() ==
              Must(DenseWeights::ImportWith(tensor, options)).bytes());
}

using ImporterTest = ::testing::TestWithParam<GgufKind>;

INSTANTIATE_TEST_SUITE_P(, ImporterTest, ::testing::ValuesIn(AllGgufKinds()),
                         [](const auto& test) { return test.param.name; });

TEST_P(ImporterTest, PacksToWithinATwentiethOfTheFile) {
  const Importer importer =
      Must(Importer::For({"w", GetParam().name, {4096, 4096}, false, {}}));
  const size_t file =
      size_t{4096} * 4096 / GetParam().values * GetParam().bytes;
  EXPECT_EQ(importer.source_row_bytes() * 4096, file);
  EXPECT_LE(importer.packed_bytes(), file + file / 20);
}

TEST_P(ImporterTest, RangesInAnyOrderMakeTheWhole) {
  Random random(1);
  const std::string data = RandomBlocks(GetParam(), 101, 512, random);
  ExpectRangesToMakeTheWhole({"w", GetParam().name, {101, 512}, false, data});
}

TEST_P(ImporterTest, UsesTheContextsThreads) {
  Random random(1);
  const std::string data = RandomBlocks(GetParam(), 600, 2048, random);
  const Tensor tensor = {"w", GetParam().name, {600, 2048}, false, data};
  Context context;
  TaskProbe probe(context, 3, TaskProbe::Order::kScattered);
  EXPECT_TRUE(Must(DenseWeights::Import(tensor, &context)).bytes() ==
              Must(DenseWeights::Import(tensor)).bytes());
  EXPECT_EQ(probe.shared_loops(), 2);
}

TEST_P(ImporterTest, EmptyTensorsImport) {
  EXPECT_EQ(
      Must(DenseWeights::Import({"w", GetParam().name, {0, 256}, false, {}}))
          .cols(),
      256);
  const DenseWeights weights =
      Must(DenseWeights::Import({"w", GetParam().name, {3, 0}, false, {}}));
  for (const int64_t m : {1, 20}) {
    const Matrix<float> y(m, 3);
    ASSERT_OK(MatMul(Matrix<float>(m, 0), weights, y.view()));
    EXPECT_THAT(y.values(), Each(0));
  }
}

TEST_P(ImporterTest, BadTensorsAreNamed) {
  const GgufKind& kind = GetParam();
  Random random(1);
  std::string data = RandomBlocks(kind, 70, 512, random);
  EXPECT_THAT(
      DenseWeights::Import({"w", kind.name, {70, 496}, false, data}),
      FailsWith("tensor \"w\" has rows of 496 values, which are not whole"));
  EXPECT_THAT(DenseWeights::Import({"w", kind.name, {71, 512}, false, data}),
              FailsWith("tensor \"w\" does not fit its shape"));
  if (kind.halves == 0) return;
  data[(66 * 512 / kind.values + 1) * kind.bytes + kind.halves_at +
       2 * kind.halves - 1] = 0x7E;
  const Importer importer =
      Must(Importer::For({"w", kind.name, {70, 512}, false, {}}));
  const Memory memory(importer.packed_bytes());
  const absl::Status status = importer.Pack(data, {0, 70}, memory.span());
  EXPECT_THAT(status, FailsWith("tensor \"w\": the "));
  EXPECT_THAT(status, FailsWith("of row 66, block 1 is nan"));
  EXPECT_THAT(memory.span(), Each('x'));
}

TEST_P(ImporterTest, ADamagedHeaderIsRefused) {
  Random random(1);
  const std::string data = RandomBlocks(GetParam(), 2, 256, random);
  const std::string bytes(
      Must(DenseWeights::Import({"w", GetParam().name, {2, 256}, false, data}))
          .bytes());
  const auto with = [&](size_t at, char value) {
    return DenseWeights::View(
               ReadOnlyBytes(std::string(bytes).replace(at, 1, 1, value))
                   .bytes())
        .status();
  };
  EXPECT_THAT(with(8, static_cast<char>(3 - bytes[8])), FailsWith(""));
  EXPECT_THAT(with(32, 16), FailsWith("damaged"));
  EXPECT_THAT(with(40, 99), FailsWith("damaged"));
  EXPECT_THAT(with(48, 9), FailsWith("damaged"));
}

TEST(FloatImporterTest, RangesInAnyOrderMakeTheWhole) {
  Random random(1);
  std::string data(size_t{101} * 301 * 4, 0);
  for (char& byte : data) byte = static_cast<char>(random.Int(0x30, 0x3F));
  ExpectRangesToMakeTheWhole({"w", "F32", {101, 301}, false, data});
  data.resize(data.size() / 2);
  ExpectRangesToMakeTheWhole({"w", "F16", {101, 301}, false, data});
  ExpectRangesToMakeTheWhole({"w", "BF16", {101, 301}, false, data});
  ExpectRangesToMakeTheWhole({"w", "BF16", {101, 301}, false, data},
                             {/*exact_bf16=*/false});
}

TEST(FloatImporterTest, Bf16IsExactUnlessFp16IsAskedFor) {
  const std::string data = Bytes<uint16_t>({0x3F81, 0x7F7F, 0x0001, 0x8000});
  for (const bool column_major : {false, true}) {
    const Tensor tensor = {"w", "BF16", {1, 4}, column_major, data};
    EXPECT_THAT(DenseWeights::ImportWith(tensor, {/*exact_bf16=*/false}),
                FailsWith("too large"));
    const Matrix<float> values(1, 4);
    ASSERT_OK(Must(DenseWeights::Import(tensor)).Unpack(values.view()));
    EXPECT_THAT(values.values(),
                ElementsAre(0x1.02p0f, 0x1.FEp127f, 0x1p-133f, 0));
  }
}

TEST(FloatImporterTest, BadArgumentsAreNamedAndWriteNothing) {
  const std::string data(size_t{70} * 8 * 2, 0);
  const Importer importer =
      Must(Importer::For({"w", "F16", {70, 8}, false, {}}));
  const Memory memory(importer.packed_bytes() + 64);
  const absl::Span<char> to = memory.span();
  EXPECT_THAT(importer.Pack(data, {32, 70}, to),
              FailsWith("do not lie within its 70"));
  EXPECT_THAT(importer.Pack(data, {0, 33}, to), FailsWith("multiples of 32"));
  EXPECT_THAT(importer.Pack(data, {0, 64}, to),
              FailsWith("1120 bytes, but 64 rows need 1024"));
  EXPECT_THAT(importer.Pack(data, {0, 70}, to.subspan(128)),
              FailsWith("that it needs"));
  EXPECT_THAT(importer.Pack(data, {0, 70}, to.subspan(1)),
              FailsWith("multiple of 64"));
  EXPECT_THAT(importer.Pack(memory.bytes().substr(0, 1120), {0, 70}, to),
              FailsWith("overlaps"));
  EXPECT_THAT(to, Each('x'));
  EXPECT_THAT(Importer::For({"w", "F64", {1, 1}, false, {}}),
              FailsWith("ToFloats"));
}

}  // namespace

}  // namespace narrowmm::test
