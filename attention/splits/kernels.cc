// The kernels of kernel.h, compiled once for each instruction set.

#include <cfloat>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/scores-inl.h"
#include "narrowmm/attention/splits/kernel.h"
#include "narrowmm/attention/splits/tile-inl.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/shuffles-inl.h"
#include "narrowmm/internal/math/softmax-inl.h"

NARROWMM_BEGIN_KERNELS

// Transposes up to a vector's worth of keys into the lanes at `to`.
NARROWMM_INLINE void AppendKeys(const float* keys, int64_t stride, int64_t rows,
                                int64_t size, Float16* to) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    F32 square[kLanes];
    Unrolled<kLanes>([&](int r) NARROWMM_LAMBDA {
      square[r] = Load(keys + Least(r, rows - 1) * stride + i, count);
    });
    Transpose(square);
    // Lines past `size` are padding.
    Unrolled<kLanes>([&](int c) NARROWMM_LAMBDA {
      Store(to + (i + c) * kLineHalves, square[c], rows);
    });
  });
}

inline void Append(const CacheLayout& layout, const float* keys,
                   int64_t key_stride, const float* values,
                   int64_t value_stride, int64_t rows, int64_t first,
                   Float16* split) {
  const int64_t size = layout.size;
  for (int64_t r = 0, count = 0; r < rows; r += count) {
    const int64_t key = first + r;
    count = Least(kLanes - key % kLanes, rows - r);
    Float16* const to = split +
                        key / kLineHalves * kLineHalves * layout.padded_size +
                        key % kLineHalves;
    if (count == kLanes) {
      AppendKeys(keys + r * key_stride, key_stride, kLanes, size, to);
    } else {
      AppendKeys(keys + r * key_stride, key_stride, count, size, to);
    }
  }
  for (int64_t r = 0; r < rows; ++r) {
    Float16* const line = split + layout.values_at + (first + r) * kLineHalves;
    ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      Store(line + i / kLineHalves * kLineHalves * kSplitKeys + i % kLineHalves,
            Load(values + r * value_stride + i, count));
    });
  }
}

inline void Scale(const float* query, int64_t size, float scale,
                  HeadRow* scaled) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(scaled->values + i, Load(query + i, count) * Splat(scale));
  });
}

inline void Start(int64_t size, float sink, HeadTotal* total) {
  total->weight = 0;
  if (sink < -FLT_MAX) return;
  __builtin_memset(total->values, 0, size * sizeof(double));
  total->weight = 1;
  total->level = sink;
}

inline Range ReadBiases(KvType type, const std::byte* from, Range keys,
                        float slope, HeadRow* biases) {
  float* const own = biases->values;
  const auto read = [&]() NARROWMM_LAMBDA {
    WithElements(type, from, [&](const auto* row) NARROWMM_LAMBDA {
      ScaleBiases(row + keys.begin, Size(keys), slope, own);
    });
  };
  read();
  I32 shown = Splat(0);
  ForEachVector(Size(keys), [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 is_shown = IfHidden(Load(own + i), Splat(0.0f), Splat(1.0f));
    shown = shown | BitsOf(KeepFirst(is_shown, count, Splat(0.0f)));
  });
  if (MaxLane(shown) == 0) return {0, 0};
  while (own[Size(keys) - 1] < -FLT_MAX) --keys.end;
  int64_t hidden = 0;
  while (own[hidden] < -FLT_MAX) ++hidden;
  keys.begin += hidden;
  if (hidden > 0) read();
  return keys;
}

// Turns each row's scores into the terms of its softmax.
NARROWMM_INLINE void Weigh(const SplitTile& tile, HeadRow* scores) {
  // A loop for each step lets the CPU overlap one row's end with the next.
  const auto for_each_row = [&](auto step) NARROWMM_LAMBDA {
    for (int r = 0; r < tile.rows; ++r) {
      step(scores[r].values + tile.keys[r].begin, Size(tile.keys[r]),
           tile.partials[r]);
    }
  };
  if (tile.soft_cap != 0) {
    for_each_row([&](float* row, int64_t size, HeadRow&)
                     NARROWMM_LAMBDA { CapScores(tile.soft_cap, size, row); });
  }
  for (int r = 0; r < tile.rows && tile.biases != nullptr; ++r) {
    AddBiases(tile.biases[r].values, 1, Size(tile.keys[r]),
              scores[r].values + tile.keys[r].begin);
  }
  for_each_row([](float* row, int64_t size, HeadRow& partial)
                   NARROWMM_LAMBDA { partial.largest = Largest(row, size); });
  for_each_row([](float* row, int64_t size, HeadRow& partial) NARROWMM_LAMBDA {
    partial.weight =
        static_cast<float>(SumOfExps<true>(row, size, partial.largest, row));
  });
}

