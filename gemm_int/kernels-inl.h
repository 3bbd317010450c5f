// Gathers the integer kernels into one target's table.
//
// Included once per target, after the vector operations, so it has no guard.

#include "narrowmm/base/dense-inl.h"

#include "narrowmm/base/blockwise/kernels-inl.h"
#include "narrowmm/gemm_int/rows-inl.h"
#include "narrowmm/gemm_int/tile-inl.h"

namespace narrowmm::internal {
namespace NARROWMM_TARGET {
namespace {

template <typename Int>
constexpr IntKernelSet<Int> kKernelSet = {
    IntTile<Int>::kMaxRows, kPackedCodeBytes<Int>, ChooseScale<Int>,
    PackRow<Int>, MultiplyTile<IntTile<Int>, IntArgs>};

constexpr IntKernels kKernels = {kKernelSet<int8_t>, kKernelSet<int16_t>,
                                 kBlockKernels<8>};

}  // namespace
}  // namespace NARROWMM_TARGET

const IntKernels IntKernels::NARROWMM_TABLE = NARROWMM_TARGET::kKernels;

}  // namespace narrowmm::internal
