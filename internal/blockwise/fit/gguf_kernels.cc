// Fitting a superblock of a GGUF type to weights. Each block first gets the
// scale and shift that would suit it best. The largest of those set the
// superblock's fp16 units, and each block then takes the best of the nearby
// steps. Lanes are channels, so the result is the same at any vector width.

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/codecs/fp4-inl.h"
#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/fit/column-inl.h"
#include "narrowmm/internal/blockwise/fit/gguf_kernel.h"

NARROWMM_BEGIN_KERNELS

// A weight is about scale * level + shift. In the second stage the two fields
// count steps instead.
struct Fit {
  F32 scale;
  F32 shift;
  F32 error;
};

// `held`, in the lanes where `other` is no better.
NARROWMM_INLINE Fit Better(const Fit& held, const Fit& other) {
  return {IfLess(other.error, held.error, other.scale, held.scale),
          IfLess(other.error, held.error, other.shift, held.shift),
          MinOf(other.error, held.error)};
}

NARROWMM_INLINE F32 Larger(F32 a, F32 b) {
  return IfLess(Magnitude(a), Magnitude(b), b, a);
}

NARROWMM_INLINE F32 Nearest(F32 v, float least, float most) {
  return IntToFloat(RoundToInt(Clamped(v, Splat(least), Splat(most))));
}

NARROWMM_INLINE F32 AsHalf(F32 v) {
  return RoundedToHalf(Clamped(v, Splat(-65504.0f), Splat(65504.0f)));
}

// One block, in kLanes channels.
class Block {
 public:
  NARROWMM_INLINE Block(const Codec& codec, const Levels& levels,
                        const float* weights, const float* importance)
      : codec_(codec),
        levels_(levels),
        weights_(weights),
        importance_(importance) {}

  // With no regard to how the parameters are stored.
  Fit BestFit() const {
    F32 min = At(0);
    F32 max = min;
    for (int64_t k = 1; k < size(); ++k) {
      min = MinOf(min, At(k));
      max = MaxOf(max, At(k));
    }
    if (ShiftsOnlyDown()) min = MinOf(min, Splat(0.0f));
    const float step =
        codec_.table != nullptr ? (levels_.most - levels_.least) / 15 : 1;
    Fit best = {Splat(0.0f), Splat(0.0f), Splat(__builtin_inff())};
    // By how many steps the weights overhang the levels.
    constexpr float kStretches[] = {0, -0.3f, 0.3f, -0.6f, 0.6f, -1, 1};
    for (const float stretch : kStretches) {
      const float most = levels_.most + stretch * step;
      if (HasShifts()) {
        const F32 scale = (max - min) / Splat(most);
        best = Better(best, Refitted(scale, min + scale * Splat(stretch / 2)));
        continue;
      }
      // The largest magnitude goes to either end.
      const float ends[] = {levels_.least - stretch * step, most};
      for (const float end : ends) {
        best =
            Better(best, Refitted(Larger(min, max) / Splat(end), Splat(0.0f)));
      }
    }
    return best;
  }

  [[gnu::noinline]] F32 Error(F32 scale, F32 shift) const {
    const F32 multiplier = ReciprocalOrZero(scale);
    F32 sum = Splat(0.0f);
    for (int64_t k = 0; k < size(); ++k) {
      const F32 x = At(k) - shift;
      const F32 error = x - scale * Level(x * multiplier);
      sum = sum + error * error * Splat(importance_[k]);
    }
    return sum;
  }

  // Four to a word.
  void WriteCodes(F32 scale, F32 shift, I32* quads) const {
    const F32 multiplier = ReciprocalOrZero(scale);
    for (int64_t k = size() - 1; k >= 0; --k) {
      const F32 position = (At(k) - shift) * multiplier;
      const I32 code =
          codec_.table != nullptr
              ? RoundToInt(LookUp(position, levels_.codes))
              : RoundToInt(Level(position)) + Splat(codec_.layout.centre);
      quads[k / 4] = k % 4 == 3 ? code : ShiftedLeft(quads[k / 4], 8) | code;
    }
  }

