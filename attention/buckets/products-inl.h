// The product in f32 that makes both scores and sums of values.

#ifndef NARROWMM_ATTENTION_BUCKETS_PRODUCTS_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_PRODUCTS_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/tile-inl.h"

NARROWMM_BEGIN_KERNELS

// Values in fp16 where the host has them: each key's are a line.
struct ListedLines {
  NARROWMM_INLINE const Float16* At(int64_t line, int64_t col,
                                    int vector) const {
    return reinterpret_cast<const Float16*>(rows[line] + offset) + col +
           vector * kLanes;
  }

  const std::byte* const* rows;
  int64_t offset;
};

template <int kRows, int kVectors, typename Lines>
[[gnu::noinline]] void MultiplyTile(const Lines lines,
                                    const TileProduct& product, int64_t col) {
  const float* const from = product.from;
  float* const to = product.to + col;
  Lookahead ahead = *product.lookahead;
  F32 sums[kRows][kVectors];
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    sums[r][v] = product.accumulates ? Load(to + r * kRowStride + v * kLanes)
                                     : Splat(0.0f);
  });
  ForEachStep<kRows, kVectors>(
      product.steps, ahead, [&](int64_t i) NARROWMM_LAMBDA {
        F32 line[kVectors];
        Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
          line[v] = Load(lines.At(i, col, v));
        });
        Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
          const F32 factor = Splat(from[r * kRowStride + i]);
          Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
            sums[r][v] = AddProduct(sums[r][v], factor, line[v]);
          });
        });
      });
  Advance(*product.lookahead, ahead);
  if (product.partials != nullptr) {
    PartialHeader* const* const partials = product.partials;
    const float* const kept = product.kept;
    return Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
      float* const values = ValuesAfter<float>(partials[r]) + col;
      const F32 factor = Splat(kept[r]);
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        Store(values + v * kLanes,
              AddProduct(sums[r][v], Load(values + v * kLanes), factor));
      });
    });
  }
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(to + r * kRowStride + v * kLanes, sums[r][v]);
  });
}

// Only f32 panels serve many rows, so no other lines need the large tiles.
template <typename Lines>
[[gnu::noinline]] void Multiply(const Lines lines, const TileProduct& product) {
  constexpr int kMostRows =
      std::is_same_v<Lines, Panel<float>> ? kTileRows : kFetchingRows;
  ForEachTile<kMostRows>(
      product, [&](auto rows, auto vectors, int64_t col) NARROWMM_LAMBDA {
        MultiplyTile<decltype(rows)::value, decltype(vectors)::value>(
            lines, product, col);
      });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_PRODUCTS_INL_H_
