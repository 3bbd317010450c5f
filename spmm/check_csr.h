#ifndef NARROWMM_SPMM_CHECK_CSR_H_
#define NARROWMM_SPMM_CHECK_CSR_H_

#include <cstddef>

#include "absl/status/status.h"
#include "narrowmm/spmm/csr.h"

namespace narrowmm::internal {

// Checks every offset and column.
template <typename Index>
absl::Status CheckIndices(const CsrView<Index>& csr, size_t values);

template <typename Index, typename Value>
absl::Status CheckCsr(const CsrView<Index, Value>& csr) {
  return CheckIndices<Index>({csr.rows, csr.cols, csr.offsets, csr.columns, {}},
                             csr.values.size());
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_CHECK_CSR_H_
