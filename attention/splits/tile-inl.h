// The one product that makes both the scores and the sums of values.

#ifndef NARROWMM_ATTENTION_SPLITS_TILE_INL_H_
#define NARROWMM_ATTENTION_SPLITS_TILE_INL_H_

#include <cstdint>

#include "narrowmm/attention/splits/kernel.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int kTileRows = kRegisters == 32 ? kMostTileRows : 6;

// to[r][c] = the sum over i in `terms` of from[r][i] * (lane c of line i).
struct PanelProduct {
  const Float16* panels;
  int64_t panel_stride;
  Range terms;
  // Lanes around these are computed too, from whatever the panels hold.
  Range cols;
  bool accumulates;
  // Each load prefetches what lies that many bytes further on.
  int64_t lead;
};

// The widest tile whose sums and operands fit in the registers.
constexpr int VectorsFor(int rows) {
  int vectors = 8;
  while (rows * vectors + Least(rows, vectors) + 1 > kRegisters) vectors /= 2;
  return vectors;
}

template <int kRows, int kVectors>
NARROWMM_INLINE void MultiplyTile(const PanelProduct& product, int64_t col,
                                  const HeadRow* from, HeadRow* to) {
  const int64_t stride = product.panel_stride;
  const int64_t lead = product.lead;
  const Float16* line = product.panels + col / kLineHalves * stride +
                        col % kLineHalves + product.terms.begin * kLineHalves;
  const auto address = [&](int v) NARROWMM_LAMBDA {
    return line + v * kLanes / kLineHalves * stride + v * kLanes % kLineHalves;
  };
  F32 sums[kRows][kVectors];
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    sums[r][v] = product.accumulates ? Load(to[r].values + col + v * kLanes)
                                     : Splat(0.0f);
  });
#pragma GCC unroll 2
  for (int64_t i = product.terms.begin, end = product.terms.end; i < end;
       ++i, line += kLineHalves) {
    // Whichever operand has fewer vectors is held, and the other streams by.
    F32 held[Least(kRows, kVectors)];
    if constexpr (kRows < kVectors) {
      Unrolled<kRows>(
          [&](int r) NARROWMM_LAMBDA { held[r] = Splat(from[r].values[i]); });
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        const F32 lanes = Load(address(v));
        Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
          sums[r][v] = AddProduct(sums[r][v], held[r], lanes);
        });
      });
    } else {
      Unrolled<kVectors>([&](int v)
                             NARROWMM_LAMBDA { held[v] = Load(address(v)); });
      Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
        const F32 factor = Splat(from[r].values[i]);
        Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
          sums[r][v] = AddProduct(sums[r][v], factor, held[v]);
        });
      });
    }
    Unrolled<CeilDiv(kVectors * kLanes, kLineHalves)>(
        [&](int panel) NARROWMM_LAMBDA {
          PrefetchToL2(reinterpret_cast<uintptr_t>(line + panel * stride) +
                       lead);
        });
  }
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(to[r].values + col + v * kLanes, sums[r][v]);
  });
}

// From `col` on, with ever narrower tiles. None starts inside a line and leaves
// it.
template <int kRows, int kVectors>
NARROWMM_INLINE void SweepTiles(const PanelProduct& product, int64_t col,
                                int64_t end, const HeadRow* from, HeadRow* to) {
  for (; col + kVectors * kLanes <= end; col += kVectors * kLanes) {
    MultiplyTile<kRows, kVectors>(product, col, from, to);
  }
  if constexpr (kVectors > 2) {
    SweepTiles<kRows, kVectors / 2>(product, col, end, from, to);
  }
}

template <int kRows>
[[gnu::noinline]] void MultiplyRows(const PanelProduct& given,
                                    const HeadRow* from, HeadRow* to) {
  const PanelProduct product = given;
  SweepTiles<kRows, VectorsFor(kRows)>(
      product, product.cols.begin / kLineHalves * kLineHalves,
      RoundUp(product.cols.end, 2 * kLanes), from, to);
}

// For up to kTileRows rows.
NARROWMM_INLINE void Multiply(const PanelProduct& product, int rows,
                              const HeadRow* from, HeadRow* to) {
  ForEachConstant<kTileRows>([&](auto below) NARROWMM_LAMBDA {
    if (rows == below + 1) {
      MultiplyRows<decltype(below)::value + 1>(product, from, to);
    }
  });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_SPLITS_TILE_INL_H_
