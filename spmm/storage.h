#ifndef NARROWMM_SPMM_STORAGE_H_
#define NARROWMM_SPMM_STORAGE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/internal/runtime/packed_bytes.h"
#include "narrowmm/spmm/layout.h"

namespace narrowmm::internal {

// The memory of a packed sparse matrix: its blocks, its entries, its pieces.
// The header's details are how many there are of each.
class SparseStorage {
 public:
  // `entries` lie row after row, and are sorted in place. `offsets` has the
  // rows + 1 places where rows begin.
  static absl::StatusOr<SparseStorage> Arrange(int64_t rows, int64_t cols,
                                               const int64_t* offsets,
                                               Entry* entries);

  // Checks every index.
  static absl::StatusOr<SparseStorage> View(absl::string_view bytes);

  const PackedShape& shape() const { return packed_.shape(); }
  absl::string_view bytes() const { return packed_.bytes(); }
  SparseArrays arrays() const;

 private:
  static int64_t PayloadBytes(const PackedShape& shape);

  PackedBytes packed_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_STORAGE_H_
