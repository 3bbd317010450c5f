#ifndef NARROWMM_SPMM_STORAGE_H_
#define NARROWMM_SPMM_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/spmm/layout.h"

namespace narrowmm::internal {

// The memory of a packed sparse matrix.
class SparseStorage {
 public:
  // `entries` holds Entry objects row after row, each row in any order, and
  // `offsets` the rows + 1 places where rows begin.
  static absl::StatusOr<SparseStorage> Arrange(int64_t rows, int64_t cols,
                                               const int64_t* offsets, Buffer entries);

  SparseStorage() = default;
  SparseStorage(SparseStorage&& other) noexcept { *this = std::move(other); }
  SparseStorage& operator=(SparseStorage&& other) noexcept {
    arrays_ = std::exchange(other.arrays_, {});
    index_ = std::move(other.index_);
    entries_ = std::move(other.entries_);
    return *this;
  }

  const SparseArrays& arrays() const { return arrays_; }
  size_t bytes() const {
    return (arrays_.block_count + 1) * sizeof(BlockStart) +
           arrays_.piece_count * sizeof(Piece) + arrays_.entry_count * sizeof(Entry);
  }

 private:
  SparseArrays arrays_ = {};
  Buffer index_;  // The blocks, then the pieces.
  Buffer entries_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_STORAGE_H_
