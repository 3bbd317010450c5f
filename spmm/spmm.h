// C = A * B for a sparse A and dense B and C. B, C and the sums are f32.

#ifndef NARROWMM_SPMM_SPMM_H_
#define NARROWMM_SPMM_SPMM_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/access.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/element_type.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/spmm/csr.h"
#include "narrowmm/spmm/storage.h"

namespace narrowmm {

struct Triple {
  int64_t row = 0;
  int64_t col = 0;
  float value = 0;
};

// An M x K matrix, packed for multiplying. M and K may be up to 2^32. Entries
// at one position add up, and any value is valid: zero, infinite or NaN. It is
// immutable, so threads may share it, and its bytes are the same on every CPU.
// A move leaves a 0 x 0 matrix behind.
class SparseWeights {
 public:
  // A bad offset, row or column is an error that gives its position.
  static absl::StatusOr<SparseWeights> FromCsr(const CsrView<int32_t>& csr);
  static absl::StatusOr<SparseWeights> FromCsr(const CsrView<int64_t>& csr);
  // Keeps Float16, BFloat16 or int8_t values in their type. int8 needs one
  // scale or one for each row, and the others take none.
  template <typename Index, typename Value>
  static absl::StatusOr<SparseWeights> FromNarrowCsr(
      const CsrView<Index, Value>& csr,
      absl::Span<const float> row_scales = {});
  static absl::StatusOr<SparseWeights> FromTriples(
      int64_t rows, int64_t cols, absl::Span<const Triple> triples);
  // Takes the elements that are not zero.
  static absl::StatusOr<SparseWeights> FromDense(MatrixView<const float> dense);

  // See base/packed.h.
  static absl::StatusOr<SparseWeights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  SparseWeights() = default;

  // The same entries with values of another type, rounded to nearest even. For
  // kInt8, each row's largest magnitude becomes 127. It is an error if a finite
  // value would become infinite, or if int8 would have to hold NaN or infinity.
  absl::StatusOr<SparseWeights> As(ElementType type) const;

  ElementType type() const { return packed_.type(); }
  int64_t rows() const { return packed_.shape().rows; }
  int64_t cols() const { return packed_.shape().cols; }
  int64_t entries() const { return packed_.arrays().entry_count; }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }

 private:
  friend struct internal::Access;
  explicit SparseWeights(internal::SparseStorage packed)
      : packed_(std::move(packed)) {}

  internal::SparseStorage packed_;
};

// c = clamp(bias[row] + a * b + (accumulate ? c : 0), min, max)
//
// Without `accumulate`, c is never read. A NaN passes through the clamp.
struct SparseOptions {
  bool accumulate = false;
  // Empty, or one value per row.
  absl::Span<const float> bias = {};
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

// b is K x N and c is M x N. Each output is one chain of fused multiply-adds in
// order of column, so its bits do not depend on N, and a row of b reaches only
// the rows of c that have an entry for it. With int8 values, the chain is
// multiplied by the row's scale before the bias is added. An error leaves c
// untouched.
absl::Status MatMul(const SparseWeights& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options = {},
                    Context* context = nullptr);

// The same for a matrix that is used once. It is checked on every call, is not
// copied, and needs no scratch. The chain runs in stored order.
absl::Status MatMul(const CsrView<int32_t>& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(const CsrView<int64_t>& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any MatMul where b has up to `cols`
// columns.
absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const Context* context = nullptr);
// The same for one MatMul with just that many, which is no more than it uses.
absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const SparseOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_SPMM_SPMM_H_
