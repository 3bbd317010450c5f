// Reading panels, and prefetching what comes after them.

#ifndef NARROWMM_INTERNAL_DENSE_CURSOR_INL_H_
#define NARROWMM_INTERNAL_DENSE_CURSOR_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int kPanelVectors = kPanelCols / kLanes;

// One vector's worth of a panel's channels, at some place in the panel.
struct Lanes {
  // From the row of kPanelCols Ts that lies `offset` bytes ahead, widened.
  template <typename T>
  NARROWMM_INLINE auto Values(int64_t offset = 0) const {
    return Load(reinterpret_cast<const T*>(words + offset - 4 * first) + first);
  }

  // From the line that lies `offset` bytes ahead.
  NARROWMM_INLINE I32 Words(int64_t offset = 0) const {
    return LoadWords(words + offset);
  }

  const std::byte* words;  // Where these channels' are, if a line is here.
  int64_t first;           // Among the panel's channels.
};

NARROWMM_INLINE Lanes LanesAt(const std::byte* place, int64_t first) {
  return {place + 4 * first, first};
}

// Where to start prefetching, and how far to move on for each cache line that
// is read.
struct Lookahead {
  uintptr_t from;
  int64_t step;
};

// Finds the weights of a micro-tile that is kVectors wide, which may be a part
// of one panel or several whole ones. All its vectors advance together.
template <int kVectors>
class WeightCursor {
 public:
  NARROWMM_INLINE WeightCursor(const Panels& panels, int64_t first_col,
                               const Lookahead& lookahead)
      : first_(LanesAt(
            PanelOf(panels, first_col),
            kVectors < kPanelVectors ? first_col & (kPanelCols - 1) : 0)),
        panel_stride_(panels.stride),
        ahead_(lookahead.from),
        step_(lookahead.step) {}

  NARROWMM_INLINE Lanes Vector(int v) const {
    const int64_t lane = v % kPanelVectors * kLanes;
    return {first_.words + v / kPanelVectors * panel_stride_ + 4 * lane,
            first_.first + lane};
  }

  // The same place in the panel that lies `panels` further on.
  NARROWMM_INLINE WeightCursor Beside(int64_t panels) const {
    WeightCursor other = *this;
    other.first_.words += panels * panel_stride_;
    other.ahead_ += panels * panel_stride_;
    return other;
  }

  // To be called once for each `bytes` of a panel that the micro-tile reads.
  NARROWMM_INLINE void PrefetchFor(int64_t bytes) {
#pragma GCC unroll 32
    for (int i = 0; i < bytes; i += kBytesPerPrefetch) {
      PrefetchPanels(ahead_);
      ahead_ += step_;
    }
  }

  // The alternative for weights that are in L1 already, where a step may be
  // several cache lines: prefetches one whole step.
  NARROWMM_INLINE void PrefetchStep() {
#pragma GCC unroll 1
    for (int64_t i = 0; i < step_; i += kCacheLine) Prefetch(ahead_ + i);
    ahead_ += step_;
  }

  NARROWMM_INLINE void Advance(int64_t bytes) { first_.words += bytes; }

  // The prefetches for what Skip passes, of a size that need not be a constant.
  NARROWMM_INLINE void PrefetchHeader(int64_t bytes) const {
    uintptr_t ahead = ahead_;
    do {
      PrefetchPanels(ahead);
      ahead += step_;
    } while ((bytes -= kBytesPerPrefetch) > 0);
  }

  // Advances past what the micro-tile does not read.
  NARROWMM_INLINE void Skip(int64_t bytes) {
    first_.words += bytes;
    ahead_ += static_cast<uint64_t>(bytes * step_) / kBytesPerPrefetch;
  }

 private:
  // A micro-tile that takes a part of a panel's width has only that part to
  // fetch.
  static constexpr int kBytesPerPrefetch =
      kCacheLine * Most(kPanelVectors / kVectors, 1);

  NARROWMM_INLINE void PrefetchPanels(uintptr_t address) const {
    Unrolled<CeilDiv(kVectors, kPanelVectors)>([&](int panel) NARROWMM_LAMBDA {
      Prefetch(address + panel * panel_stride_);
    });
  }

  Lanes first_;
  int64_t panel_stride_;
  uintptr_t ahead_;
  int64_t step_;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_CURSOR_INL_H_
