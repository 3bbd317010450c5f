// Making SparseWeights. Each source is brought into rows and then arranged.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/check_csr.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Buffer;
using internal::Entry;
using internal::SparseStorage;

absl::Status CheckSize(int64_t rows, int64_t cols) {
  if (std::min(rows, cols) >= 0 &&
      std::max(rows, cols) <= internal::kMaxSparseDimension) {
    return absl::OkStatus();
  }
  return Invalid("a sparse matrix cannot be ", rows, "x", cols,
                 ": each size must be from 0 to 2^32");
}

// for_each(visit) calls visit(row, col, value) for each entry, and is run
// twice: to count the entries of each row, and to place them.
template <typename ForEach>
absl::StatusOr<SparseWeights> Gather(int64_t rows, int64_t cols,
                                     ForEach for_each) {
  NARROWMM_RETURN_IF_ERROR(CheckSize(rows, cols));
  NARROWMM_ASSIGN_OR_RETURN(const Buffer memory,
                            Buffer::Allocate((rows + 2) * sizeof(int64_t)));
  // Counted two places up, so that placing a row's entries advances the start
  // of the row into the start of the next.
  auto* const offsets = memory.As<int64_t>();
  std::fill_n(offsets, rows + 2, 0);
  for_each([&](int64_t row, int64_t /*col*/, float /*value*/) {
    ++offsets[row + 2];
  });
  std::partial_sum(offsets, offsets + rows + 2, offsets);
  NARROWMM_ASSIGN_OR_RETURN(
      const Buffer entries,
      Buffer::Allocate(offsets[rows + 1] * sizeof(Entry)));
  for_each(
      [&, to = entries.As<Entry>()](int64_t row, int64_t col, float value) {
        to[offsets[row + 1]++] = {static_cast<uint32_t>(col), value};
      });
  return Access::Wrap<SparseWeights>(
      SparseStorage::Arrange(rows, cols, offsets, entries.As<Entry>()));
}

template <typename Index>
absl::StatusOr<SparseWeights> GatherCsr(const CsrView<Index>& csr) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckCsr(csr));
  return Gather(csr.rows, csr.cols, [&](auto visit) {
    for (int64_t row = 0; row < csr.rows; ++row) {
      for (Index i = csr.offsets[row], end = csr.offsets[row + 1]; i < end;
           ++i) {
        visit(row, csr.columns[i], csr.values[i]);
      }
    }
  });
}

}  // namespace

absl::StatusOr<SparseWeights> SparseWeights::FromCsr(
    const CsrView<int32_t>& csr) {
  return GatherCsr(csr);
}

absl::StatusOr<SparseWeights> SparseWeights::FromCsr(
    const CsrView<int64_t>& csr) {
  return GatherCsr(csr);
}

absl::StatusOr<SparseWeights> SparseWeights::View(absl::string_view bytes) {
  return Access::Wrap<SparseWeights>(SparseStorage::View(bytes));
}

absl::StatusOr<SparseWeights> SparseWeights::FromTriples(
    int64_t rows, int64_t cols, absl::Span<const Triple> triples) {
  for (size_t i = 0; i < triples.size(); ++i) {
    const Triple& triple = triples[i];
    if (triple.row < 0 || triple.row >= rows || triple.col < 0 ||
        triple.col >= cols) {
      return Invalid("triples[", i, "] is at row ", triple.row, ", column ",
                     triple.col, ", outside the ", rows, "x", cols, " matrix");
    }
  }
  return Gather(rows, cols, [&](auto visit) {
    for (const Triple& triple : triples) {
      visit(triple.row, triple.col, triple.value);
    }
  });
}

absl::StatusOr<SparseWeights> SparseWeights::FromDense(
    MatrixView<const float> dense) {
  const internal::FloatMode mode;  // Or a subnormal might count as zero.
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"dense", dense}));
  return Gather(dense.rows(), dense.cols(), [&](auto visit) {
    for (int64_t row = 0; row < dense.rows(); ++row) {
      for (int64_t col = 0; col < dense.cols(); ++col) {
        if (dense(row, col) != 0) visit(row, col, dense(row, col));
      }
    }
  });
}

}  // namespace narrowmm
