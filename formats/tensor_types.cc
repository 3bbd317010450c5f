#include "narrowmm/formats/tensor_types.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

namespace {

// Where column `col` of the matrix starts among column-major elements.
int64_t ColumnStart(const std::vector<int64_t>& shape, int64_t col) {
  int64_t start = 0;
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    start = start * shape[axis] + col % shape[axis];
    col /= shape[axis];
  }
  return start * shape[0];
}

template <typename T, bool kBigEndian>
T LoadElement(const char* from) {
  char bytes[sizeof(T)];
  if (kBigEndian) std::reverse_copy(from, from + sizeof(T), bytes);
  return LoadUnaligned<T>(kBigEndian ? bytes : from);
}

template <typename T, bool kBigEndian = false>
absl::Status Decode(const Tensor& tensor, MatrixView<float> out) {
  const bool transposed = tensor.column_major && tensor.shape.size() > 1;
  for (int64_t r = 0; r < out.rows(); ++r) {
    for (int64_t c = 0; c < out.cols(); ++c) {
      const int64_t index =
          transposed ? ColumnStart(tensor.shape, c) + r : r * out.cols() + c;
      const T value =
          LoadElement<T, kBigEndian>(tensor.data.data() + index * sizeof(T));
      if constexpr (std::is_integral_v<T>) {
        out(r, c) = static_cast<float>(value);
      } else if constexpr (std::is_floating_point_v<T>) {
        out(r, c) = static_cast<float>(value);
        if (std::isinf(out(r, c)) && std::isfinite(value)) {
          return Invalid("the value at row ", r, ", column ", c, " is ", value,
                         ", too large for f32");
        }
      } else {
        out(r, c) = ToFloat(value);
      }
    }
  }
  return absl::OkStatus();
}

constexpr uint32_t kNoId = UINT32_MAX;

// A type that only npy files have, by NumPy's name for it.
template <typename T, bool kBigEndian = false>
constexpr TensorType NpyType(const char* name) {
  return {
      kNoId, name, 1, sizeof(T), Decode<T, kBigEndian>, std::is_integral_v<T>};
}

constexpr TensorType WithCodec(TensorType type) {
  type.has_codec = true;
  return type;
}

constexpr TensorType kTypes[] = {
    {0, "F32", 1, 4, Decode<float>},
    {1, "F16", 1, 2, Decode<Float16>},
    WithCodec({2, "Q4_0", 32, 18}),
    WithCodec({3, "Q4_1", 32, 20}),
    WithCodec({6, "Q5_0", 32, 22}),
    WithCodec({7, "Q5_1", 32, 24}),
    WithCodec({8, "Q8_0", 32, 34}),
    {9, "Q8_1"},
    WithCodec({10, "Q2_K", 256, 84}),
    WithCodec({11, "Q3_K", 256, 110}),
    WithCodec({12, "Q4_K", 256, 144}),
    WithCodec({13, "Q5_K", 256, 176}),
    WithCodec({14, "Q6_K", 256, 210}),
    {15, "Q8_K", 256, 292},
    WithCodec({16, "IQ2_XXS", 256, 66}),
    WithCodec({17, "IQ2_XS", 256, 74}),
    WithCodec({18, "IQ3_XXS", 256, 98}),
    WithCodec({19, "IQ1_S", 256, 50}),
    WithCodec({20, "IQ4_NL", 32, 18}),
    WithCodec({21, "IQ3_S", 256, 110}),
    WithCodec({22, "IQ2_S", 256, 82}),
    WithCodec({23, "IQ4_XS", 256, 136}),
    {24, "I8", 1, 1},
    {25, "I16", 1, 2},
    {26, "I32", 1, 4},
    {27, "I64", 1, 8},
    {28, "F64", 1, 8, Decode<double>},
    WithCodec({29, "IQ1_M", 256, 56}),
    {30, "BF16", 1, 2, Decode<BFloat16>},
    WithCodec({34, "TQ1_0", 256, 54}),
    WithCodec({35, "TQ2_0", 256, 66}),
    WithCodec({39, "MXFP4", 32, 17}),
    WithCodec({40, "NVFP4", 64, 36}),
    WithCodec({41, "Q1_0", 128, 18}),
    WithCodec({42, "Q2_0", 64, 18}),
    WithCodec({43, kFp8Type, 1, 1}),
    {kNoId, kPackedType},
    NpyType<Float16, true>(">f2"),
    NpyType<float, true>(">f4"),
    NpyType<double, true>(">f8"),
    NpyType<uint8_t>("|b1"),
    NpyType<int8_t>("|i1"),
    NpyType<uint8_t>("|u1"),
    NpyType<int16_t>("<i2"),
    NpyType<int16_t, true>(">i2"),
    NpyType<uint16_t>("<u2"),
    NpyType<uint16_t, true>(">u2"),
    NpyType<int32_t>("<i4"),
    NpyType<int32_t, true>(">i4"),
    NpyType<uint32_t>("<u4"),
    NpyType<uint32_t, true>(">u4"),
    NpyType<int64_t>("<i8"),
    NpyType<int64_t, true>(">i8"),
    NpyType<uint64_t>("<u8"),
    NpyType<uint64_t, true>(">u8"),
};

constexpr TensorType kUnknown = {kNoId, nullptr};

}  // namespace

const TensorType& TypeNamed(absl::string_view name) {
  for (const TensorType& type : kTypes) {
    if (name == type.name) return type;
  }
  return kUnknown;
}

const TensorType& TypeWithId(uint32_t gguf_id) {
  for (const TensorType& type : kTypes) {
    if (gguf_id == type.gguf_id && gguf_id != kNoId) return type;
  }
  return kUnknown;
}

absl::Status CheckDataSize(const Tensor& tensor) {
  const TensorType& type = TypeNamed(tensor.type);
  const size_t needed = type.BytesOf(tensor.rows() * tensor.cols());
  if (type.block_values == 0 || tensor.data.size() == needed) {
    return absl::OkStatus();
  }
  return Invalid("the data of tensor ", Quoted(tensor.name),
                 " does not fit its shape: it has ", tensor.data.size(),
                 " bytes and needs ", needed);
}

}  // namespace narrowmm::internal
