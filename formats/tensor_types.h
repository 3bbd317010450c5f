// The table of the types that a file's tensor can have. It is apart from
// format_table.h, so that a program that only reads files links no kernels.

#ifndef NARROWMM_FORMATS_TENSOR_TYPES_H_
#define NARROWMM_FORMATS_TENSOR_TYPES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

inline constexpr char kFp8Type[] = "F8_E4M3";

struct TensorType {
  // What `values` take, a multiple of block_values.
  constexpr int64_t BytesOf(int64_t values) const {
    return block_values == 0 ? 0 : values / block_values * block_bytes;
  }

  uint32_t gguf_id;
  const char* name;
  // Both are 0 if the size does not follow from the shape, or is not known.
  int block_values = 0;
  int block_bytes = 0;
  // For the types of plain numbers. `out` and the data fit the tensor's shape.
  absl::Status (*decode)(const Tensor& tensor, MatrixView<float> out) = nullptr;
  bool is_integer = false;
  bool has_codec = false;  // Whether a weight format holds its blocks.
};

// For a name or an id that the table lacks, a type with no name or sizes.
const TensorType& TypeNamed(absl::string_view name);
const TensorType& TypeWithId(uint32_t gguf_id);

// Fails if the type has a size, and the data has another. The shape has been
// checked.
absl::Status CheckDataSize(const Tensor& tensor);

inline bool IsKByNMatrix(const Tensor& tensor) {
  return tensor.order == WeightOrder::kKByN && tensor.shape.size() == 2;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_TENSOR_TYPES_H_
