#include "narrowmm/formats/tensor.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {

using internal::Invalid;
using internal::Quoted;

int64_t Tensor::rows() const { return shape.size() < 2 ? 1 : shape[0]; }

int64_t Tensor::cols() const {
  int64_t product = 1;
  for (size_t axis = shape.size() < 2 ? 0 : 1; axis < shape.size(); ++axis) {
    product *= shape[axis];
  }
  return product;
}

bool IsFloatingPoint(const Tensor& tensor) {
  return internal::TypeNamed(tensor.type).decode != nullptr;
}

absl::Status ToFloats(const Tensor& tensor, MatrixView<float> out) {
  if (!IsFloatingPoint(tensor)) {
    return Invalid("tensor ", Quoted(tensor.name), " has the type ",
                   Quoted(tensor.type), ", not F64, F32, F16 or BF16");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, tensor.rows(), tensor.cols()));
  const internal::TensorType& type = internal::TypeNamed(tensor.type);
  const size_t bytes = type.BytesOf(out.rows() * out.cols());
  if (tensor.data.size() != bytes) {
    return Invalid("tensor ", Quoted(tensor.name), " has ", tensor.data.size(),
                   " bytes but needs ", bytes);
  }
  if (out.empty()) return absl::OkStatus();
  const internal::FloatMode mode;
  return type.decode(tensor, out);
}

}  // namespace narrowmm
