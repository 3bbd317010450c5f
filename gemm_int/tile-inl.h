// The integer tile.

#ifndef NARROWMM_GEMM_INT_TILE_INL_H_
#define NARROWMM_GEMM_INT_TILE_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/chunks-inl.h"
#include "narrowmm/gemm_int/finish-inl.h"
#include "narrowmm/gemm_int/split-inl.h"
#include "narrowmm/internal/dense/products-inl.h"

NARROWMM_BEGIN_KERNELS

// Out of line, so that the instances of the tile template share one copy.
template <typename Int>
[[gnu::noinline]] void MultiplyMicroTile(const IntArgs& args,
                                         const std::byte* x,
                                         const MicroTile& micro_tile,
                                         SumRuns sum_runs) {
  const auto& tile = *reinterpret_cast<const IntTileHeader*>(x);
  if (args.output.y != nullptr) PrefetchOutput(args.output, micro_tile);
  if (FitsIn32Bits<Int>(args, tile, micro_tile)) {
    alignas(kCacheLine) int32_t sums[kMostSums];
    sum_runs(args.weights, micro_tile, {0, CeilDiv(args.cols, kIntRun<Int>)},
             x + sizeof(tile), sums);
    FinishSums<Int>(args, tile, micro_tile, sums);
  } else {
    MultiplyInChunks<Int>(args, tile, micro_tile, sum_runs);
  }
}

template <typename Int, Method kMethod = kGeneralMethod<Int>>
struct IntTile {
  // Splitting holds two constants in registers.
  static constexpr int kMaxRows =
      kCanSplit<Int> && kRegisters == 16 ? 5 : kLargestMr;
  static_assert(kMaxRows * sizeof(float) <= sizeof(IntTileHeader::scales));

  static constexpr int64_t kRunBytes = int64_t{kRunLines} * kLineBytes;
  // With one panel, the dot products of a row would wait for each other.
  static constexpr int kNarrowPanels = kLanes == 16 && kHasQuadProducts ? 2 : 1;
  static constexpr int Vectors(int rows) {
    if (kMethod == Method::kOctets && rows > 1) rows = RoundUp(rows, 2);
    return WidestTile(rows, kMethod == Method::kSplit ? 3 : 1);
  }

  // Where int8 is widened, part 0 is the even codes of a line and part 1 the
  // odd.
  template <int kRows, int kVectors>
  static NARROWMM_INLINE void AddLine(const WeightCursor<kVectors>& weights,
                                      const std::byte* x, int line, int part,
                                      I32 (&sums)[kRows][kVectors]) {
    ForEachProduct<kRows, kVectors>(
        [&](int v) NARROWMM_LAMBDA {
          const I32 words = weights.Vector(v).Words(line * kLineBytes);
          if (kMethod == Method::kSplit) return UnsignedWeights(words);
          if (kMethod != Method::kWidened) return words;
          return part == 0 ? EvenBytes(words) : OddBytes(words);
        },
        [&](int r) NARROWMM_LAMBDA {
          return SplatWord(x + r * PackedRunBytes(kMethod) +
                           (part * kRunLines + line) * 4);
        },
        [&](int r, int v, auto w, auto a) NARROWMM_LAMBDA {
          if constexpr (kMethod == Method::kQuads ||
                        kMethod == Method::kOctets) {
            sums[r][v] = AddQuadProducts(sums[r][v], a, w);
          } else if constexpr (kMethod == Method::kSplit) {
            sums[r][v] = AddSplitProducts(sums[r][v], w, a);
          } else {
            sums[r][v] = AddPairProducts(sums[r][v], a, w);
          }
          KeepInRegister(sums[r][v]);
        });
  }

  template <int kRows, int kVectors>
  static void Sum(const Panels& panels, const MicroTile& micro_tile, Range runs,
                  const std::byte* x, int32_t* out) {
    WeightCursor<kVectors> weights(panels, micro_tile.first_col,
                                   micro_tile.lookahead);
    weights.Skip(int64_t{sizeof(IntPanelHeader)} + runs.begin * kRunBytes);
    // One row's octets lie as its quads would, and gain nothing from pairing.
    if constexpr (kMethod == Method::kOctets && kRows > 1) {
      SumOctets<kRows>(weights, Size(runs), x, out);
    } else {
      SumLines<kRows>(weights, Size(runs), x, out);
    }
  }

  template <int kRows, int kVectors>
  static NARROWMM_INLINE void SumOctets(WeightCursor<kVectors> weights,
                                        int64_t runs, const std::byte* x,
                                        int32_t* out) {
    PairedSums<kRows, kVectors> sums;
    sums.Start([](int /*r*/) NARROWMM_LAMBDA { return 0; });
    for (; runs > 0; --runs, weights.Advance(kRunBytes)) {
      Unrolled<kRunLines / 2>([&](int64_t octet) NARROWMM_LAMBDA {
        weights.PrefetchFor(int64_t{2} * kLineBytes);
        sums.Add(x, [&](int v, int half) NARROWMM_LAMBDA {
          const Lanes lanes = weights.Vector(v);
          return OctetsOf(lanes.Words(2 * octet * kLineBytes),
                          lanes.Words((2 * octet + 1) * kLineBytes), half);
        });
        x += int64_t{kRows} * kOctet;
      });
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      StoreWords(out + (r * kVectors + v) * kLanes, sums.Row(r, v));
    });
  }

  template <int kRows, int kVectors>
  static NARROWMM_INLINE void SumLines(WeightCursor<kVectors> weights,
                                       int64_t runs, const std::byte* x,
                                       int32_t* out) {
    const WeightCursor<kVectors> first_line = weights;
    I32 sums[kRows][kVectors];
    Fill(sums, Splat(0));
    for (int64_t left = runs; left > 0; --left) {
      Unrolled<kRunLines>([&](int line) NARROWMM_LAMBDA {
        weights.PrefetchFor(kLineBytes);
        AddLine(weights, x, line, 0, sums);
        if constexpr (kMethod == Method::kWidened) {
          AddLine(weights, x, line, 1, sums);
        }
      });
      weights.Advance(kRunBytes);
      x += int64_t{kRows} * PackedRunBytes(kMethod);
    }
    if constexpr (kMethod == Method::kSplit) {
      AddSplitLists(first_line, x, runs, sums);
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      StoreWords(out + (r * kVectors + v) * kLanes, sums[r][v]);
    });
  }

  template <int kRows, int kVectors>
  static void Multiply(const IntArgs& args, const std::byte* x,
                       const MicroTile& micro_tile) {
    MultiplyMicroTile<Int>(args, x, micro_tile, Sum<kRows, kVectors>);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_INT_TILE_INL_H_
