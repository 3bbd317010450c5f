// What the readers check before they trust the size of a tensor.

#ifndef NARROWMM_FORMATS_TENSOR_SIZE_H_
#define NARROWMM_FORMATS_TENSOR_SIZE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

// The most tensors in one file, and for GGUF the most keys.
inline constexpr size_t kMaxNames = size_t{1} << 18;

inline constexpr size_t kMaxRank = 64;

// Of a safetensors header, or an index.
inline constexpr uint64_t kMaxJsonBytes = 100'000'000;

// Once this passes, the tensor's rows() and cols() cannot overflow.
inline absl::Status CheckTensorShape(absl::Span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("a tensor has more than ", kMaxRank, " dimensions");
  }
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < 0 ||
        __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) ||
        product > kMaxDimension) {
      return Invalid("the shape ", absl::StrJoin(shape, "x"),
                     " is negative or has more than 2^40 elements");
    }
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_TENSOR_SIZE_H_
