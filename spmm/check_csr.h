#ifndef NARROWMM_SPMM_CHECK_CSR_H_
#define NARROWMM_SPMM_CHECK_CSR_H_

#include "absl/status/status.h"
#include "narrowmm/spmm/csr.h"

namespace narrowmm::internal {

// Checks every offset and column.
template <typename Index>
absl::Status CheckCsr(const CsrView<Index>& csr);

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_CHECK_CSR_H_
