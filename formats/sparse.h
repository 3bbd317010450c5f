// Sparse matrices as text: Matrix Market, and the smtx files of the Deep
// Learning Matrix Collection.

#ifndef NARROWMM_FORMATS_SPARSE_H_
#define NARROWMM_FORMATS_SPARSE_H_

#include <cstddef>
#include <cstdint>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm {

namespace internal {
class SparseParser;
}  // namespace internal

// The most rows or columns that a file may claim. Unlike entries, they cost
// memory without taking room in the file.
inline constexpr int64_t kMaxSparseFileDimension = int64_t{1} << 28;

// What SparseWeights::FromTriples takes. Indices count from 0.
class SparseFile {
 public:
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  absl::Span<const Triple> triples() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return {buffer_.As<const Triple>(), buffer_.size() == 0 ? 0 : count_};
  }

 private:
  friend class internal::SparseParser;

  int64_t rows_ = 0;
  int64_t cols_ = 0;
  size_t count_ = 0;
  internal::Buffer buffer_;
};

// Whether `text` begins as a file of either format does.
bool LooksLikeSparse(absl::string_view text);

// Reads either format. An error names the line.
//
// Matrix Market must be in coordinate form: real, integer or pattern (whose
// values are 1); general, symmetric or skew-symmetric (whose other triangle is
// filled in). An smtx file has no values, so they are 1.
absl::StatusOr<SparseFile> ParseSparse(absl::string_view text);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_SPARSE_H_
