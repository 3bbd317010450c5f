// Gathers the blockwise kernels for one width of code.
//
// Included once per target, after dense-inl.h, so it has no guard.

#include "narrowmm/base/blockwise/tile-inl.h"

#include "narrowmm/base/blockwise/floats-inl.h"

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

template <int kBits>
constexpr BlockKernels kBlockKernels = {BlockTile<kBits, kLongRun>::kMaxRows,
                                        PackCodeRow<kBits>,
                                        MultiplyBlocks<kBits>,
                                        PackTallTile,
                                        MultiplyFloats<kBits>,
                                        nullptr,
                                        false};

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
