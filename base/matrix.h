#ifndef NARROWMM_BASE_MATRIX_H_
#define NARROWMM_BASE_MATRIX_H_

#include <cstdint>
#include <type_traits>

#include "absl/base/attributes.h"
#include "narrowmm/base/platform.h"

namespace narrowmm {

// The largest number of rows or columns that any function accepts.
inline constexpr int64_t kMaxDimension = int64_t{1} << 40;

// As a block size: one block for each row, however long.
inline constexpr int64_t kWholeRow = kMaxDimension;

// A row-major matrix in memory that belongs to the caller. Element (r, c) is
// data[r * stride + c]. `data` needs only the alignment of T, and may be null
// if the matrix is empty. The gaps between rows are never read or written.
template <typename T>
class ABSL_ATTRIBUTE_VIEW MatrixView {
 public:
  constexpr MatrixView() = default;
  constexpr MatrixView(T* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
                       int64_t cols)
      : MatrixView(data, rows, cols, cols) {}
  constexpr MatrixView(T* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
                       int64_t cols, int64_t stride)
      : data_(data), rows_(rows), cols_(cols), stride_(stride) {}

  // A view of mutable elements converts to a view of constant ones.
  template <typename U, typename = std::enable_if_t<std::is_same_v<const U, T>>>
  constexpr MatrixView(MatrixView<U> other)  // NOLINT(*-explicit-constructor)
      : MatrixView(other.data(), other.rows(), other.cols(), other.stride()) {}

  constexpr T* data() const { return data_; }
  constexpr int64_t rows() const { return rows_; }
  constexpr int64_t cols() const { return cols_; }
  constexpr int64_t stride() const { return stride_; }
  constexpr bool empty() const { return rows_ == 0 || cols_ == 0; }

  // None of these checks its bounds.
  constexpr T* row(int64_t r) const { return At(r, 0); }
  constexpr T& operator()(int64_t r, int64_t c) const {
    return data_[r * stride_ + c];
  }
  constexpr MatrixView Rows(int64_t first, int64_t count) const {
    return {At(first, 0), count, cols_, stride_};
  }
  constexpr MatrixView Cols(int64_t first, int64_t count) const {
    return {At(0, first), rows_, count, stride_};
  }

 private:
  constexpr T* At(int64_t r, int64_t c) const {
    return empty() ? data_ : data_ + r * stride_ + c;
  }

  T* data_ = nullptr;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t stride_ = 0;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_MATRIX_H_
