// Fitting 4-bit codes to a block of weights. A few grids are tried. Each gives
// codes, to which the parameters are then fitted by least squares and rounded
// as they will be stored.

#include <cstddef>
#include <cstdint>

#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/fit/column-inl.h"

NARROWMM_BEGIN_KERNELS

// A weight is about scale * (code - zero) + offset.
struct Fit {
  F32 scale;
  F32 zero;
  F32 offset;
  F32 cost;  // The squared error, scaled and less a constant.
};

// `held`, in the lanes where `other` is no better.
NARROWMM_INLINE Fit Better(const Fit& held, const Fit& other) {
  return {IfLess(other.cost, held.cost, other.scale, held.scale),
          IfLess(other.cost, held.cost, other.zero, held.zero),
          IfLess(other.cost, held.cost, other.offset, held.offset),
          MinOf(other.cost, held.cost)};
}

NARROWMM_INLINE I32 NearestCode(F32 position) {
  return RoundToInt(Clamped(position, Splat(0.0f), Splat(15.0f)));
}

// Tries the grid on which x = (weight - origin) / extent lies at x * steps +
// start. Working in x keeps the sums in range whatever the weights' magnitude.
template <bool kWeighted>
Fit TryGrid(const Column& column, F32 origin, F32 extent, float steps,
            F32 start) {
  const bool fits_offset = column.layout.form == BlockForm::kOffset;
  const F32 unit = ReciprocalOrZero(extent);
  const F32 zero = fits_offset ? Splat(0.0f) : start;
  F32 n = Splat(kWeighted ? 0 : static_cast<float>(column.block.size));
  F32 sum_x = Splat(0.0f);
  F32 sum_q = sum_x;
  F32 sum_xq = sum_x;
  F32 sum_qq = sum_x;
  for (int64_t k = 0; k < column.block.size; ++k) {
    const F32 x = (column.At(k) - origin) * unit;
    const F32 q = IntToFloat(NearestCode(x * Splat(steps) + start)) - zero;
    F32 weighted_x = x;
    F32 weighted_q = q;
    if constexpr (kWeighted) {
      const F32 importance = Splat(column.block.importance[k]);
      n = n + importance;
      weighted_x = x * importance;
      weighted_q = q * importance;
    }
    sum_x = sum_x + weighted_x;
    sum_q = sum_q + weighted_q;
    sum_xq = sum_xq + x * weighted_q;
    sum_qq = sum_qq + q * weighted_q;
  }

  const F32 slope = fits_offset
                        ? (n * sum_xq - sum_x * sum_q) *
                              ReciprocalOrZero(n * sum_qq - sum_q * sum_q)
                        : sum_xq * ReciprocalOrZero(sum_qq);
  const F32 scale = column.AsStored(slope * extent);
  const F32 s = scale * unit;
  const F32 offset =
      fits_offset ? column.AsStored(origin + (sum_x - s * sum_q) / n * extent)
                  : origin;
  const F32 m = (offset - origin) * unit;
  const F32 two = Splat(2.0f);
  return {scale, zero, offset,
          s * (s * sum_qq + two * (m * sum_q - sum_xq)) +
              m * (m * n - two * sum_x)};
}

// The best attempt(stretch), where `stretch` is by how many steps the weights
// overhang the grid.
template <bool kWeighted, typename Attempt>
NARROWMM_INLINE Fit Search(Attempt attempt) {
  // The plain grid wins unless another beats it by more than rounding noise, so
  // weights that already lie on one keep it.
  Fit best = attempt(0);
  best.cost = best.cost - Magnitude(best.cost) * Splat(0x1p-18f);
  if constexpr (kWeighted) {
    // Where a few columns count for most, the best grid is one that hits them.
    for (int sixths = -12; sixths <= 18; ++sixths) {
      best = Better(best, attempt(static_cast<float>(sixths) / 6));
    }
  } else {
    constexpr float kStretches[] = {-1.0f, -0.6f, -0.3f, 0.3f, 0.6f, 1.0f};
    for (const float stretch : kStretches) {
      best = Better(best, attempt(stretch));
    }
  }
  return best;
}

template <bool kWeighted>
Fit FitCentred(const Column& column, F32 min, F32 max) {
  const F32 nothing = Splat(0.0f);
  // `extreme` goes to the end that has eight steps.
  const auto search = [&](F32 extreme) NARROWMM_LAMBDA {
    return Search<kWeighted>([&](float stretch) NARROWMM_LAMBDA {
      return TryGrid<kWeighted>(column, nothing, Negated(extreme), 8 + stretch,
                                Splat(8.0f));
    });
  };
  const F32 extreme = IfLess(max, Negated(min), min, max);
  const Fit fit = search(extreme);
  if constexpr (kWeighted) return Better(fit, search(Negated(extreme)));
  // The largest magnitude may have both signs.
  const F32 other = IfLess(Negated(min), max, max, min);
  const bool any_tie = MaxLane(IfLess(other, extreme, extreme, nothing)) > 0;
  return any_tie ? Better(fit, search(other)) : fit;
}

template <bool kWeighted>
Fit FitColumn(const Column& column) {
  const Bounds bounds = column.Extent();
  const F32 min = bounds.min;
  const F32 range = bounds.max - min;
  if (column.layout.form == BlockForm::kCentred) {
    return FitCentred<kWeighted>(column, min, bounds.max);
  }
  return Search<kWeighted>([&](float stretch) NARROWMM_LAMBDA {
    const float steps = 15 + stretch;
    const F32 centring = Splat(-stretch / 2);
    if (column.layout.form == BlockForm::kOffset) {
      return TryGrid<kWeighted>(column, min, range, steps, centring);
    }
    const F32 zero = centring - min * ReciprocalOrZero(range) * Splat(steps);
    return TryGrid<kWeighted>(column, Splat(0.0f), range, steps,
                              IntToFloat(NearestCode(zero)));
  });
}

inline void QuantizeBlock(const FloatBlock& from, const BlockLayout& layout,
                          std::byte* to) {
  for (int64_t lane = 0; lane < kPanelCols; lane += kLanes) {
    const Column column = {from, layout, lane};
    const Fit fit = from.importance != nullptr ? FitColumn<true>(column)
                                               : FitColumn<false>(column);
    column.WriteHeader(
        fit.scale, layout.form == BlockForm::kOffset ? fit.offset : fit.zero,
        to);
    const F32 multiplier = ReciprocalOrZero(fit.scale);
    for (int64_t k = 0; k < from.size; k += 8) {
      I32 word = Splat(0);
      Unrolled<8>([&](int nibble) NARROWMM_LAMBDA {
        // From the most significant nibble down.
        const int64_t i = k + (7 - nibble) / 2 + (7 - nibble) % 2 * 4;
        word = ShiftedLeft(word, 4);
        if (i >= from.size) return;
        word = word |
               NearestCode((column.At(i) - fit.offset) * multiplier + fit.zero);
      });
      column.WriteLine(word, k / 8, to);
    }
  }
}

constexpr Int4FitKernels kKernels = {QuantizeBlock};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Int4FitKernels);