// One chain for each row, over the keys that it sees in `half`. A row may not
// touch any other value, even with a weight of 0: it might be NaN. So only the
// keys that all rows see go through the tile.
inline void SumHalf(const CacheLayout& layout, const SplitTile& tile,
                    Range half, int64_t lead, const HeadRow* terms,
                    HeadRow* sums) {
  const auto add = [&](Range keys, bool accumulates, int first, int rows)
                       NARROWMM_LAMBDA {
                         Multiply({tile.split + layout.values_at,
                                   kSplitKeys * kLineHalves,
                                   keys,
                                   {0, layout.size},
                                   accumulates,
                                   lead},
                                  rows, terms + first, sums + first);
                       };
  Range keys[kTileRows];
  Range common = half;
  for (int r = 0; r < tile.rows; ++r) {
    keys[r] = Intersection(tile.keys[r], half);
    common = Intersection(common, keys[r]);
  }
  if (Size(common) <= 0) {
    for (int r = 0; r < tile.rows; ++r) {
      if (Size(keys[r]) > 0) add(keys[r], false, r, 1);
    }
    return;
  }
  bool begun = false;
  for (int r = 0; r < tile.rows; ++r) begun |= keys[r].begin < common.begin;
  for (int r = 0; r < tile.rows && begun; ++r) {
    add({keys[r].begin, common.begin}, false, r, 1);
  }
  add(common, begun, 0, tile.rows);
  for (int r = 0; r < tile.rows; ++r) {
    if (keys[r].end > common.end) add({common.end, keys[r].end}, true, r, 1);
  }
}

// A mask may hide keys between those that a row sees. If one of their values
// has spoilt the row's sums, this makes them again from the others alone.
inline void SumAroundHoles(const CacheLayout& layout, const SplitTile& tile,
                           Range half, const HeadRow* terms, HeadRow* sums) {
  for (int r = 0; r < tile.rows; ++r) {
    const Range keys = Intersection(tile.keys[r], half);
    if (Size(keys) <= 0 || AllFinite(sums[r].values, layout.size)) continue;
    __builtin_memset(sums[r].values, 0, sizeof(sums[r].values));
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      if (tile.biases[r].values[key - tile.keys[r].begin] < -FLT_MAX) continue;
      Multiply({tile.split + layout.values_at,
                kSplitKeys * kLineHalves,
                {key, key + 1},
                {0, layout.size},
                /*accumulates=*/true,
                /*lead=*/0},
               1, terms + r, sums + r);
    }
  }
}

NARROWMM_INLINE void SumValues(const CacheLayout& layout, const SplitTile& tile,
                               int64_t lead, const HeadRow* terms) {
  constexpr int64_t kMiddle = kSplitKeys / 2;
  HeadRow later[kTileRows];
  SumHalf(layout, tile, {0, kMiddle}, lead, terms, tile.partials);
  SumHalf(layout, tile, {kMiddle, kSplitKeys}, lead, terms, later);
  if (tile.biases != nullptr) {
    SumAroundHoles(layout, tile, {0, kMiddle}, terms, tile.partials);
    SumAroundHoles(layout, tile, {kMiddle, kSplitKeys}, terms, later);
  }
  for (int r = 0; r < tile.rows; ++r) {
    if (tile.keys[r].end <= kMiddle) continue;
    const bool has_both = tile.keys[r].begin < kMiddle;
    float* const sums = tile.partials[r].values;
    for (int64_t i = 0; i < layout.size; i += kLanes) {
      Store(sums + i, Load(later[r].values + i) +
                          (has_both ? Load(sums + i) : Splat(0.0f)));
    }
  }
}

inline void Attend(const CacheLayout& layout, const SplitTile& tile) {
  Range any = {kSplitKeys, 0};
  for (int r = 0; r < tile.rows; ++r) {
    const Range keys = tile.keys[r];
    if (Size(keys) == 0) continue;
    any = {Least(any.begin, keys.begin), Most(any.end, keys.end)};
  }
  // The keys fetch the values, and the values the next split's keys.
  const Float16* const values = tile.split + layout.values_at;
  const auto lead = [&](const Float16* from, const Float16* to)
                        NARROWMM_LAMBDA -> int64_t {
    return tile.next_split == nullptr ? 0 : (to - from) * sizeof(Float16);
  };
  HeadRow scores[kTileRows];
  Multiply({tile.split,
            layout.padded_size * kLineHalves,
            {0, layout.size},
            any,
            false,
            lead(tile.split, values)},
           tile.rows, tile.queries, scores);
  Weigh(tile, scores);
  SumValues(layout, tile, lead(values, tile.next_split), scores);
}

// The compiler vectorizes the loops in f64, here and in Finish.
NARROWMM_INLINE void JoinRow(const HeadRow& partial, int64_t size,
                             HeadTotal& total) {
  if (total.weight == 0) {
    for (int64_t i = 0; i < size; ++i) total.values[i] = partial.values[i];
    total.weight = partial.weight;
    total.level = partial.largest;
    return;
  }
  const float rise = partial.largest - total.level;
  const bool moves = rise > kMostRise;
  float factor[kLanes];
  Store(factor, Exp(Splat(moves ? -rise : rise)));
  const double kept = moves ? factor[0] : 1;
  const double added = moves ? 1 : factor[0];
  for (int64_t i = 0; i < size; ++i) {
    total.values[i] = total.values[i] * kept + partial.values[i] * added;
  }
  total.weight = total.weight * kept + partial.weight * added;
  if (moves) total.level = partial.largest;
}

inline void Join(const HeadRow* partials, int rows, int64_t size,
                 HeadTotal* totals) {
  for (int r = 0; r < rows; ++r) {
    if (partials[r].weight != 0) JoinRow(partials[r], size, totals[r]);
  }
}

inline void Finish(const HeadTotal& total, int64_t size, float* out) {
  if (total.weight == 0) {
    __builtin_memset(out, 0, size * sizeof(float));
    return;
  }
  const double scale = 1 / total.weight;
  for (int64_t i = 0; i < size; ++i) {
    out[i] = static_cast<float>(total.values[i] * scale);
  }
}

constexpr AttentionKernels kKernels = {kTileRows,  Append, Scale, Start,
                                       ReadBiases, Attend, Join,  Finish};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AttentionKernels);
