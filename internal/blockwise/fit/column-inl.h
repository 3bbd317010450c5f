// What the kernels that quantize weights share. Lanes are channels, so every
// sum runs in ascending k and the result is the same at any vector width.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_COLUMN_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_COLUMN_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/fit/block.h"
#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

NARROWMM_INLINE F32 RoundedToHalf(F32 v) {
  Float16 halves[kLanes];
  Store(halves, v);
  return Load(halves);
}

struct Bounds {
  F32 min;
  F32 max;
};

// kLanes channels of a FloatBlock.
struct Column {
  NARROWMM_INLINE F32 At(int64_t k) const {
    return Load(block.weights + k * kPanelCols + lane);
  }

  // They take in zero, unless the form has an offset.
  NARROWMM_INLINE Bounds Extent() const {
    const F32 start = layout.form == BlockForm::kOffset ? At(0) : Splat(0.0f);
    Bounds bounds = {start, start};
    for (int64_t k = 0; k < block.size; ++k) {
      bounds = {MinOf(bounds.min, At(k)), MaxOf(bounds.max, At(k))};
    }
    return bounds;
  }

  // A parameter as the channels will keep it. `nudge` is added to those that
  // round.
  NARROWMM_INLINE F32 AsStored(F32 v, float nudge = -0.0f) const {
    return IfLess(Splat(0.0f), Load(block.is_wide + lane), v,
                  RoundedToHalf(v + Splat(nudge)));
  }

  NARROWMM_INLINE void WriteHeader(F32 scale, F32 shift, std::byte* to) const {
    WriteRow(scale, layout.scale_bytes, to);
    WriteRow(shift, layout.shift_bytes, to + kPanelCols * layout.scale_bytes);
  }

  NARROWMM_INLINE void WriteLine(I32 words, int64_t line, std::byte* to) const {
    StoreWords(to + HeaderBytes(layout) + line * kLineBytes + 4 * lane, words);
  }

  NARROWMM_INLINE void WriteRow(F32 v, int bytes, std::byte* row) const {
    if (bytes == 2) Store(reinterpret_cast<Float16*>(row) + lane, v);
    if (bytes == 4) Store(reinterpret_cast<float*>(row) + lane, v);
  }

  const FloatBlock& block;
  const BlockLayout& layout;
  int64_t lane;
};

// 1 / x, or 0 where that would overflow.
NARROWMM_INLINE F32 ReciprocalOrZero(F32 x) {
  return IfLess(Magnitude(x), Splat(0x1p-126f), Splat(0.0f), Splat(1.0f) / x);
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_COLUMN_INL_H_
