// The rowwise kernels, compiled once for each instruction set.

#include <cfloat>
#include <cstdint>

#include "narrowmm/internal/math/doubles.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/shuffles-inl.h"
#include "narrowmm/internal/math/softmax-inl.h"
#include "narrowmm/rowwise/kernel.h"

NARROWMM_BEGIN_KERNELS

// y[i] = value(i, count), a vector at a time.
template <typename Value>
NARROWMM_INLINE void Fill(float* y, int64_t size, Value value) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    Unrolled<4>([&](int v) NARROWMM_LAMBDA {
      Store(y + i + v * kLanes, value(i + v * kLanes, kLanes));
    });
  }
  ForEachVector(size - i, [&](int64_t j, int64_t count) NARROWMM_LAMBDA {
    Store(y + i + j, value(i + j, count), count);
  });
}

inline void Add(const float* a, const float* b, float* sum, int64_t size) {
  Fill(sum, size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    return Load(a + i, count) + Load(b + i, count);
  });
}

// `square` is the variance plus epsilon.
NARROWMM_INLINE float ScaleFor(double square) {
  // An infinity would otherwise pass for a row of zeros.
  if (!(square <= DBL_MAX)) return __builtin_nanf("");
  if (square <= 0) return 0;
  const double scale = 1 / __builtin_sqrt(square);
  return scale < FLT_MAX ? static_cast<float>(scale) : FLT_MAX;
}

// Whether the squares that made it have neither overflowed nor vanished in f32.
NARROWMM_INLINE bool IsInRange(double square) {
  return square >= FLT_MIN && square <= DBL_MAX;
}

// Writes x times the power of two that brings its largest value near 1, which
// changes no norm. Returns the epsilon that goes with that.
[[gnu::noinline]] inline double Rescale(const NormArgs& args, const float* x,
                                        float* y) {
  constexpr int32_t kBias = 127;
  const int32_t exponent =
      __builtin_bit_cast(int32_t, LargestMagnitude(x, args.size)) >> 23;
  const float factor = __builtin_bit_cast(
      float, static_cast<int32_t>(Most(2 * kBias - exponent, 1) << 23));
  Fill(y, args.size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    return Load(x + i, count) * Splat(factor);
  });
  return double{args.epsilon} * factor * factor;
}

template <typename Normalize>
NARROWMM_INLINE void StoreNorm(const NormArgs args, const float* x, float* y,
                               Normalize normalize) {
  const auto with = [&](auto finish) NARROWMM_LAMBDA {
    Fill(y, args.size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      return finish(normalize(Load(x + i, count)), i, count);
    });
  };
  if (args.gains != nullptr && args.bias != nullptr) {
    with([&](F32 t, int64_t i, int64_t count) NARROWMM_LAMBDA {
      return Fma(t, Load(args.gains + i, count), Load(args.bias + i, count));
    });
  } else if (args.gains != nullptr) {
    with([&](F32 t, int64_t i, int64_t count)
             NARROWMM_LAMBDA { return t * Load(args.gains + i, count); });
  } else if (args.bias != nullptr) {
    with([&](F32 t, int64_t i, int64_t count)
             NARROWMM_LAMBDA { return t + Load(args.bias + i, count); });
  } else {
    with([&](F32 t, int64_t, int64_t) NARROWMM_LAMBDA { return t; });
  }
}

NARROWMM_INLINE double MeanSquare(const float* x, int64_t size) {
  const double share = 1 / static_cast<double>(size);
  return share *
         SumInFixedOrder(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
           const F32 v = Load(x + i, count);
           return v * v;
         });
}

inline void RmsNorm(const NormArgs& args, const float* x, float* y) {
  double square = MeanSquare(x, args.size) + args.epsilon;
  if (!IsInRange(square)) {
    const double epsilon = Rescale(args, x, y);
    x = y;
    square = MeanSquare(x, args.size) + epsilon;
  }
  const F32 scale = Splat(ScaleFor(square));
  StoreNorm(args, x, y, [&](F32 v) NARROWMM_LAMBDA { return v * scale; });
}

