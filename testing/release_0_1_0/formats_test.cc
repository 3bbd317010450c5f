// The readers of files.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/formats/tensor.h"
#include "testing/release_0_1_0/files.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

static_assert(kMaxSparseFileDimension >= int64_t{1} << 28);

void ExpectSame(const Tensor& parsed, const StoredTensor& stored) {
  EXPECT_EQ(parsed.name, stored.name);
  EXPECT_EQ(parsed.type, stored.type);
  EXPECT_EQ(parsed.shape, stored.shape);
  EXPECT_TRUE(parsed.data == stored.data);
}

void AddValues(Trial& trial, const Tensor& tensor) {
  EXPECT_TRUE(IsFloatingPoint(tensor));
  Matrix<float> values(tensor.rows(), tensor.cols());
  ExpectOk(ToFloats(tensor, values.mutable_view()));
  trial.Add(values);
}

TEST(Formats, Files) {
  const std::string path = TempPath("pieces");
  ExpectOk(WriteFile(path, {"to be replaced"}));
  ExpectOk(WriteFile(path, {"ab", "", "cde"}));
  MappedFile copy;
  EXPECT_TRUE(copy.bytes().empty());
  {
    const MappedFile file = MappedFile::Open(path).value();
    copy = file;
  }
  EXPECT_EQ(copy.bytes(), "abcde");
}

TEST(Formats, TensorByPosition) {
  const StoredTensor stored = RandomTensor("w", "BF16", {3, 4, 5});
  const Tensor tensor = {"w", "BF16", {3, 4, 5}, true, stored.data};
  ExpectSame(tensor, stored);
  EXPECT_EQ(tensor.rows(), 3);
  EXPECT_EQ(tensor.cols(), 20);
  ExpectHash(0x43a963830fcb26f2,
             [&](Trial& trial) { AddValues(trial, tensor); });
}

TEST(Formats, Npy) {
  ExpectHash(0xccc247835394fd37, [](Trial& trial) {
    for (const char* type : {"F16", "F32", "F64"}) {
      for (const bool fortran_order : {false, true}) {
        const StoredTensor stored = RandomTensor("", type, {5, 7});
        const std::string bytes = NpyBytes(stored, fortran_order);
        EXPECT_TRUE(LooksLikeNpy(bytes));
        const Tensor tensor = ParseNpy(bytes).value();
        ExpectSame(tensor, stored);
        EXPECT_EQ(tensor.column_major, fortran_order);
        AddValues(trial, tensor);
      }
    }
    trial.Add(NpyHeader({7}));
    trial.Add(NpyHeader({5, 1101}));
  });
}

TEST(Formats, Safetensors) {
  // The header's order is not that of the names.
  const std::vector<StoredTensor> stored = {
      RandomTensor("d", "F16", {3, 7}), RandomTensor("c", "F32", {9}),
      RandomTensor("a", "BF16", {2, 3, 5}), RandomTensor("b", "F64", {4, 4})};
  const std::string bytes = SafetensorsBytes(stored);
  EXPECT_TRUE(LooksLikeSafetensors(bytes));
  const std::vector<Tensor> tensors = ParseSafetensors(bytes).value();
  ASSERT_EQ(tensors.size(), stored.size());
  ExpectHash(0xc2abbcc2ae0f258b, [&](Trial& trial) {
    for (size_t i = 0; i < stored.size(); ++i) {
      ExpectSame(tensors[i], stored[i]);
      AddValues(trial, tensors[i]);
    }
  });
}

TEST(Formats, Gguf) {
  const std::vector<StoredTensor> stored = {
      RandomTensor("b", "Q4_0", {3, 64}), RandomTensor("a", "F32", {2, 3, 5})};
  for (const uint32_t version : {2, 3}) {
    const std::string bytes = GgufBytes(stored, version);
    EXPECT_TRUE(LooksLikeGguf(bytes));
    const Gguf gguf = Gguf::Parse(bytes).value();
    ASSERT_EQ(gguf.tensors().size(), stored.size());
    ExpectSame(gguf.tensors()[0], stored[0]);
    ExpectSame(*gguf.Find("a").value(), stored[1]);
    EXPECT_FALSE(IsFloatingPoint(gguf.tensors()[0]));

    EXPECT_EQ(gguf.Number("count").value(), 7);
    EXPECT_EQ(gguf.Number("ratio").value(), 0.5);
    EXPECT_EQ(gguf.Number("flag").value(), 1);
    EXPECT_EQ(gguf.String("name").value(), "tiny");
    EXPECT_EQ(gguf.Strings("words").value(),
              (std::vector<absl::string_view>{"a", "bc"}));
    EXPECT_TRUE(absl::IsNotFound(gguf.Find("absent").status()));
    EXPECT_TRUE(absl::IsNotFound(gguf.Number("absent").status()));
  }
}

void AddSparseText(Trial& trial, const std::string& text) {
  EXPECT_TRUE(LooksLikeSparse(text));
  const SparseFile file = ParseSparse(text).value();
  trial.Add(file.triples().size());
  // Packing sorts the triples, whose order is not promised.
  trial.Add(SparseWeights::FromTriples(file.rows(), file.cols(), file.triples())
                .value()
                .bytes());
}

TEST(Formats, Sparse) {
  ExpectHash(0xa054c90bf4301704, [](Trial& trial) {
    for (const char* field : {"real", "integer", "pattern"}) {
      AddSparseText(trial, MtxText(40, field, "general"));
      AddSparseText(trial, MtxText(40, field, "symmetric"));
    }
    AddSparseText(trial, MtxText(40, "real", "skew-symmetric"));
    AddSparseText(trial, SmtxText(40));
  });
}

}  // namespace
}  // namespace narrowmm::release_0_1_0
