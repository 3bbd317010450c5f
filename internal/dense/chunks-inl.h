// The product of many rows of f32 with weights that take some work to decode. A
// chunk of a panel is unpacked into L1 once, and serves all the tile's rows.
// Each output is one chain of fused multiply-adds in ascending k.

#ifndef NARROWMM_INTERNAL_DENSE_CHUNKS_INL_H_
#define NARROWMM_INTERNAL_DENSE_CHUNKS_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// Meanwhile it prefetches the bytes at `ahead`.
template <int kRows>
void AddUnpacked(const float* x, const UnpackedChunk& weights, int64_t cols,
                 float (*products)[kPanelCols], uintptr_t ahead,
                 int64_t bytes_ahead) {
  constexpr int kVectors = Least(WidestTile(kRows, 0), kPanelVectors);
  constexpr int64_t kRuns =
      kUnpackedCols / kFloatRun * kPanelVectors / kVectors;
  const int64_t step = CeilDiv(bytes_ahead, kRuns);
  for (int lane = 0; lane < kPanelCols; lane += kVectors * kLanes) {
    F32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = Load(&products[r][lane + v * kLanes]);
    });
    for (int64_t k = 0; k < cols; k += kFloatRun) {
      Prefetch(ahead);
      ahead += step;
      AddFloatRun(x + k * kRows, sums, [&](int i, int v) NARROWMM_LAMBDA {
        return Load(&weights[k + i][lane + v * kLanes]);
      });
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      Store(&products[r][lane + v * kLanes], sums[r][v]);
    });
  }
}

// For a tile of up to kMostRows in micro-panels of up to kLargestMr. It calls
// unpack(panel, chunk, to) for each kUnpackedCols of each panel. Unless
// `chunk_bytes` is 0, that is what each takes, and the next is prefetched.
template <int kMostRows, typename Args, typename Unpack>
NARROWMM_INLINE void MultiplyByChunks(const Args& args, const Tile& tile,
                                      int64_t chunk_bytes, Unpack unpack) {
  static_assert(kMostRows * kPanelCols <= kMostOutputs);
  const int64_t cols = RoundUp(args.cols, kFloatRun);
  const auto* const x = reinterpret_cast<const float*>(tile.activations);
  const EvenSplit micro_panels = MicroPanelsOf(tile.rows, kLargestMr);
  const int64_t share = chunk_bytes / micro_panels.count();
  alignas(kCacheLine) UnpackedChunk weights;
  alignas(kCacheLine) float products[kMostRows][kPanelCols];
  ForEachMicroTile<kPanelCols>(
      args.weights, tile, tile.cols.begin,
      [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
        std::memset(products, 0, tile.rows * sizeof(products[0]));
        for (int64_t k = 0; k < cols; k += kUnpackedCols) {
          const int64_t real = Least(kUnpackedCols, args.cols - k);
          const int64_t padded = RoundUp(real, kFloatRun);
          unpack(PanelOf(args.weights, micro_tile.first_col),
                 Range{k, k + real}, weights);
          std::memset(weights + real, 0, (padded - real) * sizeof(weights[0]));
          uintptr_t next = reinterpret_cast<uintptr_t>(
                               PanelOf(args.weights, micro_tile.first_col)) +
                           (k + padded) * chunk_bytes / kUnpackedCols;
          for (int64_t p = 0; p < micro_panels.count(); ++p, next += share) {
            const Range rows = micro_panels[p];
            if (k + real == args.cols) {
              PrefetchOutput(args.output, {tile.first_row + rows.begin,
                                           micro_tile.first_col,
                                           static_cast<int>(Size(rows)),
                                           kPanelCols,
                                           micro_tile.cols,
                                           {}});
            }
            WithHeight<kLargestMr>(
                Size(rows), [&](auto height) NARROWMM_LAMBDA {
                  AddUnpacked<decltype(height)::value>(
                      x + rows.begin * cols + k * height, weights, padded,
                      products + rows.begin, next, share);
                });
          }
        }
        StoreProducts(args.output, micro_tile, products[0]);
      });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_CHUNKS_INL_H_