inline void L2Norm(const NormArgs& args, const float* x, float* y) {
  const auto size = static_cast<double>(args.size);
  double square = MeanSquare(x, args.size) * size;
  double least = double{args.epsilon} * args.epsilon;
  if (!IsInRange(square)) {
    least = Rescale(args, x, y) * args.epsilon;
    x = y;
    square = MeanSquare(x, args.size) * size;
  }
  const F32 scale = Splat(ScaleFor(square < least ? least : square));
  StoreNorm(args, x, y, [&](F32 v) NARROWMM_LAMBDA { return v * scale; });
}

struct Moments {
  double mean;
  double variance;
};

template <typename Value>
NARROWMM_INLINE Moments MomentsOf(int64_t size, Value value) {
  const double share = 1 / static_cast<double>(size);
  const double mean = share * SumInFixedOrder(size, value);
  const double squares =
      SumInFixedOrder(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
        const F32 v = value(i, count);
        return v * v;
      });
  return {mean, share * squares - mean * mean};
}

// The moments of x - center, for a center that it chooses.
NARROWMM_INLINE Moments CenteredMoments(const float* x, int64_t size,
                                        float& center) {
  Moments moments =
      MomentsOf(size, [&](int64_t i, int64_t count)
                          NARROWMM_LAMBDA { return Load(x + i, count); });
  // The variance cancels unless the center is within a deviation of the mean.
  // The float nearest to the mean always is, and two moves reach that.
  center = 0;
  for (int move = 0; move < 2 && moments.mean * moments.mean > moments.variance;
       ++move) {
    center = static_cast<float>(center + moments.mean);
    moments = MomentsOf(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      return KeepFirst(Load(x + i, count) - Splat(center), count, Splat(0.0f));
    });
  }
  return moments;
}

inline void LayerNorm(const NormArgs& args, const float* x, float* y) {
  float center = 0;
  Moments moments = CenteredMoments(x, args.size, center);
  double epsilon = args.epsilon;
  if (!IsInRange(moments.variance + epsilon)) {
    epsilon = Rescale(args, x, y);
    x = y;
    moments = CenteredMoments(x, args.size, center);
  }
  const float scale = ScaleFor(moments.variance + epsilon);
  const F32 shift = Splat(static_cast<float>(-moments.mean) * scale);
  StoreNorm(args, x, y, [&](F32 v) NARROWMM_LAMBDA {
    return Fma(v - Splat(center), Splat(scale), shift);
  });
}

inline void Softmax(const float* x, float* y, int64_t size) {
  const double sum = SumOfExps<true>(x, size, Largest(x, size), y);
  const F32 scale = Splat(sum == 0 ? 0 : static_cast<float>(1 / sum));
  Fill(y, size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    return Load(y + i, count) * scale;
  });
}

inline void LogSoftmax(const float* x, float* y, int64_t size) {
  const float largest = Largest(x, size);
  const double sum = SumOfExps<false>(x, size, largest, nullptr);
  // The sum is otherwise 0 or NaN, and either serves as it is.
  const F32 log = Splat(static_cast<float>(sum >= 1 ? Log(sum) : sum));
  Fill(y, size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    return (Load(x + i, count) - Splat(largest)) - log;
  });
}

// A value's rank is the number of those that precede it. Counting them takes no
// branch, which for a router's scores is much faster than sorting.
inline void SelectByRank(const float* x, int64_t size, float sign, int32_t* top,
                         int64_t k) {
  // These are integers, which add sooner.
  const F32 zero = FromBits(Splat(0));
  const F32 one = FromBits(Splat(1));
  alignas(kCacheLine) float keys[kMostRanked];
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(keys + i,
          MaxOf(Load(x + i, count) * Splat(sign), Splat(-__builtin_inff())));
  });
  for (int64_t first = 0; first < size; first += kLanes) {
    const int64_t end = Least(first + kLanes, size);
    const F32 own = Load(keys + first);
    const auto if_above = [&](int64_t j) NARROWMM_LAMBDA {
      return IfLess(own, Splat(keys[j]), one, zero);
    };
    const auto unless_below = [&](int64_t j) NARROWMM_LAMBDA {
      return IfLess(Splat(keys[j]), own, zero, one);
    };
    I32 sum = Splat(0);
    const auto add = [&](F32 term)
                         NARROWMM_LAMBDA { sum = sum + BitsOf(term); };
    for (int64_t j = 0; j < first; ++j) add(unless_below(j));
    for (int64_t j = first; j < end; ++j) {
      add(KeepFirst(if_above(j), j - first + 1, unless_below(j)));
    }
    for (int64_t j = end; j < size; ++j) add(if_above(j));
    int32_t ranks[kLanes];
    Store(ranks, sum);
    for (int64_t i = first; i < end; ++i) {
      if (ranks[i - first] < k) top[ranks[i - first]] = static_cast<int32_t>(i);
    }
  }
}

