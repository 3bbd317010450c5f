// The recurrent kernels, compiled once for each instruction set.

#include <cstdint>

#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/transpose-inl.h"
#include "narrowmm/recurrent/kernel.h"

NARROWMM_BEGIN_KERNELS

// Tokens' rows are too far apart for the CPU to fetch the next by itself.
constexpr int64_t kTokensAhead = 2;

template <typename T>
NARROWMM_INLINE void PrefetchRow(Strided<T> matrix, int64_t row, int64_t first,
                                 int64_t count) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(matrix.data) +
                          (row * matrix.stride + first) * sizeof(float);
  for (size_t i = 0; i < count * sizeof(float); i += kCacheLine) {
    Prefetch(start + i);
  }
}

// Some rows of a matrix, from `first` on, as a line for each column.
template <int64_t kWidth, int64_t kMostLines>
struct Lines {
  NARROWMM_INLINE void Read(Strided<const float> from, int64_t first,
                            int64_t rows, int64_t cols) {
    for (int64_t r = 0; r < rows && cols > 0; r += kLanes) {
      RowsToLines<kWidth>(from.At(first + r), from.stride,
                          Least(kLanes, rows - r), cols, &at[0][r]);
    }
  }

  NARROWMM_INLINE void Write(Strided<float> to, int64_t first, int64_t rows,
                             int64_t cols, int64_t first_line = 0) const {
    for (int64_t r = 0; r < rows && cols > 0; r += kLanes) {
      LinesToRows<kWidth>(&at[first_line][r], Least(kLanes, rows - r), cols,
                          to.At(first + r), to.stride);
    }
  }

  alignas(kCacheLine) float at[kMostLines][kWidth];
};

inline void Convolve(const Recurrence& recurrence,
                     const ConvolutionArgs& args) {
  constexpr int64_t kWidth = 256;
  const auto [tokens, channels, past, x, state, next_state, y] = recurrence;
  Lines<kWidth, kMostTaps> weights;
  // The last inputs. Each token moves them down by a line.
  Lines<kWidth, kMostTaps> inputs;
  for (int64_t first = 0; first < channels; first += kWidth) {
    const int64_t width = Least(kWidth, channels - first);
    weights.Read(args.weights, first, width, past + 1);
    inputs.Read(state, first, width, past);
    for (int64_t t = 0; t < tokens; ++t) {
      PrefetchRow(x, t + kTokensAhead, first, width);
      const float* const from = x.At(t, first);
      float* const to = y.At(t, first);
      const int64_t last = past;
      ForEachVector(width, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
        F32 sum = args.bias != nullptr ? Load(args.bias + first + i, count)
                                       : Splat(0.0f);
        Store(&inputs.at[last][i], Load(from + i, count));
        F32 input = Load(&inputs.at[0][i]);
        for (int64_t tap = 0; tap < last; ++tap) {
          sum = Fma(Load(&weights.at[tap][i]), input, sum);
          input = Load(&inputs.at[tap + 1][i]);
          Store(&inputs.at[tap][i], input);
        }
        Store(to + i, Fma(Load(&weights.at[last][i]), input, sum), count);
      });
    }
    inputs.Write(next_state, first, width, past);
  }
}

// The other two take up to this many vectors of rows at a time, which stay in
// L1. With Dot's two chains, that hides the latency of an FMA.
constexpr int kMostVectors = 2;
constexpr int64_t kBlockRows = kMostVectors * kLanes;
using Block = Lines<kBlockRows, kMostStateCols>;

template <int kVectors>
class Dot {
 public:
  NARROWMM_INLINE Dot() {
    ForEachInTile<2, kVectors>([&](int parity, int v) NARROWMM_LAMBDA {
      sums_[parity][v] = Splat(0.0f);
    });
  }
  NARROWMM_INLINE void Add(int parity, int v, F32 a, F32 b) {
    sums_[parity][v] = Fma(a, b, sums_[parity][v]);
  }
  NARROWMM_INLINE F32 operator[](int v) const {
    return sums_[0][v] + sums_[1][v];
  }

