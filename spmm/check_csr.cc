#include "narrowmm/spmm/check_csr.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

template <typename Index>
absl::Status CheckIndices(const CsrView<Index>& csr, size_t values) {
  if (csr.rows < 0 || csr.cols < 0) return CheckSizes("a", csr.rows, csr.cols);
  const absl::Span<const Index> offsets = csr.offsets;
  if (offsets.size() != static_cast<size_t>(csr.rows) + 1) {
    return Invalid("there are ", offsets.size(), " offsets for ", csr.rows,
                   " rows");
  }
  if (csr.columns.size() != values) {
    return Invalid("there are ", csr.columns.size(), " columns for ", values,
                   " values");
  }
  if (offsets.front() < 0) return Invalid("offsets[0] is ", offsets.front());
  const Index* const drop =
      std::is_sorted_until(offsets.begin(), offsets.end());
  if (drop != offsets.end()) {
    return Invalid("offsets[", drop - offsets.begin(), "] is ", *drop,
                   ", less than the ", drop[-1], " before it");
  }
  if (static_cast<size_t>(offsets.back()) > values) {
    return Invalid("offsets[", csr.rows, "] is ", offsets.back(), ", past the ",
                   values, " values");
  }

  // With no branch, so that it is vectorized: the sign bit tells of a bad
  // column.
  const auto last = static_cast<Index>(
      std::min<int64_t>(csr.cols - 1, std::numeric_limits<Index>::max()));
  using Bits = std::make_unsigned_t<Index>;
  Bits signs = 0;
  for (Index i = offsets.front(); i < offsets.back(); ++i) {
    const auto column = static_cast<Bits>(csr.columns[i]);
    signs |= column | (static_cast<Bits>(last) - column);
  }
  if (static_cast<Index>(signs) >= 0) return absl::OkStatus();
  Index i = offsets.front();
  while (csr.columns[i] >= 0 && csr.columns[i] <= last) ++i;
  const auto row =
      std::upper_bound(offsets.begin(), offsets.end(), i) - offsets.begin() - 1;
  return Invalid("columns[", i, "], in row ", row, ", is ", csr.columns[i],
                 ", but the matrix has ", csr.cols, " columns");
}

template absl::Status CheckIndices(const CsrView<int32_t>&, size_t);
template absl::Status CheckIndices(const CsrView<int64_t>&, size_t);

}  // namespace narrowmm::internal