// The position that each of some entries follows.
NARROWMM_INLINE I32 PositionsOf(const RopeArgs& args, const int32_t* positions,
                                int64_t first, int64_t count) {
  if (args.axes == nullptr) return Splat(positions[0]);
  const I32 axes = Load(args.axes + first, count);
  I32 chosen = Splat(0);
  Unrolled<kRopeAxes>([&](int axis) NARROWMM_LAMBDA {
    const I32 follows = Splat(0) - (ShiftedRight(axes, axis) & Splat(1));
    chosen = chosen | (Splat(positions[axis]) & follows);
  });
  return chosen;
}

// Calls turn(first, count, angles) for each vector of the table's `entries` in
// each head, and copies what does not turn. It goes head after head, since the
// CPU prefetches rows only if they are read in order.
template <typename Turn>
NARROWMM_INLINE void ForEachAngle(const RopeArgs args, int64_t entries,
                                  const int32_t* positions, const float* x,
                                  float* y, Turn turn) {
  alignas(kCacheLine) float sines[kMostAngles];
  alignas(kCacheLine) float cosines[kMostAngles];
  ForEachVector(entries, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const I32 position = PositionsOf(args, positions, i, count);
    const SineAndCosine angles = OfAngle(
        Load(args.whole + i, count) * position +
        RoundToInt(Load(args.fraction + i, count) * IntToFloat(position)));
    Store(sines + i, angles.sine * Splat(args.magnitude));
    Store(cosines + i, angles.cosine * Splat(args.magnitude));
  });
  const int64_t cols = args.heads * args.head_size;
  for (int64_t head = args.first_rotated; head < cols; head += args.head_size) {
    ForEachVector(entries, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      turn(head + i, count, {Load(sines + i), Load(cosines + i)});
    });
  }
  if (x == y || args.rotated == args.head_size) return;
  const int64_t end = args.first_rotated + args.rotated;
  for (int64_t head = 0; head < cols; head += args.head_size) {
    __builtin_memcpy(y + head, x + head, args.first_rotated * sizeof(float));
    __builtin_memcpy(y + head + end, x + head + end,
                     (args.head_size - end) * sizeof(float));
  }
}

inline void TurnNeighbours(const RopeArgs& args, const int32_t* positions,
                           const float* x, float* y) {
  static constexpr float kSigns[16] = {-1, 1, -1, 1, -1, 1, -1, 1,
                                       -1, 1, -1, 1, -1, 1, -1, 1};
  const F32 signs = Load(kSigns);
  ForEachAngle(args, args.rotated, positions, x, y,
               [&](int64_t col, int64_t count, const SineAndCosine& angles)
                   NARROWMM_LAMBDA {
                     const F32 v = Load(x + col, count);
                     Store(y + col,
                           Fma(v, angles.cosine,
                               NeighboursSwapped(v) * (angles.sine * signs)),
                           count);
                   });
}

inline void TurnHalves(const RopeArgs& args, const int32_t* positions,
                       const float* x, float* y) {
  const int64_t pairs = args.rotated / 2;
  ForEachAngle(
      args, pairs, positions, x, y,
      [&](int64_t col, int64_t count,
          const SineAndCosine& angles) NARROWMM_LAMBDA {
        const F32 a = Load(x + col, count);
        const F32 b = Load(x + col + pairs, count);
        Store(y + col, Fma(a, angles.cosine, b * Negated(angles.sine)), count);
        Store(y + col + pairs, Fma(b, angles.cosine, a * angles.sine), count);
      });
}

constexpr RowwiseKernels kKernels = {
    Add,        RmsNorm,        LayerNorm,  L2Norm,      Softmax,
    LogSoftmax, TurnNeighbours, TurnHalves, SelectByRank};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(RowwiseKernels);
