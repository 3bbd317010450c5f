#ifndef NARROWMM_SPMM_STORAGE_H_
#define NARROWMM_SPMM_STORAGE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/internal/runtime/packed_bytes.h"
#include "narrowmm/spmm/layout.h"

namespace narrowmm::internal {

// How values are to be stored. They are rounded to fp16 or bf16, but must be
// int8 codes already.
struct ValueFormat {
  ElementType type = ElementType::kF32;
  absl::Span<const float> row_scales = {};  // For int8: one, or one for each.
};

// The memory of a packed sparse matrix: its blocks, its entries, its pieces.
// The header's details are how many there are of each. docs/formats.md has the
// places of narrow entries.
class SparseStorage {
 public:
  // `entries` lie row after row, and are sorted in place. `offsets` has the
  // rows + 1 places where rows begin.
  static absl::StatusOr<SparseStorage> Arrange(int64_t rows, int64_t cols,
                                               const int64_t* offsets,
                                               Entry* entries,
                                               const ValueFormat& format);

  // Checks every index.
  static absl::StatusOr<SparseStorage> View(absl::string_view bytes);

  const PackedShape& shape() const { return packed_.shape(); }
  absl::string_view bytes() const { return packed_.bytes(); }
  ElementType type() const;
  SparseArrays arrays() const;

 private:
  static absl::StatusOr<SparseStorage> Allocate(const PackedShape& shape,
                                                const ValueFormat& format);
  void Write(const Entry* entries, int64_t count, int64_t first);

  PackedBytes packed_;
};

// Entry `index` of a matrix of any type. An int8 value is its code.
Entry EntryAt(const SparseArrays& a, int64_t index);

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_STORAGE_H_
