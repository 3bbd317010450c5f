#ifndef NARROWMM_INTERNAL_DENSE_SOURCE_ROWS_H_
#define NARROWMM_INTERNAL_DENSE_SOURCE_ROWS_H_

#include <cstddef>
#include <cstdint>

namespace narrowmm::internal {

// The rows of one panel, from 1 to kPanelCols, as a file stores them and at any
// alignment.
struct SourceRows {
  const std::byte* data;
  int64_t row_bytes;
  int64_t first_row;  // In the whole matrix, for errors.
  int64_t rows;
  int64_t cols;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_SOURCE_ROWS_H_
