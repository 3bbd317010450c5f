// The kernels that serve every codec, once it has expanded or unpacked a chunk
// of a panel into L1.

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/macro_kernel-inl.h"
#include "narrowmm/internal/dense/chunks-inl.h"

NARROWMM_BEGIN_KERNELS

// For codes up to kLargest. A dot product takes any operand, and must not
// centre one again.
template <int kLargest, int kSegment>
constexpr CodeKernels kMacroKernel = kKernelsOn<
    VectorUnit<ExpandedCodes<kHasQuadProducts ? 127 : kLargest>, kSegment>>;

// The smaller the codes, the more of their products fit an int16 sum.
template <int kSegment>
const CodeKernels& ForSegment(int largest_code) {
  if constexpr (kSegment == kLongRun) {
    if (largest_code <= 16) return kMacroKernel<16, kSegment>;
  }
  if (largest_code <= 32) return kMacroKernel<32, kSegment>;
  if (largest_code <= 64) return kMacroKernel<64, kSegment>;
  if (largest_code <= 127) return kMacroKernel<127, kSegment>;
  return kMacroKernel<255, kSegment>;
}

inline const CodeKernels& ChooseMacroKernel(int largest_code, int64_t segment) {
  // Only plain nibbles have long blocks.
  if (segment > kLongRun) return kMacroKernel<16, 0>;
  return segment == kLongRun ? ForSegment<kLongRun>(largest_code)
                             : ForSegment<kShortRun>(largest_code);
}

inline void MultiplyUnpacked(const BlockArgs& args, const Tile& tile,
                             UnpackFunction unpack) {
  MultiplyByChunks<kFloatTileRows>(
      args, tile, /*chunk_bytes=*/0,
      [&](const std::byte* panel, Range chunk, UnpackedChunk& to)
          NARROWMM_LAMBDA { unpack(args.layout, panel, chunk, to); });
}

constexpr SharedBlockKernels kKernels = {
    kThisSet, ChooseMacroKernel, kLargestMr, PackFloatTile, MultiplyUnpacked};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(SharedBlockKernels);
