// Reading a graph's tensors.

#ifndef NARROWMM_LLAMA_CPP_TENSORS_H_
#define NARROWMM_LLAMA_CPP_TENSORS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "narrowmm/base/matrix.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/schedule.h"

namespace narrowmm::llama_cpp {

template <typename T>
T* At(const Node& tensor, int64_t i0, int64_t i1, int64_t i2 = 0,
      int64_t i3 = 0) {
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) +
                              i0 * tensor.nb[0] + i1 * tensor.nb[1] +
                              i2 * tensor.nb[2] + i3 * tensor.nb[3]);
}

inline int64_t RowsOf(const Node& tensor) {
  return tensor.ne[1] * tensor.ne[2] * tensor.ne[3];
}

inline int64_t ElementsOf(const Node& tensor) {
  return tensor.ne[0] * RowsOf(tensor);
}

inline float Parameter(const Node& node, int index) {
  return __builtin_bit_cast(float, node.op_params[index]);
}

inline Extent ExtentOf(const Node& tensor) {
  const auto begin = reinterpret_cast<uintptr_t>(tensor.data);
  return {begin, begin + BytesOf(tensor)};
}

inline bool Overlap(const Node& a, const Node& b) {
  return Overlap(ExtentOf(a), ExtentOf(b));
}

// Whether `axis` can count a matrix's rows, each `cols` F32 values in a run.
inline bool StepsOver(const Node& tensor, int axis, int64_t cols) {
  return tensor.ne[axis] == 1 || tensor.nb[axis] >= cols * sizeof(float);
}

// Whether it is F32, and has no gaps within its first so many axes.
inline bool IsDense(const Node& tensor, int axes = kAxes) {
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < axes; bytes *= tensor.ne[axis++]) {
    if (tensor.ne[axis] != 1 && tensor.nb[axis] != bytes) return false;
  }
  return tensor.type == Type::kF32;
}

// Whether MatrixOf<float> gives its matrices.
inline bool HasMatrices(const Node& tensor) {
  return IsDense(tensor, 1) && StepsOver(tensor, 1, tensor.ne[0]);
}

// The matrix that starts at `data`, and whose rows follow that axis.
template <typename T>
MatrixView<T> MatrixAlong(const Node& tensor, int axis, T* data, int64_t cols) {
  const auto stride = static_cast<int64_t>(tensor.nb[axis] / sizeof(T));
  return {data, tensor.ne[axis], cols, tensor.ne[axis] == 1 ? cols : stride};
}

// The matrix (i2, i3) of a tensor whose rows are contiguous.
template <typename T>
MatrixView<T> MatrixOf(const Node& tensor, int64_t i2 = 0, int64_t i3 = 0) {
  return MatrixAlong(tensor, 1, At<T>(tensor, 0, 0, i2, i3), tensor.ne[0]);
}

// All of its rows, if they are evenly spaced.
template <typename T>
std::optional<MatrixView<T>> AllRowsOf(const Node& tensor) {
  int64_t rows = 1;
  size_t stride = tensor.ne[0] * sizeof(T);
  for (int axis = 1; axis < kAxes; rows *= tensor.ne[axis++]) {
    if (tensor.ne[axis] == 1) continue;
    if (rows == 1) stride = tensor.nb[axis];
    if (tensor.nb[axis] != rows * stride) return std::nullopt;
  }
  if (stride < tensor.ne[0] * sizeof(T)) return std::nullopt;
  return MatrixView<T>(At<T>(tensor, 0, 0), rows, tensor.ne[0],
                       stride / sizeof(T));
}

// Whether one step may read `source` and write `result`, value by value. ggml
// sees to that for one node, but not across two.
inline bool IsSameOrApart(const Node& source, const Node& result) {
  return !Overlap(source, result) ||
         (source.data == result.data &&
          std::equal(source.nb, source.nb + kAxes, result.nb));
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_TENSORS_H_
