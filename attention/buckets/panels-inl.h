// Packing keys and values into panels. In both products, a line's lanes are
// outputs and its index is summed over.

#ifndef NARROWMM_ATTENTION_BUCKETS_PANELS_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_PANELS_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/tile-inl.h"
#include "narrowmm/attention/buckets/transpose-inl.h"
#include "narrowmm/attention/scores-inl.h"

NARROWMM_BEGIN_KERNELS

NARROWMM_INLINE ListedRows From(ListedRows listed, int64_t first) {
  return {listed.rows + first, listed.offset};
}

// Every type but f32 is a row of 16-bit units, of which a block's scale is one.
// So the same transposition serves them all.
NARROWMM_INLINE void TransposeHalves(HeadFormat format, ListedRows keys,
                                     void* to, Lookahead& ahead) {
  TransposeStrip<2>(keys, HeadBytes(format.type, format.size) / 2, to,
                    kStrip * sizeof(uint16_t), ahead);
}

template <typename T>
NARROWMM_INLINE void WidenLines(const T* from, int64_t lines, float* to) {
  for (int64_t i = 0; i < lines * kStrip; i += kStrip) {
    Store(to + i, Load(from + i));
    Store(to + i + kLanes, Load(from + i + kLanes));
  }
}

template <KvType kType>
NARROWMM_INLINE void WidenBlocks(const Float16* from, int64_t blocks,
                                 float* to) {
  constexpr int64_t kUnits = HeadBytes(kType, kKvBlock) / 2;
  for (int64_t b = 0; b < blocks;
       ++b, from += kUnits * kStrip, to += kBlockLines * kStrip) {
    WidenLines(from, 1, to);
#pragma GCC unroll 4
    for (int64_t i = kStrip; i < kUnits * kStrip; i += kLanes) {
      const I32 pairs = LoadPairs(reinterpret_cast<const int8_t*>(from + i));
      if constexpr (kType == KvType::kQ8) {
        StoreWords(to + i, pairs);
      } else {
        const auto centered = [&](I32 nibbles) NARROWMM_LAMBDA {
          return AddShorts(nibbles & Splat(0x000F000F), Splat(~0x00070007));
        };
        StoreWords(to + i, centered(pairs));
        StoreWords(to + i + kKvBlock / 4 * kStrip,
                   centered(ShiftedRight(pairs, 4)));
      }
    }
  }
}

NARROWMM_INLINE int64_t KeyLines(HeadFormat format) {
  return IsQuantized(format.type) ? format.size / kKvBlock * kBlockLines
                                  : format.size;
}

// A lane for each key. Quantized ones become IntegerScoreKernels' panel.
inline Panel<float> PackKeys(HeadFormat format, ListedRows keys, int64_t count,
                             const Workspace& workspace, Lookahead& ahead) {
  const int64_t stride = KeyLines(format) * kStrip;
  const auto* const halves = static_cast<const Float16*>(workspace.halves);
  float* to = workspace.keys;
  for (int64_t first = 0; first < count; first += kStrip, to += stride) {
    if (format.type == KvType::kF32) {
      TransposeStrip<4>(From(keys, first), format.size, to,
                        kStrip * sizeof(float), ahead);
      continue;
    }
    TransposeHalves(format, From(keys, first), workspace.halves, ahead);
    if (format.type == KvType::kQ8) {
      WidenBlocks<KvType::kQ8>(halves, format.size / kKvBlock, to);
    } else if (format.type == KvType::kQ4) {
      WidenBlocks<KvType::kQ4>(halves, format.size / kKvBlock, to);
    } else if (format.type == KvType::kF16) {
      WidenLines(halves, format.size, to);
    } else {
      WidenLines(reinterpret_cast<const BFloat16*>(halves), format.size, to);
    }
  }
  return {workspace.keys, stride};
}

// Stores vector v of a run of kKvBlock values, in the line at `to`.
NARROWMM_INLINE void StoreInLine(float* to, int64_t stride, int v, F32 values) {
  Store(to + v / 2 * stride + v % 2 * kLanes, values);
}

