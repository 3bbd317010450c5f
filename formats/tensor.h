// A tensor as a file stores it.

#ifndef NARROWMM_FORMATS_TENSOR_H_
#define NARROWMM_FORMATS_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

namespace internal {
struct QuantizedLayer;
}  // namespace internal

// The type of a tensor whose data is packed weights, as `narrowmm pack --all`
// writes them. Those of experts follow each other, and take equal room.
inline constexpr char kPackedType[] = "packed";

struct Tensor {
  // As a matrix: the first dimension by all the rest. A vector is one row.
  int64_t rows() const;
  int64_t cols() const;

  std::string name;
  // "F64", "F32", "F16", "BF16", or whatever else the file calls it.
  std::string type;
  // Outermost first, whatever order the file lists them in.
  std::vector<int64_t> shape;
  // Whether the first index varies fastest, as in Fortran.
  bool column_major = false;
  // Points into the bytes that were parsed. It may have any alignment.
  absl::string_view data;
  // For NAME.weight, the file's NAME.scale if it has one. That multiplies every
  // weight, or has a value for each expert. ToFloats and all that imports the
  // tensor apply it, and refuse one of another shape.
  std::shared_ptr<const Tensor> scale = nullptr;
  // How a matrix, or each expert, is stored, where ModelFile knows.
  // DenseWeights turns K x N the right way round. `shape` and ToFloats are as
  // stored.
  WeightOrder order = WeightOrder::kNByK;
  // ModelFile sets this for a layer of a quantized checkpoint, which is several
  // tensors in the file. `data` is then only its codes, and `shape` is N x K.
  std::shared_ptr<const internal::QuantizedLayer> layer = nullptr;
};

// What multiplies all of the tensor's weights: 1 if it has no scale. It is an
// error if each expert has its own.
absl::StatusOr<float> ScaleOf(const Tensor& tensor);

// Whether the type is one of the four named above, or an npy file's big-endian
// form of one.
bool IsFloatingPoint(const Tensor& tensor);

// Whether it is that, or one of an npy file's integer types. Other formats'
// integers are mostly codes, which mean nothing without their scales.
bool HasPlainValues(const Tensor& tensor);

// Writes a tensor that HasPlainValues to `out`, which is rows() x cols(). F64
// and large integers are rounded, and a finite value that f32 cannot hold is an
// error.
absl::Status ToFloats(const Tensor& tensor, MatrixView<float> out);

// One matrix of a tensor whose shape is experts x N x K, as GGUF stores a
// mixture of experts. It points into the same bytes, and has its own scale.
// There may be up to 65,536
// experts, and they may not be in Fortran order.
absl::StatusOr<Tensor> ExpertOf(const Tensor& tensor, int64_t expert);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_TENSOR_H_
