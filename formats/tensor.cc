#include "narrowmm/formats/tensor.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/scales.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {

int64_t Tensor::rows() const { return shape.size() < 2 ? 1 : shape[0]; }

int64_t Tensor::cols() const {
  int64_t product = 1;
  for (size_t axis = shape.size() < 2 ? 0 : 1; axis < shape.size(); ++axis) {
    product *= shape[axis];
  }
  return product;
}

absl::StatusOr<float> ScaleOf(const Tensor& tensor) {
  NARROWMM_ASSIGN_OR_RETURN(const auto scales, internal::ReadScales(tensor));
  if (scales.size() == 1) return scales[0];
  return Invalid("tensor ", Quoted(tensor.name),
                 " has a scale for each of its ", scales.size(),
                 " experts; choose one");
}

bool IsFloatingPoint(const Tensor& tensor) {
  return HasPlainValues(tensor) && !internal::TypeNamed(tensor.type).is_integer;
}

bool HasPlainValues(const Tensor& tensor) {
  return internal::TypeNamed(tensor.type).decode != nullptr;
}

absl::Status ToFloats(const Tensor& tensor, MatrixView<float> out) {
  if (!HasPlainValues(tensor)) {
    return Invalid("tensor ", Quoted(tensor.name), " has the type ",
                   Quoted(tensor.type), ", not F64, F32, F16 or BF16");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"out", out}, tensor.rows(), tensor.cols()));
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  if (out.empty()) return absl::OkStatus();
  const internal::FloatMode mode;
  NARROWMM_ASSIGN_OR_RETURN(const auto scales, internal::ReadScales(tensor));
  NARROWMM_RETURN_IF_ERROR(
      internal::TypeNamed(tensor.type).decode(tensor, out));
  for (int64_t r = 0; r < out.rows() && tensor.scale != nullptr; ++r) {
    const float scale = scales[scales.size() == 1 ? 0 : r];
    for (int64_t c = 0; c < out.cols(); ++c) out(r, c) *= scale;
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ExpertOf(const Tensor& tensor, int64_t expert) {
  constexpr int64_t kMostExperts = 1 << 16;
  const auto refuse = [&](const auto&... reason) {
    return Invalid("tensor ", Quoted(tensor.name), " ", reason...);
  };
  if (tensor.shape.size() != 3) {
    return refuse("has ", tensor.shape.size(),
                  " dimensions, and one of experts has 3");
  }
  if (tensor.column_major) {
    return refuse("is in Fortran order, which interleaves its experts");
  }
  const int64_t count = tensor.shape[0];
  if (count > kMostExperts) {
    return refuse("has ", count, " experts; the limit is ", kMostExperts);
  }
  if (expert < 0 || expert >= count) {
    return refuse("has ", count, " experts, which count from 0, and no expert ",
                  expert);
  }
  if (tensor.data.size() % count != 0) {
    return refuse("has ", tensor.data.size(), " bytes, which ", count,
                  " experts cannot share");
  }
  const size_t bytes = tensor.data.size() / count;
  return Tensor{tensor.name,
                tensor.type,
                {tensor.shape[1], tensor.shape[2]},
                false,
                tensor.data.substr(expert * bytes, bytes),
                internal::ScaleOfExpert(tensor, expert),
                tensor.order,
                tensor.layer};
}

}  // namespace narrowmm
