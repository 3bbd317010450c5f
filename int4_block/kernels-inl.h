// Gathers the int4 kernels into one target's table.
//
// Included once per target, after the vector operations, so it has no guard.

#include "narrowmm/base/dense-inl.h"

#include "narrowmm/base/blockwise/kernels-inl.h"
#include "narrowmm/int4_block/fit-inl.h"

namespace narrowmm::internal {

const Int4Kernels Int4Kernels::NARROWMM_TABLE = {
    NARROWMM_TARGET::kBlockKernels<4>, NARROWMM_TARGET::QuantizeBlock};

}  // namespace narrowmm::internal
