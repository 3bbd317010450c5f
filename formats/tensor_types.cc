#include "narrowmm/formats/tensor_types.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/status.h"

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

template <typename T>
absl::Status Decode(const Tensor& tensor, MatrixView<float> out) {
  const bool transposed = tensor.column_major && tensor.shape.size() > 1;
  for (int64_t r = 0; r < out.rows(); ++r) {
    for (int64_t c = 0; c < out.cols(); ++c) {
      const int64_t index =
          transposed ? ColumnStart(tensor.shape, c) + r : r * out.cols() + c;
      const T value = LoadUnaligned<T>(tensor.data.data() + index * sizeof(T));
      if constexpr (std::is_floating_point_v<T>) {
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

constexpr TensorType kTypes[] = {
    {0, "F32", 1, 4, Route::kFromF32, Decode<float>},
    {1, "F16", 1, 2, Route::kFromF16, Decode<Float16>},
    {2, "Q4_0", 32, 18, Route::kInt4Codec},
    {3, "Q4_1", 32, 20, Route::kInt4Codec},
    {6, "Q5_0", 32, 22, Route::kBlockInt8Codec},
    {7, "Q5_1", 32, 24, Route::kBlockInt8Codec},
    {8, "Q8_0", 32, 34, Route::kBlockInt8Codec},
    {9, "Q8_1"},
    {10, "Q2_K", 256, 84, Route::kBlockInt8Codec},
    {11, "Q3_K", 256, 110, Route::kBlockInt8Codec},
    {12, "Q4_K", 256, 144, Route::kInt4Codec},
    {13, "Q5_K", 256, 176, Route::kBlockInt8Codec},
    {14, "Q6_K", 256, 210, Route::kBlockInt8Codec},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {20, "IQ4_NL", 32, 18, Route::kBlockInt8Codec},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {23, "IQ4_XS", 256, 136, Route::kBlockInt8Codec},
    {24, "I8"},
    {25, "I16"},
    {26, "I32"},
    {27, "I64"},
    {28, "F64", 1, 8, Route::kThroughF32, Decode<double>},
    {29, "IQ1_M"},
    {30, "BF16", 1, 2, Route::kFromBf16, Decode<BFloat16>},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {39, "MXFP4", 32, 17, Route::kBlockInt8Codec},
    {40, "NVFP4", 64, 36, Route::kBlockInt8Codec},
    {41, "Q1_0"},
    {42, "Q2_0"},
    {43, "F8_E4M3"},
};

constexpr TensorType kUnknown = {UINT32_MAX, nullptr};

}  // namespace

const TensorType& TypeNamed(absl::string_view name) {
  for (const TensorType& type : kTypes) {
    if (name == type.name) return type;
  }
  return kUnknown;
}

const TensorType& TypeWithId(uint32_t gguf_id) {
  for (const TensorType& type : kTypes) {
    if (gguf_id == type.gguf_id) return type;
  }
  return kUnknown;
}

}  // namespace narrowmm::internal
