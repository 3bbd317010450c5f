// The attention kernels, compiled once for each instruction set.

#include <cfloat>
#include <cstdint>

#include "narrowmm/attention/kernel.h"
#include "narrowmm/attention/tile-inl.h"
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
                   Float16* span) {
  const int64_t size = layout.size;
  for (int64_t r = 0, count = 0; r < rows; r += count) {
    const int64_t key = first + r;
    count = Least(kLanes - key % kLanes, rows - r);
    Float16* const to = span +
                        key / kLineHalves * kLineHalves * layout.padded_size +
                        key % kLineHalves;
    if (count == kLanes) {
      AppendKeys(keys + r * key_stride, key_stride, kLanes, size, to);
    } else {
      AppendKeys(keys + r * key_stride, key_stride, count, size, to);
    }
  }
  for (int64_t r = 0; r < rows; ++r) {
    Float16* const line = span + layout.values_at + (first + r) * kLineHalves;
    ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
      Store(line + i / kLineHalves * kLineHalves * kSpanKeys + i % kLineHalves,
            Load(values + r * value_stride + i, count));
    });
  }
}

NARROWMM_INLINE void Clear(HeadRow& row, int64_t size) {
  for (int64_t i = 0; i < RoundUp(size, 2 * kLanes); i += 2 * kLanes) {
    F32 zero = Splat(0.0f);
    // Or this becomes a call of memset.
    HideValue(zero);
    Store(row.values + i, zero);
    Store(row.values + i + kLanes, zero);
  }
}

inline void Start(const float* query, int64_t size, float scale, float sink,
                  HeadRow* scaled, HeadRow* total) {
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(scaled->values + i, Load(query + i, count) * Splat(scale));
  });
  Clear(*total, size);
  const bool absent = sink < -FLT_MAX;
  total->largest = absent ? -FLT_MAX : sink;
  total->weight = absent ? 0 : 1;
}

// Turns each row's scores into the terms of its softmax.
NARROWMM_INLINE void Weigh(const SpanTile& tile, HeadRow* scores) {
  // A loop for each step lets the CPU overlap one row's end with the next.
  const auto for_each_row = [&](auto step) NARROWMM_LAMBDA {
    for (int r = 0; r < tile.rows; ++r) {
      step(scores[r].values + tile.keys[r].begin, Size(tile.keys[r]),
           tile.parts[r]);
    }
  };
  if (tile.soft_cap != 0) {
    const F32 cap = Splat(tile.soft_cap);
    const F32 inverse = Splat(1 / tile.soft_cap);
    for_each_row([&](float* row, int64_t size, HeadRow&) NARROWMM_LAMBDA {
      ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
        Store(row + i, cap * Tanh(Load(row + i, count) * inverse), count);
      });
    });
  }
  for_each_row([](float* row, int64_t size, HeadRow& part)
                   NARROWMM_LAMBDA { part.largest = Largest(row, size); });
  for_each_row([](float* row, int64_t size, HeadRow& part) NARROWMM_LAMBDA {
    part.weight =
        static_cast<float>(SumOfExps<true>(row, size, part.largest, row));
  });
}

// A row may not touch a value that it does not see, even with a weight of 0: it
// might be NaN. So only the keys that all rows see go through the tile.
NARROWMM_INLINE void SumValues(const CacheLayout& layout, const SpanTile& tile,
                               Range common, int64_t lead,
                               const HeadRow* terms) {
  const auto add = [&](Range keys, bool accumulates, int first, int rows)
                       NARROWMM_LAMBDA {
                         Multiply({tile.span + layout.values_at,
                                   kSpanKeys * kLineHalves,
                                   keys,
                                   {0, layout.size},
                                   accumulates,
                                   lead},
                                  rows, terms + first, tile.parts + first);
                       };
  if (Size(common) <= 0) {
    for (int r = 0; r < tile.rows; ++r) {
      if (Size(tile.keys[r]) > 0) add(tile.keys[r], false, r, 1);
    }
    return;
  }
  bool begun = false;
  for (int r = 0; r < tile.rows; ++r) {
    begun |= tile.keys[r].begin < common.begin;
  }
  for (int r = 0; r < tile.rows && begun; ++r) {
    add({tile.keys[r].begin, common.begin}, false, r, 1);
  }
  add(common, begun, 0, tile.rows);
  for (int r = 0; r < tile.rows; ++r) {
    if (tile.keys[r].end > common.end) {
      add({common.end, tile.keys[r].end}, true, r, 1);
    }
  }
}

inline void Attend(const CacheLayout& layout, const SpanTile& tile) {
  Range any = {kSpanKeys, 0};
  Range common = {0, kSpanKeys};
  for (int r = 0; r < tile.rows; ++r) {
    const Range keys = tile.keys[r];
    common = Intersection(common, keys);
    if (Size(keys) == 0) continue;
    any = {Least(any.begin, keys.begin), Most(any.end, keys.end)};
  }
  // The keys fetch the values, and the values the next span's keys.
  const Float16* const values = tile.span + layout.values_at;
  const auto lead = [&](const Float16* from, const Float16* to)
                        NARROWMM_LAMBDA -> int64_t {
    return tile.next_span == nullptr ? 0 : (to - from) * sizeof(Float16);
  };
  HeadRow scores[kTileRows];
  Multiply({tile.span,
            layout.padded_size * kLineHalves,
            {0, layout.size},
            any,
            false,
            lead(tile.span, values)},
           tile.rows, tile.queries, scores);
  Weigh(tile, scores);
  SumValues(layout, tile, common, lead(values, tile.next_span), scores);
}

inline void Join(const HeadRow* parts, int rows, int64_t size,
                 HeadRow* totals) {
  for (int r = 0; r < rows; ++r) {
    const HeadRow& part = parts[r];
    HeadRow& total = totals[r];
    if (part.weight == 0) continue;
    const float largest =
        part.largest > total.largest ? part.largest : total.largest;
    const F32 kept = Exp(Splat(total.largest - largest));
    const F32 added = Exp(Splat(part.largest - largest));
    for (int64_t i = 0; i < size; i += kLanes) {
      Store(total.values + i,
            Fma(Load(part.values + i), added, Load(total.values + i) * kept));
    }
    float weight[kLanes];
    Store(weight, Fma(Splat(part.weight), added, Splat(total.weight) * kept));
    total.largest = largest;
    total.weight = weight[0];
  }
}

inline void Finish(const HeadRow& total, int64_t size, float* out) {
  const F32 scale = Splat(total.weight == 0 ? 0 : 1 / total.weight);
  ForEachVector(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    Store(out + i, Load(total.values + i) * scale, count);
  });
}

constexpr AttentionKernels kKernels = {kTileRows, Append, Start,
                                       Attend,    Join,   Finish};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AttentionKernels);
