// What sweep-inl.h is to the vector kernels, for those on the matrix unit.

#ifndef NARROWMM_INTERNAL_DENSE_AMX_INL_H_
#define NARROWMM_INTERNAL_DENSE_AMX_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/dense/sweep-inl.h"
#include "narrowmm/internal/simd/amx-inl.h"

NARROWMM_BEGIN_KERNELS

// Calls kMultiply(args, activations, micro-tile, unit) for each panel of the
// tile.
template <auto kMultiply, typename Args>
void MultiplyAmxTile(const Args& args, const Tile& tile) {
  const MatrixUnit unit(tile.rows);
  ForEachMicroTile<kPanelCols>(
      args.weights, tile, tile.cols.begin,
      [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
        kMultiply(args, tile.activations, micro_tile, unit);
      });
}

// Fetches a micro-tile's share of the weights into L2. WeightCursor's
// prefetches are more than the matrix unit leaves time for.
class L2Prefetcher {
 public:
  explicit NARROWMM_INLINE L2Prefetcher(const Lookahead& lookahead)
      : next_(lookahead.from), due_(next_), step_(lookahead.step) {}

  // To be called for each `bytes` of the panel that are read.
  NARROWMM_INLINE void Pass(uint64_t bytes) {
    for (due_ += bytes / kCacheLine * step_; next_ < due_;
         next_ += kCacheLine) {
      PrefetchToL2(next_);
    }
  }

 private:
  uintptr_t next_;
  uintptr_t due_;
  uint64_t step_;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_AMX_INL_H_
