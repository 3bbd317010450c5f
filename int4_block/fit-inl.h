// Fitting 4-bit codes to a block of weights. Lanes are channels, so every sum
// runs in ascending k and the result is the same at any vector width.
//
// A few grids are tried. Each gives codes, to which the parameters are then
// fitted by least squares and rounded as they will be stored.

#ifndef NARROWMM_INT4_BLOCK_FIT_INL_H_
#define NARROWMM_INT4_BLOCK_FIT_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// One block of kLanes channels.
struct Column {
  NARROWMM_INLINE F32 At(int64_t k) const {
    return Load(first + k * kPanelCols);
  }

  const float* first;
  int64_t size;
};

// A weight is about scale * (code - zero) + offset.
struct Fit {
  F32 scale;
  F32 zero;
  F32 offset;
  F32 cost;  // The squared error, scaled and less a constant.
};

// 1 / x, or 0 where that would overflow.
NARROWMM_INLINE F32 ReciprocalOrZero(F32 x) {
  return IfLess(FromBits(MagnitudeBits(x)), Splat(0x1p-126f), Splat(0.0f),
                Splat(1.0f) / x);
}

NARROWMM_INLINE F32 AsStored(F32 v, int bytes) {
  if (bytes == sizeof(float)) return v;
  Float16 halves[kLanes];
  Store(halves, v);
  return Load(halves);
}

NARROWMM_INLINE I32 NearestCode(F32 position) {
  return RoundToInt(Clamped(position, Splat(0.0f), Splat(15.0f)));
}

// Tries the grid on which x = (weight - origin) / span lies at x * steps +
// start. Working in x keeps the sums in range whatever the weights' magnitude.
inline Fit TryGrid(const Column& column, const BlockLayout& layout, F32 origin,
                   F32 span, float steps, F32 start) {
  const bool fits_offset = layout.form == BlockForm::kOffset;
  const F32 unit = ReciprocalOrZero(span);
  const F32 zero = fits_offset ? Splat(0.0f) : start;
  F32 sum_x = Splat(0.0f);
  F32 sum_q = sum_x;
  F32 sum_xq = sum_x;
  F32 sum_qq = sum_x;
  for (int64_t k = 0; k < column.size; ++k) {
    const F32 x = (column.At(k) - origin) * unit;
    const F32 q = IntToFloat(NearestCode(x * Splat(steps) + start)) - zero;
    sum_x = sum_x + x;
    sum_q = sum_q + q;
    sum_xq = sum_xq + x * q;
    sum_qq = sum_qq + q * q;
  }

  const F32 n = Splat(static_cast<float>(column.size));
  const F32 slope = fits_offset
                        ? (n * sum_xq - sum_x * sum_q) *
                              ReciprocalOrZero(n * sum_qq - sum_q * sum_q)
                        : sum_xq * ReciprocalOrZero(sum_qq);
  const F32 scale = AsStored(slope * span, layout.scale_bytes);
  const F32 s = scale * unit;
  const F32 offset = fits_offset
                         ? AsStored(origin + (sum_x - s * sum_q) / n * span,
                                    layout.shift_bytes)
                         : origin;
  const F32 m = (offset - origin) * unit;
  const F32 two = Splat(2.0f);
  return {scale, zero, offset,
          s * (s * sum_qq + two * (m * sum_q - sum_xq)) +
              m * (m * n - two * sum_x)};
}

inline Fit FitColumn(const Column& column, const BlockLayout& layout) {
  const F32 nothing = Splat(0.0f);
  F32 min = layout.form == BlockForm::kOffset ? column.At(0) : nothing;
  F32 max = min;
  for (int64_t k = 0; k < column.size; ++k) {
    min = MinOf(min, column.At(k));
    max = MaxOf(max, column.At(k));
  }

  // `stretch` is by how many steps the weights overhang the grid.
  const auto attempt = [&](float stretch) NARROWMM_LAMBDA {
    if (layout.form == BlockForm::kCentred) {
      // The largest magnitude goes to the end that has eight steps.
      const F32 extreme = IfLess(max, Negated(min), min, max);
      return TryGrid(column, layout, nothing, Negated(extreme), 8 + stretch,
                     Splat(8.0f));
    }
    const float steps = 15 + stretch;
    const F32 centring = Splat(-stretch / 2);
    if (layout.form == BlockForm::kOffset) {
      return TryGrid(column, layout, min, max - min, steps, centring);
    }
    const F32 zero =
        centring - min * ReciprocalOrZero(max - min) * Splat(steps);
    return TryGrid(column, layout, nothing, max - min, steps,
                   IntToFloat(NearestCode(zero)));
  };

  // The plain grid wins unless another beats it by more than rounding noise, so
  // weights that already lie on one keep it.
  Fit best = attempt(0);
  best.cost = best.cost - FromBits(MagnitudeBits(best.cost)) * Splat(0x1p-18f);
  constexpr float kStretches[] = {-1.0f, -0.6f, -0.3f, 0.3f, 0.6f, 1.0f};
  for (const float stretch : kStretches) {
    const Fit fit = attempt(stretch);
    best = {IfLess(fit.cost, best.cost, fit.scale, best.scale),
            IfLess(fit.cost, best.cost, fit.zero, best.zero),
            IfLess(fit.cost, best.cost, fit.offset, best.offset),
            MinOf(fit.cost, best.cost)};
  }
  return best;
}

NARROWMM_INLINE void StoreParameters(std::byte* line, int lane, F32 v,
                                     int bytes) {
  if (bytes == 2) Store(reinterpret_cast<Float16*>(line) + lane, v);
  if (bytes == 4) Store(reinterpret_cast<float*>(line) + lane, v);
}

inline void QuantizeBlock(const float* weights, int64_t size,
                          const BlockLayout& layout, std::byte* block) {
  for (int lane = 0; lane < kPanelCols; lane += kLanes) {
    const Column column = {weights + lane, size};
    const Fit fit = FitColumn(column, layout);
    StoreParameters(block, lane, fit.scale, layout.scale_bytes);
    StoreParameters(block + kPanelCols * layout.scale_bytes, lane,
                    layout.form == BlockForm::kOffset ? fit.offset : fit.zero,
                    layout.shift_bytes);

    const F32 multiplier = ReciprocalOrZero(fit.scale);
    auto* words =
        reinterpret_cast<int32_t*>(block + HeaderBytes(layout)) + lane;
    for (int64_t k = 0; k < size; k += 8, words += kPanelCols) {
      I32 word = Splat(0);
      Unrolled<8>([&](int nibble) NARROWMM_LAMBDA {
        // From the most significant nibble down.
        const int64_t i = k + (7 - nibble) / 2 + (7 - nibble) % 2 * 4;
        word = ShiftedLeft(word, 4);
        if (i >= size) return;
        word = word |
               NearestCode((column.At(i) - fit.offset) * multiplier + fit.zero);
      });
      StoreWords(words, word);
    }
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INT4_BLOCK_FIT_INL_H_