// `size` is at most kKvBlock, and the lanes past it get zeros.
template <typename T>
NARROWMM_INLINE void PackFloats(const T* /*type*/, ListedRows values,
                                int64_t count, int64_t size, float* to,
                                int64_t stride) {
  for (int64_t key = 0; key < count; ++key, to += kStrip) {
    const auto* const from =
        reinterpret_cast<const T*>(values.rows[key] + values.offset);
    Unrolled<kKvBlock / kLanes>([&](int v) NARROWMM_LAMBDA {
      const int64_t left = Least(size - v * kLanes, kLanes);
      StoreInLine(to, stride, v,
                  left > 0 ? Load(from + v * kLanes, left) : Splat(0.0f));
    });
  }
}

// A code times its scale is exact in f32.
template <KvType kType>
NARROWMM_INLINE void PackBlock(ListedRows values, int64_t count, float* to,
                               int64_t stride) {
  alignas(kCacheLine) Float16 halves[kMostBucketKeys];
  alignas(kCacheLine) float scales[kMostBucketKeys];
  const int64_t padded = RoundUp(count, kLanes);
  for (int64_t key = 0; key < padded; ++key) {
    halves[key] = LoadUnaligned<Float16>(values.rows[key] + values.offset);
  }
  for (int64_t key = 0; key < padded; key += kLanes) {
    Store(scales + key, Load(halves + key));
  }
  for (int64_t key = 0; key < count; ++key, to += kStrip) {
    const std::byte* const codes =
        values.rows[key] + values.offset + sizeof(Float16);
    const auto store = [&](int v, I32 code) NARROWMM_LAMBDA {
      StoreInLine(to, stride, v, IntToFloat(code) * Splat(scales[key]));
    };
    if constexpr (kType == KvType::kQ8) {
      Unrolled<kKvBlock / kLanes>([&](int v) NARROWMM_LAMBDA {
        store(v, Load(reinterpret_cast<const int8_t*>(codes) + v * kLanes));
      });
    } else {
      constexpr int kHalf = kKvBlock / 2 / kLanes;
      Unrolled<kHalf>([&](int v) NARROWMM_LAMBDA {
        const I32 both =
            Load(reinterpret_cast<const uint8_t*>(codes) + v * kLanes);
        store(v, (both & Splat(15)) - Splat(8));
        store(v + kHalf, ShiftedRight(both, 4) - Splat(8));
      });
    }
  }
}

// A line for each key.
inline Panel<float> PackValues(HeadFormat format, ListedRows values,
                               int64_t count, const Workspace& workspace) {
  // An odd number of lines keeps the strips in different sets of the cache.
  const int64_t stride = (count | 1) * kStrip;
  for (int64_t col = 0; col < format.size;
       col += kKvBlock, values.offset += HeadBytes(format.type, kKvBlock)) {
    float* const to = workspace.values + col / kStrip * stride;
    const int64_t left = format.size - col;
    if (format.type == KvType::kQ8) {
      PackBlock<KvType::kQ8>(values, count, to, stride);
    } else if (format.type == KvType::kQ4) {
      PackBlock<KvType::kQ4>(values, count, to, stride);
    } else {
      WithElements(format.type, nullptr, [&](const auto* type) NARROWMM_LAMBDA {
        if (left >= kKvBlock) {
          PackFloats(type, values, count, kKvBlock, to, stride);
        } else {
          PackFloats(type, values, count, left, to, stride);
        }
      });
    }
  }
  return {workspace.values, stride};
}

inline void TransposeValues(HeadFormat format, const std::byte* from,
                            int64_t stride, int64_t count, std::byte* to,
                            int64_t pitch) {
  const int64_t unit = AlignmentOf(format.type);
  const auto row = [&](int64_t i) NARROWMM_LAMBDA {
    return from + Least(i, format.size - 1) * stride;
  };
  for (int64_t first = 0; first < format.size; first += kStrip) {
    const std::byte* rows[kStrip];
    uintptr_t next[kStrip];
    for (int r = 0; r < kStrip; ++r) {
      rows[r] = row(first + r);
      // After the last strip comes the next bucket's first.
      next[r] = first + kStrip < format.size
                    ? reinterpret_cast<uintptr_t>(row(first + kStrip + r))
                    : reinterpret_cast<uintptr_t>(row(r)) + count * unit;
    }
    Lookahead ahead =
        Paced(next, kStrip, count * unit, TurnsOfStrip(count * unit));
    if (unit == 2) {
      TransposeStrip<2>({rows, 0}, count, to + first * unit, pitch, ahead);
    } else {
      TransposeStrip<4>({rows, 0}, count, to + first * unit, pitch, ahead);
    }
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_PANELS_INL_H_
