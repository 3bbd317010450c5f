#include "narrowmm/formats/tensor.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/kernel.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/validate.h"
#include "narrowmm/formats/tensor_size.h"

namespace narrowmm {
namespace {

using internal::Invalid;
using internal::Quoted;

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
      const T value =
          internal::LoadUnaligned<T>(tensor.data.data() + index * sizeof(T));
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

}  // namespace

int64_t Tensor::rows() const { return shape.size() < 2 ? 1 : shape[0]; }

int64_t Tensor::cols() const {
  int64_t product = 1;
  for (size_t axis = shape.size() < 2 ? 0 : 1; axis < shape.size(); ++axis) {
    product *= shape[axis];
  }
  return product;
}

bool IsFloatingPoint(const Tensor& tensor) {
  return internal::FloatBytes(tensor.type) != 0;
}

absl::Status ToFloats(const Tensor& tensor, MatrixView<float> out) {
  if (!IsFloatingPoint(tensor)) {
    return Invalid("tensor ", Quoted(tensor.name), " has the type ",
                   Quoted(tensor.type), ", not F64, F32, F16 or BF16");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, tensor.rows(), tensor.cols()));
  const size_t bytes =
      out.rows() * out.cols() * internal::FloatBytes(tensor.type);
  if (tensor.data.size() != bytes) {
    return Invalid("tensor ", Quoted(tensor.name), " has ", tensor.data.size(),
                   " bytes but needs ", bytes);
  }
  if (out.empty()) return absl::OkStatus();
  if (tensor.type == "F64") return Decode<double>(tensor, out);
  if (tensor.type == "F32") return Decode<float>(tensor, out);
  if (tensor.type == "F16") return Decode<Float16>(tensor, out);
  return Decode<BFloat16>(tensor, out);
}

}  // namespace narrowmm