 private:
  F32 sums_[2][kVectors];
};

// Calls body(column, its parity, vector).
template <int kVectors, typename Body>
NARROWMM_INLINE void ForEachColumn(int64_t cols, Body body) {
  int64_t i = 0;
  for (; i + 2 <= cols; i += 2) {
    ForEachInTile<2, kVectors>([&](int parity, int v) NARROWMM_LAMBDA {
      body(i + parity, parity, v);
    });
  }
  if (i == cols) return;
  Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA { body(i, 0, v); });
}

// Calls advance(block, first, rows, vectors) for each block of the state, which
// is to take it through the tokens. `vectors` is an std::integral_constant.
template <typename Advance>
NARROWMM_INLINE void ForEachBlock(const Recurrence& recurrence,
                                  Advance advance) {
  Block block;
  for (int64_t first = 0; first < recurrence.rows; first += kBlockRows) {
    const int64_t rows = Least(kBlockRows, recurrence.rows - first);
    block.Read(recurrence.state, first, rows, recurrence.cols);
    for (int64_t r = 0; r < kBlockRows; ++r) {
      PrefetchRow(recurrence.state, first + kBlockRows + r, 0, recurrence.cols);
    }
    if (rows > kLanes) {
      advance(block, first, rows, std::integral_constant<int, 2>());
    } else {
      advance(block, first, rows, std::integral_constant<int, 1>());
    }
    block.Write(recurrence.next_state, first, rows, recurrence.cols);
  }
}

// What a token's decay and key give for each column.
struct Decayed {
  NARROWMM_INLINE void Fill(const DeltaRuleArgs& args, int64_t token,
                            int64_t cols) {
    const float* const logs = args.log_decays.At(token);
    const F32 common = ExpOfAny(Splat(logs[0]));
    ForEachVector(cols, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      const F32 decay =
          args.decays_by_column ? ExpOfAny(Load(logs + i, count)) : common;
      Store(decays + i, decay);
      Store(keys + i, decay * Load(args.keys.At(token, i), count));
    });
  }

  alignas(kCacheLine) float decays[kMostStateCols];
  alignas(kCacheLine) float keys[kMostStateCols];
};

// One pass over the block for each token, which also forms the next one's
// product with the state.
template <int kVectors>
void AdvanceDeltaRule(const Recurrence& recurrence, const DeltaRuleArgs& args,
                      int64_t first, int64_t rows, Block& block) {
  const int64_t cols = recurrence.cols;
  const F32 scale =
      Splat(static_cast<float>(1 / __builtin_sqrt(static_cast<double>(cols))));
  const auto count = [&](int v) NARROWMM_LAMBDA {
    return Least(kLanes, rows - v * kLanes);
  };
  Decayed decayed[2];
  decayed[0].Fill(args, 0, cols);
  Dot<kVectors> recalled;
  ForEachColumn<kVectors>(
      cols, [&](int64_t i, int parity, int v) NARROWMM_LAMBDA {
        recalled.Add(parity, v, Load(&block.at[i][v * kLanes]),
                     Splat(decayed[0].keys[i]));
      });
  for (int64_t t = 0; t < recurrence.tokens; ++t) {
    PrefetchRow(args.queries, t + kTokensAhead, 0, cols);
    PrefetchRow(args.keys, t + kTokensAhead + 1, 0, cols);
    PrefetchRow(recurrence.x, t + kTokensAhead, first, rows);
    PrefetchRow(recurrence.y, t + kTokensAhead, first, rows);
    const Decayed& now = decayed[t & 1];
    Decayed& next = decayed[~t & 1];
    next.Fill(args, Least(t + 1, recurrence.tokens - 1), cols);
    F32 deltas[kVectors];
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      const F32 value = Load(recurrence.x.At(t, first + v * kLanes), count(v));
      deltas[v] = (value - recalled[v]) * Splat(*args.rates.At(t));
    });
    const float* const query = args.queries.At(t);
    const float* const key = args.keys.At(t);
    Dot<kVectors> out;
    recalled = Dot<kVectors>();
    ForEachColumn<kVectors>(
        cols, [&](int64_t i, int parity, int v) NARROWMM_LAMBDA {
          float* const at = &block.at[i][v * kLanes];
          const F32 s =
              Fma(Load(at), Splat(now.decays[i]), deltas[v] * Splat(key[i]));
          out.Add(parity, v, s, Splat(query[i]));
          recalled.Add(parity, v, s, Splat(next.keys[i]));
          Store(at, s);
        });
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      Store(recurrence.y.At(t, first + v * kLanes), out[v] * scale, count(v));
    });
  }
}

