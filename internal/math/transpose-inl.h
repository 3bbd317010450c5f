// Moving up to kLanes rows of a matrix to and from lines, which hold one column
// each with a row in each lane. A sum along a row is then a chain in one lane.

#ifndef NARROWMM_INTERNAL_MATH_TRANSPOSE_INL_H_
#define NARROWMM_INTERNAL_MATH_TRANSPOSE_INL_H_

#include <cstdint>

#include "narrowmm/internal/math/shuffles-inl.h"

NARROWMM_BEGIN_KERNELS

// Calls body(first, count) as ForEachVector does, and body's third argument is
// `rows`, as a constant where it is kLanes.
template <typename Body>
NARROWMM_INLINE void ForEachSquare(int64_t rows, int64_t cols, Body body) {
  if (rows == kLanes) {
    ForEachVector(cols, [&](int64_t first, int64_t count)
                            NARROWMM_LAMBDA { body(first, count, kLanes); });
    return;
  }
  for (int64_t first = 0; first < cols; first += kLanes) {
    body(first, Least(kLanes, cols - first), rows);
  }
}

// Lanes past `rows` get zeros. Lines are kStride apart.
template <int64_t kStride, typename T>
[[gnu::noinline]] void RowsToLines(const T* from, int64_t stride, int64_t rows,
                                   int64_t cols, float* lines) {
  ForEachSquare(
      rows, cols,
      [&](int64_t first, int64_t count, int64_t height) NARROWMM_LAMBDA {
        F32 square[kLanes];
        Unrolled<kLanes>([&](int r) NARROWMM_LAMBDA {
          square[r] =
              r < height ? Load(from + r * stride + first, count) : Splat(0.0f);
        });
        Transpose(square);
        Unrolled<kLanes>([&](int c) NARROWMM_LAMBDA {
          if (c < count) Store(lines + (first + c) * kStride, square[c]);
        });
      });
}

template <int64_t kStride>
[[gnu::noinline]] void LinesToRows(const float* lines, int64_t rows,
                                   int64_t cols, float* to, int64_t stride) {
  ForEachSquare(
      rows, cols,
      [&](int64_t first, int64_t count, int64_t height) NARROWMM_LAMBDA {
        F32 square[kLanes];
        Unrolled<kLanes>([&](int c) NARROWMM_LAMBDA {
          square[c] =
              c < count ? Load(lines + (first + c) * kStride) : Splat(0.0f);
        });
        Transpose(square);
        Unrolled<kLanes>([&](int r) NARROWMM_LAMBDA {
          if (r < height) Store(to + r * stride + first, square[r], count);
        });
      });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_MATH_TRANSPOSE_INL_H_
