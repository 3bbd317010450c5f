#ifndef NARROWMM_INTERNAL_RUNTIME_OWNED_MATRIX_H_
#define NARROWMM_INTERNAL_RUNTIME_OWNED_MATRIX_H_

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

// An uninitialized matrix whose size may come from a user's input.
template <typename T>
class OwnedMatrix {
 public:
  static absl::StatusOr<OwnedMatrix> Allocate(int64_t rows, int64_t cols) {
    NARROWMM_RETURN_IF_ERROR(CheckSizes("the matrix", rows, cols));
    OwnedMatrix matrix;
    NARROWMM_ASSIGN_OR_RETURN(matrix.buffer_,
                              Buffer::Allocate(rows * cols * sizeof(T)));
    matrix.view_ = {matrix.buffer_.template As<T>(), rows, cols};
    return matrix;
  }

  MatrixView<T> view() { return view_; }
  MatrixView<const T> view() const { return view_; }

 private:
  Buffer buffer_;
  MatrixView<T> view_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_OWNED_MATRIX_H_
