// The reduce kernels. Short runs of terms are summed in f32, and the runs in
// f64.
//
// Down a column, each eight rows are added as a tree; fewer at the end go as
// trees of four, two and one. The trees of 64 rows are added in order, and that
// sum joins the column's total. Along a row, the order is SumInFixedOrder's.
// Last,
//
//   out = fma(scale, float(total), accumulate ? out : 0)

#ifndef NARROWMM_REDUCE_KERNEL_H_
#define NARROWMM_REDUCE_KERNEL_H_

#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// The most columns in one call: their sums stay in L1 while the rows stream by.
constexpr int64_t kStripCols = 2048;

// So much stays in L2.
constexpr int64_t kCachedBytes = int64_t{512} << 10;

// How a kernel reads the rows of a tree.
enum class Fetch : uint8_t {
  kPrefetched,  // Side by side, and a little ahead in each.
  kUnaided,     // Side by side.
  kOneByOne,    // As a single stream. A row has one part.
};

// Rows that each consist of a few parts, which lie side by side in the totals.
template <typename T>
struct WideRows {
  const T* data;
  int64_t rows;
  int64_t stride;
  int64_t parts;
  int64_t part_stride;
  int64_t part_cols;
  Fetch fetch;
};

template <typename T>
struct ReduceKernelSet {
  void (*add_columns)(const WideRows<T>& in, double* totals);
  void (*sum_rows)(const T* in, int64_t stride, int64_t rows, int64_t cols,
                   double* totals);
};

struct ReduceKernels {
  ReduceKernelSet<Float16> halves;
  ReduceKernelSet<BFloat16> bfloats;
  ReduceKernelSet<float> floats;
  void (*finish)(const double* totals, int64_t count, float scale,
                 bool accumulate, float* out);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_REDUCE_KERNEL_H_