 private:
  NARROWMM_INLINE int64_t size() const { return codec_.layout.block; }
  NARROWMM_INLINE F32 At(int64_t k) const {
    return Load(weights_ + k * kPanelCols);
  }
  NARROWMM_INLINE bool HasShifts() const {
    return codec_.layout.form == BlockForm::kOffset;
  }
  // Steps have no sign, and the blocks share their unit's.
  NARROWMM_INLINE bool ShiftsOnlyDown() const { return codec_.steps.most > 1; }

  // results[i], where the table's value i is the nearest.
  NARROWMM_INLINE F32 LookUp(F32 position, const float* results) const {
    F32 result = Splat(results[0]);
    for (int i = 1; i < kTableSize; ++i) {
      const float between = (levels_.values[i - 1] + levels_.values[i]) / 2;
      result = IfLess(Splat(between), position, Splat(results[i]), result);
    }
    return result;
  }

  NARROWMM_INLINE F32 Level(F32 position) const {
    return codec_.table != nullptr
               ? LookUp(position, levels_.values)
               : Nearest(position, levels_.least, levels_.most);
  }

  // Least squares, for the levels that these parameters choose.
  [[gnu::noinline]] Fit Refitted(F32 scale, F32 shift) const {
    const F32 zero = Splat(0.0f);
    const F32 multiplier = ReciprocalOrZero(scale);
    F32 n = zero, sum_x = zero, sum_q = zero, sum_xq = zero, sum_qq = zero;
    for (int64_t k = 0; k < size(); ++k) {
      const F32 importance = Splat(importance_[k]);
      const F32 x = At(k) - shift;
      const F32 q = Level(x * multiplier);
      n = n + importance;
      sum_x = sum_x + importance * x;
      sum_q = sum_q + importance * q;
      sum_xq = sum_xq + importance * q * x;
      sum_qq = sum_qq + importance * q * q;
    }
    F32 move = zero;
    if (HasShifts()) {
      // Where the levels are nearly all the same, the shift stays.
      const F32 spread = n * sum_qq - sum_q * sum_q;
      move = IfLess(
          n * sum_qq * Splat(0x1p-12f), spread,
          (sum_qq * sum_x - sum_q * sum_xq) * ReciprocalOrZero(spread), zero);
      if (ShiftsOnlyDown()) move = MinOf(move, Negated(shift));
    }
    scale = (sum_xq - move * sum_q) * ReciprocalOrZero(sum_qq);
    return {scale, shift + move, Error(scale, shift + move)};
  }

  const Codec& codec_;
  const Levels& levels_;
  const float* weights_;
  const float* importance_;
};

// What a step of scale stands for, in units.
NARROWMM_INLINE F32 ValueOfStep(const ScaleSteps& steps, F32 step) {
  if (steps.meaning == ScaleSteps::kE8M0) return HalfOfE8M0(RoundToInt(step));
  if (steps.meaning == ScaleSteps::kE4M3) return HalfOfE4M3(RoundToInt(step));
  return step;
}

// About the reverse.
NARROWMM_INLINE F32 StepOfValue(const ScaleSteps& steps, F32 value) {
  if (steps.meaning == ScaleSteps::kInteger) return value;
  if (steps.meaning == ScaleSteps::kE8M0) {
    return IntToFloat(MagnitudeBits(value)) * Splat(0x1p-23f) + Splat(1.0f);
  }
  const F32 normal = MaxOf(Magnitude(value),
                           (Magnitude(value) + Splat(0x1p-7f)) * Splat(0.5f));
  return IntToFloat(BitsOf(normal) - Splat(119 << 23)) * Splat(0x1p-20f);
}

// The steps of `unit` near those of `wanted` with the least error.
inline Fit BestSteps(const Codec& codec, const Block& block, const Fit& wanted,
                     const Fit& unit) {
  const ScaleSteps& steps = codec.steps;
  const auto step_near = [&](F32 step, float by) NARROWMM_LAMBDA {
    return Nearest(step + Splat(by), static_cast<float>(steps.least),
                   static_cast<float>(steps.most));
  };
  const F32 scale =
      StepOfValue(steps, wanted.scale * ReciprocalOrZero(unit.scale));
  const F32 shift = wanted.shift * ReciprocalOrZero(unit.shift);
  constexpr float kMoves[] = {0, -1, 1, -2, 2};
  const int scales = steps.least == steps.most ? 1 : 5;
  const int shifts = codec.layout.form == BlockForm::kOffset ? scales : 1;
  Fit best = {scale, shift, Splat(__builtin_inff())};
  for (int i = 0; i < scales * shifts; ++i) {
    Fit fit = {step_near(scale, kMoves[i % scales]),
               step_near(shift, kMoves[i / scales]), best.error};
    fit.error = block.Error(unit.scale * ValueOfStep(steps, fit.scale),
                            unit.shift * fit.shift);
    best = Better(best, fit);
  }
  return best;
}

