#include "testing/release_0_1_0/files.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "testing/release_0_1_0/inputs.h"

namespace narrowmm::release_0_1_0 {
namespace {

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <typename T>
std::string FloatBlock(uint64_t word) {
  return BytesOf(RandomValue<T>(word));
}

// Any bytes make a valid block, once its fp16 parameters are finite.
template <int kBytes, int... kParametersAt>
std::string QuantizedBlock(uint64_t word) {
  const std::vector<char> bytes = RandomVector<char>(word, kBytes);
  std::string block(bytes.begin(), bytes.end());
  for (const int at : {kParametersAt...}) {
    block.replace(at, 2, BytesOf(RandomScale(RandomWord(~word, at))));
  }
  return block;
}

struct StoredType {
  uint32_t gguf_id;
  int64_t block;
  std::string (*make_block)(uint64_t word);
};

StoredType TypeNamed(const std::string& name) {
  const std::map<std::string, StoredType> types = {
      {"F32", {0, 1, FloatBlock<float>}},
      {"F16", {1, 1, FloatBlock<Float16>}},
      {"Q4_0", {2, 32, QuantizedBlock<18, 0>}},
      {"Q4_1", {3, 32, QuantizedBlock<20, 0, 2>}},
      {"Q5_0", {6, 32, QuantizedBlock<22, 0>}},
      {"Q5_1", {7, 32, QuantizedBlock<24, 0, 2>}},
      {"Q8_0", {8, 32, QuantizedBlock<34, 0>}},
      {"Q4_K", {12, 256, QuantizedBlock<144, 0, 2>}},
      {"Q5_K", {13, 256, QuantizedBlock<176, 0, 2>}},
      {"Q6_K", {14, 256, QuantizedBlock<210, 208>}},
      {"F64", {28, 1, FloatBlock<double>}},
      {"BF16", {30, 1, FloatBlock<BFloat16>}},
  };
  return types.at(name);
}

void Pad(std::string& bytes, size_t multiple, char filler) {
  bytes.append((multiple - bytes.size() % multiple) % multiple, filler);
}

std::string GgufString(absl::string_view text) {
  return absl::StrCat(BytesOf<uint64_t>(text.size()), text);
}

std::string GgufKey(absl::string_view key, uint32_t type,
                    absl::string_view value) {
  return absl::StrCat(GgufString(key), BytesOf(type), value);
}

// One column from each third of what lies left of the diagonal.
std::vector<int64_t> SparseColumns(int64_t row) {
  const int64_t third = row / 3;
  std::vector<int64_t> columns;
  for (int64_t i = 0; i < 3 && third > 0; ++i) {
    columns.push_back(i * third +
                      static_cast<int64_t>(RandomWord(row, i) % third));
  }
  return columns;
}

}  // namespace

StoredTensor RandomTensor(const std::string& name, const std::string& type,
                          std::vector<int64_t> shape) {
  const StoredType stored = TypeNamed(type);
  shape.back() += (stored.block - shape.back() % stored.block) % stored.block;
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::string data;
  for (int64_t i = 0; i < count / stored.block; ++i) {
    data += stored.make_block(RandomWord(count + stored.gguf_id, i));
  }
  return {name, type, std::move(shape), std::move(data)};
}

std::string GgufBytes(const std::vector<StoredTensor>& tensors,
                      uint32_t version) {
  constexpr size_t kAlignment = 32;
  enum : uint32_t { kU32 = 4, kF32 = 6, kBool = 7, kString = 8, kArray = 9 };
  const std::vector<std::string> keys = {
      GgufKey("count", kU32, BytesOf<uint32_t>(7)),
      GgufKey("ratio", kF32, BytesOf(0.5f)),
      GgufKey("flag", kBool, BytesOf<uint8_t>(1)),
      GgufKey("name", kString, GgufString("tiny")),
      GgufKey("words", kArray,
              BytesOf(kString) + BytesOf<uint64_t>(2) + GgufString("a") +
                  GgufString("bc"))};
  std::string header =
      absl::StrCat("GGUF", BytesOf(version), BytesOf<uint64_t>(tensors.size()),
                   BytesOf<uint64_t>(keys.size()), absl::StrJoin(keys, ""));
  std::string data;
  for (const StoredTensor& tensor : tensors) {
    header += GgufString(tensor.name) + BytesOf<uint32_t>(tensor.shape.size());
    for (size_t axis = tensor.shape.size(); axis-- > 0;) {
      header += BytesOf(tensor.shape[axis]);
    }
    header += BytesOf(TypeNamed(tensor.type).gguf_id);
    header += BytesOf<uint64_t>(data.size());
    data += tensor.data;
    Pad(data, kAlignment, '\0');
  }
  Pad(header, kAlignment, '\0');
  return header + data;
}

std::string SafetensorsBytes(const std::vector<StoredTensor>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const StoredTensor& tensor : tensors) {
    absl::StrAppend(&header, R"(,")", tensor.name, R"(":{"dtype":")",
                    tensor.type, R"(","shape":[)",
                    absl::StrJoin(tensor.shape, ","), R"(],"data_offsets":[)",
                    data.size(), ",", data.size() + tensor.data.size(), "]}");
    data += tensor.data;
  }
  header += "}";
  return BytesOf<uint64_t>(header.size()) + header + data;
}

std::string NpyBytes(const StoredTensor& tensor, bool fortran_order) {
  const size_t width = TypeNamed(tensor.type).make_block(0).size();
  std::string text =
      absl::StrCat("{'descr': '<f", width,
                   "', 'fortran_order': ", fortran_order ? "True" : "False",
                   ", 'shape': (", absl::StrJoin(tensor.shape, ", "),
                   tensor.shape.size() == 1 ? "," : "", "), }");
  // With the ten bytes before it and a line end, the header has 128.
  text.resize(117, ' ');
  return absl::StrCat("\x93NUMPY", BytesOf<uint16_t>(1),
                      BytesOf<uint16_t>(text.size() + 1), text, "\n",
                      tensor.data);
}

std::string MtxText(int64_t size, absl::string_view field,
                    absl::string_view symmetry) {
  std::vector<std::string> lines;
  for (int64_t row = 0; row < size; ++row) {
    for (const int64_t col : SparseColumns(row)) {
      std::string line = absl::StrCat(row + 1, " ", col + 1);
      if (field != "pattern") {
        absl::StrAppend(&line, " ", RandomValue<int16_t>(RandomWord(row, col)),
                        field == "real" ? "e-4" : "");
      }
      lines.push_back(line);
    }
  }
  return absl::StrCat("%%MatrixMarket matrix coordinate ", field, " ", symmetry,
                      "\n% A comment.\n", size, " ", size, " ", lines.size(),
                      "\n", absl::StrJoin(lines, "\n"), "\n");
}

std::string SmtxText(int64_t size) {
  std::vector<size_t> offsets = {0};
  std::vector<int64_t> columns;
  for (int64_t row = 0; row < size; ++row) {
    for (const int64_t col : SparseColumns(row)) columns.push_back(col);
    offsets.push_back(columns.size());
  }
  return absl::StrCat(size, ", ", size, ", ", columns.size(), "\n",
                      absl::StrJoin(offsets, " "), "\n",
                      absl::StrJoin(columns, " "), "\n");
}

std::string TempPath(absl::string_view name) {
  return absl::StrCat(::testing::TempDir(), "/", name);
}

}  // namespace narrowmm::release_0_1_0
