// Matrices whose type of element is known only at run time.

#ifndef NARROWMM_BASE_TYPED_VIEW_H_
#define NARROWMM_BASE_TYPED_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/base/attributes.h"
#include "narrowmm/base/element_type.h"  // IWYU pragma: export
#include "narrowmm/base/matrix.h"

namespace narrowmm {
namespace internal {

// What FloatView and OutputView share. Its members are those of MatrixView.
template <typename View, typename Byte>
class TypedView {
 public:
  constexpr ElementType type() const { return type_; }
  constexpr Byte* data() const { return data_; }
  constexpr int64_t rows() const { return rows_; }
  constexpr int64_t cols() const { return cols_; }
  constexpr int64_t stride() const { return stride_; }
  constexpr bool empty() const { return rows_ == 0 || cols_ == 0; }
  constexpr int64_t row_bytes() const { return cols_ * ElementBytes(type_); }

  constexpr Byte* row(int64_t r) const { return At(r, 0); }
  View Rows(int64_t first, int64_t count) const {
    return Over(At(first, 0), count, cols_, stride_);
  }
  View Cols(int64_t first, int64_t count) const {
    return Over(At(0, first), rows_, count, stride_);
  }

  // The same kind of matrix in other memory.
  View Over(Byte* data, int64_t rows, int64_t cols, int64_t stride) const {
    View other = static_cast<const View&>(*this);
    other.data_ = data;
    other.rows_ = rows;
    other.cols_ = cols;
    other.stride_ = stride;
    return other;
  }

 protected:
  template <typename T>
  explicit TypedView(MatrixView<T> view)
      : data_(reinterpret_cast<Byte*>(view.data())),
        rows_(view.rows()),
        cols_(view.cols()),
        stride_(view.stride()),
        type_(kElementTypeOf<T>) {}

 private:
  constexpr Byte* At(int64_t r, int64_t c) const {
    return empty() ? data_ : data_ + (r * stride_ + c) * ElementBytes(type_);
  }

  Byte* data_;
  int64_t rows_;
  int64_t cols_;
  int64_t stride_;
  ElementType type_;
};

template <typename T>
using IfHalf =
    std::enable_if_t<std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>>;

template <typename From, typename To>
using IfConverts = std::enable_if_t<std::is_convertible_v<From, To>>;

}  // namespace internal

// A read-only matrix of f32, fp16 or bf16. It is made from a MatrixView of any
// of the three, or from the same arguments as one.
// NOLINTBEGIN(*-explicit-constructor)
class ABSL_ATTRIBUTE_VIEW FloatView
    : public internal::TypedView<FloatView, const std::byte> {
 public:
  FloatView() : FloatView(nullptr, 0, 0) {}

  template <typename Floats,
            typename = internal::IfConverts<Floats, MatrixView<const float>>>
  // NOLINTNEXTLINE(*-forwarding-reference-overload): IfConverts rules it out.
  FloatView(Floats&& floats) : TypedView(AsView(floats)) {}
  FloatView(const float* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
            int64_t cols)
      : FloatView(data, rows, cols, cols) {}
  FloatView(const float* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
            int64_t cols, int64_t stride)
      : TypedView(MatrixView(data, rows, cols, stride)) {}

  template <typename Half,
            typename = internal::IfHalf<std::remove_const_t<Half>>>
  FloatView(MatrixView<Half> halves) : TypedView(halves) {}
  template <typename Half,
            typename = internal::IfHalf<std::remove_const_t<Half>>>
  FloatView(Half* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
            int64_t cols)
      : FloatView(data, rows, cols, cols) {}
  template <typename Half,
            typename = internal::IfHalf<std::remove_const_t<Half>>>
  FloatView(Half* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
            int64_t cols, int64_t stride)
      : TypedView(MatrixView(data, rows, cols, stride)) {}

 private:
  static MatrixView<const float> AsView(MatrixView<const float> view) {
    return view;
  }
};
// NOLINTEND(*-explicit-constructor)

}  // namespace narrowmm

#endif  // NARROWMM_BASE_TYPED_VIEW_H_
