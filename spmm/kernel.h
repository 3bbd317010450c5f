// The sparse kernels. Each call covers some rows of one strip of C's columns.
// From p = the row's bias or 0, for each entry of the row in turn:
//
//   p = fma(value, b[col], p)
//
// and then
//
//   if (accumulate) p = p + c
//   p = min > p ? min : p
//   c = max < p ? max : p
//
// With int8 values p starts at 0, and the last entry is followed by
//
//   p = fma(the row's scale, p, its bias or 0)

#ifndef NARROWMM_SPMM_KERNEL_H_
#define NARROWMM_SPMM_KERNEL_H_

#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/spmm/layout.h"

namespace narrowmm::internal {

// The most columns in a strip.
constexpr int kSparseStripCols = 64;

// A strip is whole vectors, of which the last overlaps the one before it unless
// `cols` is a multiple of the lanes. Only a strip narrower than a vector is
// masked.
struct Strip {
  int64_t cols;
  const float* b;
  int64_t b_stride;
  bool b_is_copied;  // By copy_strip, which gives each vector a place of its
                     // own.
  bool b_is_large;   // Whether its rows are worth prefetching.
  float* c;
  int64_t c_stride;
  bool c_is_large;
  const float* bias;
  bool accumulate;
  float min;
  float max;
  const float* row_scales = nullptr;
};

template <typename Index>
struct CsrArrays {
  const Index* offsets;
  const Index* columns;
  const float* values;
};

struct SparseKernels {
  int lanes;
  int strip_vectors;
  // Copies `rows` rows of the strip's B, and points the strip at the copy.
  void (*copy_strip)(Strip& strip, int64_t rows, float* copy);
  // Takes some neighbouring pieces of a block. `sums` has room for kBlockRows
  // rows of kSparseStripCols, and keeps those of unfinished rows between calls.
  void (*multiply_pieces)(const Strip& strip, const SparseArrays& a,
                          const BlockStart& start, int64_t end_piece,
                          float* sums);
  // Writes up to kWidenedEntries.
  void (*widen)(const NarrowEntries& from, Range entries, Entry* to);
  void (*multiply_csr32)(const Strip& strip, const CsrArrays<int32_t>& a,
                         Range rows);
  void (*multiply_csr64)(const Strip& strip, const CsrArrays<int64_t>& a,
                         Range rows);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_KERNEL_H_
