// The reduce kernels, compiled once for each instruction set.

#include <cstdint>

#include "narrowmm/internal/simd/loops-inl.h"
#include "narrowmm/reduce/kernel.h"

NARROWMM_BEGIN_KERNELS

// Adds kRows rows from `row` on to `sums`, or with kFirst starts them.
template <int kRows, bool kFirst, typename T>
NARROWMM_INLINE void AddTree(const WideRows<T>& in, int64_t row, float* sums) {
  constexpr int64_t kLineCols = kCacheLine / sizeof(T);
  const int64_t stride = in.stride;
  const int64_t cols = in.part_cols;
  // The hardware follows so many streams too late, the more so if they are
  // short.
  const int64_t lead = Least(cols, 4 * kLineCols);
  for (int64_t part = 0; part < in.parts; ++part, sums += cols) {
    const T* const first = in.data + row * stride + part * in.part_stride;
    const auto add = [&](int64_t col, int64_t count) NARROWMM_LAMBDA {
      const F32 tree = SumPairwise<kRows>([&](int r) NARROWMM_LAMBDA {
        return Load(first + r * stride + col, count);
      });
      // Lanes past `count` belong to the next part, and get zeros added.
      Store(sums + col, kFirst ? tree : Load(sums + col) + tree);
    };
    const auto prefetch = [&](int64_t col) NARROWMM_LAMBDA {
      const int64_t ahead =
          col + lead < cols ? col + lead : col + lead - cols + kRows * stride;
      Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
        Prefetch(reinterpret_cast<uintptr_t>(first + r * stride) +
                 ahead * sizeof(T));
      });
    };
    int64_t col = 0;
    for (; col + kLineCols <= cols; col += kLineCols) {
      prefetch(col);
      Unrolled<kLineCols / kLanes>(
          [&](int v) NARROWMM_LAMBDA { add(col + v * kLanes, kLanes); });
    }
    if (col < cols) prefetch(col);
    ForEachVector(cols - col, [&](int64_t i, int64_t count)
                                  NARROWMM_LAMBDA { add(col + i, count); });
  }
}

template <typename T>
void AddColumns(const WideRows<T>& rows, double* totals) {
  constexpr int64_t kLeafRows = 64;
  const WideRows<T> in = rows;
  const int64_t width = in.parts * in.part_cols;
  alignas(kCacheLine) float sums[kStripCols + kLanes];
  Store(sums + width, Splat(0.0f));
  for (int64_t row = 0; row < in.rows;) {
    const int64_t end = Least(row + kLeafRows, in.rows);
    if (row + 8 <= end) {
      AddTree<8, true>(in, row, sums);
      row += 8;
    } else {
      __builtin_memset(sums, 0, width * sizeof(float));
    }
    for (; row + 8 <= end; row += 8) AddTree<8, false>(in, row, sums);
    for (; row + 4 <= end; row += 4) AddTree<4, false>(in, row, sums);
    for (; row + 2 <= end; row += 2) AddTree<2, false>(in, row, sums);
    for (; row < end; ++row) AddTree<1, false>(in, row, sums);
    for (int64_t col = 0; col < width; ++col) totals[col] += sums[col];
  }
}

template <typename T>
void SumRows(const T* in, int64_t stride, int64_t rows, int64_t cols,
             double* totals) {
  for (int64_t r = 0; r < rows; ++r) {
    totals[r] =
        SumInFixedOrder(cols, [&](int64_t col, int64_t count) NARROWMM_LAMBDA {
          return Load(in + r * stride + col, count);
        });
  }
}

inline void Finish(const double* totals, int64_t size, float scale,
                   bool accumulate, float* out) {
  for (int64_t i = 0; i < size; ++i) {
    out[i] = __builtin_fmaf(scale, static_cast<float>(totals[i]),
                            accumulate ? out[i] : 0);
  }
}

template <typename T>
constexpr ReduceKernelSet<T> kKernelSet = {AddColumns<T>, SumRows<T>};

constexpr ReduceKernels kKernels = {kKernelSet<Float16>, kKernelSet<BFloat16>,
                                    kKernelSet<float>, Finish};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(ReduceKernels);
