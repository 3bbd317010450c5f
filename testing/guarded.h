// Matrices that fault when read or written out of bounds. AddressSanitizer can
// miss masked loads; an unmapped page cannot.

#ifndef NARROWMM_TESTING_GUARDED_H_
#define NARROWMM_TESTING_GUARDED_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm::test {

// The end of a buffer that touches an unmapped page. With kStart, at least 16
// bytes after the buffer are mapped.
enum class Edge { kEnd, kStart };

// Zeros that take memory only once touched, between two unmapped pages.
std::shared_ptr<std::byte> MapGuarded(size_t bytes, Edge edge);

// A copy that cannot be written, and that ends at an unmapped page.
class ReadOnlyBytes {
 public:
  explicit ReadOnlyBytes(absl::string_view from);
  absl::string_view bytes() const {
    return {reinterpret_cast<const char*>(memory_.get()), size_};
  }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t size_;
};

struct Placement {
  int64_t gap = 0;  // Elements between one row and the next.
  Edge edge = Edge::kEnd;
};

template <typename T>
class Matrix {
 public:
  // Every byte starts as 0xFF, which in any floating-point type is NaN. So do
  // the gaps, but of a long one only the start, so that it takes no memory.
  Matrix(int64_t rows, int64_t cols, Placement placement = {}) {
    const int64_t stride = cols + placement.gap;
    const size_t bytes =
        rows == 0 || cols == 0 ? 0 : ((rows - 1) * stride + cols) * sizeof(T);
    memory_ = MapGuarded(bytes, placement.edge);
    view_ = {reinterpret_cast<T*>(memory_.get()), rows, cols, stride};
    for (int64_t r = 0; r < rows && cols > 0; ++r) {
      std::memset(static_cast<void*>(view_.row(r)), 0xFF,
                  cols * sizeof(T) + MarkedBytesAfter(r));
    }
  }

  // With element(r, c) at each position.
  template <typename Element>
  static Matrix Of(int64_t rows, int64_t cols, const Element& element,
                   Placement placement = {}) {
    Matrix matrix(rows, cols, placement);
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < cols; ++c) {
        matrix(r, c) = static_cast<T>(element(r, c));
      }
    }
    return matrix;
  }

  static Matrix Filled(int64_t rows, int64_t cols, T value,
                       Placement placement = {}) {
    return Of(rows, cols, [&](int64_t, int64_t) { return value; }, placement);
  }

  static Matrix Row(const std::vector<T>& values) {
    return Of(1, values.size(), [&](int64_t, int64_t c) { return values[c]; });
  }

  static Matrix Copy(MatrixView<const T> from, Placement placement = {}) {
    return Of(from.rows(), from.cols(), from, placement);
  }

  // NOLINTBEGIN(*-explicit-constructor): tests pass these wherever views go.
  operator MatrixView<T>() { return view_; }
  operator MatrixView<const T>() const { return view_; }
  // NOLINTEND(*-explicit-constructor)
  MatrixView<T> view() const { return view_; }
  absl::Span<T> span(int64_t row = 0) const {
    return {view_.row(row), static_cast<size_t>(cols())};
  }

  int64_t rows() const { return view_.rows(); }
  int64_t cols() const { return view_.cols(); }
  T& operator()(int64_t r, int64_t c) const { return view_(r, c); }

  // Row after row, for matchers.
  std::vector<T> values() const {
    std::vector<T> all(rows() * cols());
    for (int64_t r = 0; r < rows(); ++r) {
      std::copy_n(view_.row(r), cols(), all.data() + r * cols());
    }
    return all;
  }

  bool GapsAreUntouched() const {
    for (int64_t r = 0; r < rows() && cols() > 0; ++r) {
      const auto* gap = reinterpret_cast<const uint8_t*>(span(r).end());
      for (size_t i = 0; i < MarkedBytesAfter(r); ++i) {
        if (gap[i] != 0xFF) return false;
      }
    }
    return true;
  }

 private:
  size_t MarkedBytesAfter(int64_t row) const {
    if (row == rows() - 1) return 0;
    return std::min<int64_t>(view_.stride() - cols(), 256) * sizeof(T);
  }

  std::shared_ptr<std::byte> memory_;
  MatrixView<T> view_;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_GUARDED_H_
