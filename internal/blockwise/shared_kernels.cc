// The kernels that serve every codec, once it has expanded or unpacked a chunk
// of a panel into L1.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/macro_kernel-inl.h"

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
  // Q6_K has short blocks. Other codes of this size take the general kernel.
  if constexpr (kSegment == kShortRun) {
    if (largest_code <= 64) return kMacroKernel<64, kSegment>;
  }
  return kMacroKernel<255, kSegment>;
}

inline const CodeKernels& ChooseMacroKernel(int largest_code, int64_t segment) {
  // Only plain nibbles have long blocks.
  if (segment > kLongRun) return kMacroKernel<16, 0>;
  return segment == kLongRun ? ForSegment<kLongRun>(largest_code)
                             : ForSegment<kShortRun>(largest_code);
}

inline void PackFloatMicroPanels(const float* x, int64_t stride, int64_t rows,
                                 int64_t cols, std::byte* tile) {
  const EvenSplit micro_panels = MicroPanelsOf(rows, kLargestMr);
  for (int64_t p = 0; p < micro_panels.count(); ++p) {
    PackFloatTile(x + micro_panels[p].begin * stride, stride,
                  Size(micro_panels[p]), cols,
                  tile + micro_panels[p].begin * RoundUp(cols, kFloatRun) *
                             sizeof(float));
  }
}

template <int kRows>
void AddUnpacked(const float* x, const UnpackedChunk& weights, int64_t cols,
                 float (*products)[kPanelCols]) {
  constexpr int kVectors = Least(WidestTile(kRows, 0), kPanelVectors);
  for (int lane = 0; lane < kPanelCols; lane += kVectors * kLanes) {
    F32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = Load(&products[r][lane + v * kLanes]);
    });
    for (int64_t k = 0; k < cols; k += kFloatRun) {
      AddFloatRun(x + k * kRows, sums, [&](int i, int v) NARROWMM_LAMBDA {
        return Load(&weights[k + i][lane + v * kLanes]);
      });
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      Store(&products[r][lane + v * kLanes], sums[r][v]);
    });
  }
}

inline void MultiplyUnpacked(const BlockArgs& args, const Tile& tile,
                             UnpackFunction unpack) {
  const int64_t cols = RoundUp(args.cols, kFloatRun);
  const auto* const x = reinterpret_cast<const float*>(tile.activations);
  const EvenSplit micro_panels = MicroPanelsOf(tile.rows, kLargestMr);
  alignas(kCacheLine) UnpackedChunk weights;
  alignas(kCacheLine) float products[kFloatTileRows][kPanelCols];
  ForEachMicroTile<kPanelCols>(
      args.weights, tile, tile.cols.begin,
      [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
        std::memset(products, 0, tile.rows * sizeof(products[0]));
        for (int64_t k = 0; k < cols; k += kUnpackedCols) {
          const int64_t real = Least(kUnpackedCols, args.cols - k);
          const int64_t padded = RoundUp(real, kFloatRun);
          unpack(args.layout, PanelOf(args.weights, micro_tile.first_col),
                 {k, k + real}, weights);
          std::memset(weights + real, 0, (padded - real) * sizeof(weights[0]));
          for (int64_t p = 0; p < micro_panels.count(); ++p) {
            const Range rows = micro_panels[p];
            WithHeight<kLargestMr>(
                Size(rows), [&](auto height) NARROWMM_LAMBDA {
                  AddUnpacked<decltype(height)::value>(
                      x + rows.begin * cols + k * height, weights, padded,
                      products + rows.begin);
                });
          }
        }
        StoreProducts(args.output, micro_tile, products[0]);
      });
}

constexpr SharedBlockKernels kKernels = {
    kThisSet, ChooseMacroKernel, PackFloatMicroPanels, MultiplyUnpacked};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(SharedBlockKernels);