inline void WriteLines(const BlockLayout& layout, const I32* quads,
                       std::byte* to) {
  ForEachConstant<9, 2>([&](auto bits) NARROWMM_LAMBDA {
    using Codes = BitCodes<decltype(bits)::value>;
    if (Codes::kBits != layout.code_bits) return;
    for (int64_t k = 0; k < layout.superblock; k += Codes::kGroup) {
      Codes::Encode(
          reinterpret_cast<const I32(&)[Codes::kGroup / 4]>(quads[k / 4]),
          to + CodeBytes(layout, k));
    }
  });
}

inline void FitLanes(const Codec& codec, const Levels& levels,
                     const float* weights, const float* importance,
                     int64_t lane, std::byte* to) {
  const BlockLayout& layout = codec.layout;
  const int64_t blocks = layout.superblock / layout.block;
  const auto block_at = [&](int64_t b) NARROWMM_LAMBDA {
    return Block(codec, levels, weights + b * layout.block * kPanelCols + lane,
                 importance + b * layout.block);
  };
  Fit wanted[kLongestSuperblock / kShortRun];
  Fit largest = {Splat(0.0f), Splat(0.0f), Splat(0.0f)};
  for (int64_t b = 0; b < blocks; ++b) {
    wanted[b] = block_at(b).BestFit();
    largest.scale = Larger(largest.scale, wanted[b].scale);
    largest.shift = Larger(largest.shift, wanted[b].shift);
  }

  const int halves = codec.source.halves;
  const int64_t byte_rows = layout.header_bytes - 2 * halves;
  const F32 furthest = Splat(static_cast<float>(
      codec.steps.least < 0 ? codec.steps.least : codec.steps.most));
  const Fit unit = {halves > 0 ? AsHalf(largest.scale / furthest) : Splat(1.0f),
                    AsHalf(largest.shift / furthest), largest.error};
  Float16* const half = reinterpret_cast<Float16*>(to) + lane;
  if (halves > 0) Store(half, unit.scale);
  // The types that have steps of shift subtract them.
  if (halves > 1) {
    Store(half + kPanelCols, byte_rows > 0 ? Negated(unit.shift) : unit.shift);
  }

  I32 quads[kLongestSuperblock / 4];
  uint8_t* const bytes =
      reinterpret_cast<uint8_t*>(to) + 2 * kPanelCols * halves + lane;
  for (int64_t b = 0; b < blocks; ++b) {
    const Fit steps = BestSteps(codec, block_at(b), wanted[b], unit);
    block_at(b).WriteCodes(unit.scale * ValueOfStep(codec.steps, steps.scale),
                           unit.shift * steps.shift,
                           quads + b * layout.block / 4);
    I32 byte = RoundToInt(steps.scale) & Splat(0xFF);
    if (byte_rows > blocks) {
      Store(bytes + (blocks + b) * kPanelCols, RoundToInt(steps.shift));
    } else if (halves > 1) {
      byte = byte | ShiftedLeft(RoundToInt(steps.shift), 4);
    }
    if (byte_rows > 0) Store(bytes + b * kPanelCols, byte);
  }
  WriteLines(layout, quads, to + HeaderBytes(layout) + 4 * lane);
}

inline void FitSuperblock(const Codec& codec, const Levels& levels,
                          const float* weights, const float* importance,
                          std::byte* to) {
  for (int64_t lane = 0; lane < kPanelCols; lane += kLanes) {
    FitLanes(codec, levels, weights, importance, lane, to);
  }
}

constexpr GgufFitKernels kKernels = {FitSuperblock};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(GgufFitKernels);
