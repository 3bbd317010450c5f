#ifndef NARROWMM_SPMM_CSR_H_
#define NARROWMM_SPMM_CSR_H_

#include <cstdint>

#include "absl/types/span.h"

namespace narrowmm {

// A sparse matrix in the caller's own arrays. Row r has the entries from
// offsets[r] up to offsets[r + 1] of `columns` and `values`. Columns may come
// in any order or more than once, and the first offset need not be 0. Index is
// int32_t or int64_t. For packing, a Value may also be Float16, BFloat16 or
// int8_t.
template <typename Index, typename Value = float>
struct CsrView {
  int64_t rows = 0;
  int64_t cols = 0;
  absl::Span<const Index> offsets;  // rows + 1 of them.
  absl::Span<const Index> columns;
  absl::Span<const Value> values;
};

}  // namespace narrowmm

#endif  // NARROWMM_SPMM_CSR_H_
