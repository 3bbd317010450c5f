// What dense-inl.h is to the vector kernels, for those on the matrix unit.
//
// Included after dense-inl.h, for the VNNI target alone, so it has no guard.

#include "narrowmm/base/amx-inl.h"

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// MultiplyTile for a Kernel whose Multiply also takes the unit. Its patches are
// one panel wide.
template <typename Kernel, typename Args>
void MultiplyAmxTile(const Args& args, const Tile& tile) {
  SweepPanels<Kernel, kAmxRows, kPanelVectors>(args, tile, tile.cols.begin,
                                               MatrixUnit(tile.rows));
}

// Fetches a patch's share of the weights into L2. WeightCursor's prefetches are
// more than the matrix unit leaves time for.
class Lookahead {
 public:
  NARROWMM_INLINE Lookahead(const Panels& panels, const Patch& patch)
      : next_(reinterpret_cast<uintptr_t>(panels.data) + patch.prefetch_from),
        due_(next_),
        step_(patch.prefetch_step) {}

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

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