inline void DeltaRule(const Recurrence& recurrence, const DeltaRuleArgs& args) {
  ForEachBlock(recurrence, [&](Block& block, int64_t first, int64_t rows,
                               auto vectors) NARROWMM_LAMBDA {
    if (recurrence.tokens == 0) return;
    AdvanceDeltaRule<vectors>(recurrence, args, first, rows, block);
  });
}

template <int kVectors, bool kDecaysByColumn>
void AdvanceScan(const Recurrence& recurrence, const ScanArgs& args,
                 int64_t first, int64_t rows, Block& block) {
  constexpr int64_t kRows = kVectors * kLanes;
  const int64_t cols = recurrence.cols;
  const auto count = [&](int v) NARROWMM_LAMBDA {
    return Least(kLanes, rows - v * kLanes);
  };
  int64_t heads[kRows];
  Lines<kRows, kDecaysByColumn ? kMostStateCols : 1> a;
  for (int64_t r = 0; r < kRows; ++r) {
    heads[r] = (args.first_row + first + Least(r, rows - 1)) / args.head_size;
    for (int64_t i = 0; i < (kDecaysByColumn ? cols : 1); ++i) {
      a.at[i][r] = *args.a.At(heads[r], i);
    }
  }
  for (int64_t t = 0; t < recurrence.tokens; ++t) {
    PrefetchRow(args.b, t + kTokensAhead, 0, cols);
    PrefetchRow(args.c, t + kTokensAhead, 0, cols);
    PrefetchRow(recurrence.x, t + kTokensAhead, first, rows);
    PrefetchRow(recurrence.y, t + kTokensAhead, first, rows);
    alignas(kCacheLine) float steps[kRows];
    for (int64_t r = 0; r < kRows; ++r) steps[r] = *args.steps.At(t, heads[r]);
    F32 dt[kVectors];
    F32 inputs[kVectors];
    F32 decays[kVectors];
    const auto decay = [&](int64_t i, int v) NARROWMM_LAMBDA {
      return ExpOfAny(dt[v] * Load(&a.at[i][v * kLanes]));
    };
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      dt[v] = Softplus(Load(steps + v * kLanes));
      inputs[v] =
          Load(recurrence.x.At(t, first + v * kLanes), count(v)) * dt[v];
      decays[v] = decay(0, v);
    });
    const float* const b = args.b.At(t);
    const float* const c = args.c.At(t);
    Dot<kVectors> out;
    ForEachColumn<kVectors>(
        cols, [&](int64_t i, int parity, int v) NARROWMM_LAMBDA {
          float* const at = &block.at[i][v * kLanes];
          const F32 h = Fma(Load(at), kDecaysByColumn ? decay(i, v) : decays[v],
                            inputs[v] * Splat(b[i]));
          out.Add(parity, v, h, Splat(c[i]));
          Store(at, h);
        });
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      Store(recurrence.y.At(t, first + v * kLanes), out[v], count(v));
    });
  }
}

inline void Scan(const Recurrence& recurrence, const ScanArgs& args) {
  ForEachBlock(recurrence, [&](Block& block, int64_t first, int64_t rows,
                               auto vectors) NARROWMM_LAMBDA {
    if (args.decays_by_column) {
      AdvanceScan<vectors, true>(recurrence, args, first, rows, block);
    } else {
      AdvanceScan<vectors, false>(recurrence, args, first, rows, block);
    }
  });
}

constexpr RecurrentKernels kKernels = {Convolve, DeltaRule, Scan};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(RecurrentKernels);
