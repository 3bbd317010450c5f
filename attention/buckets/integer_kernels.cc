// The scores of quantized keys, compiled once for each instruction set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/tile-inl.h"

NARROWMM_BEGIN_KERNELS

template <int kRows, int kVectors>
[[gnu::noinline]] void MultiplyBlocks(const float* panel,
                                      const TileProduct& product, int64_t col) {
  constexpr int kPairs = kKvBlock / 2;
  const int64_t blocks = product.steps;
  Panel<float> lines = {panel, blocks * kBlockLines * kStrip};
  lines.first = lines.At(0, col, 0);
  Lookahead ahead = *product.lookahead;
  const float* from = product.from;
  float* const to = product.to + col;
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(to + r * kRowStride + v * kLanes, Splat(0.0f));
  });
  for (int64_t block = 0; block < blocks; ++block) {
    I32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { sums[r][v] = Splat(0); });
    ForEachStep<kRows, kVectors>(
        kPairs, ahead, [&](int64_t pair) NARROWMM_LAMBDA {
          I32 codes[kVectors];
          Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
            codes[v] = LoadWords(
                reinterpret_cast<const std::byte*>(lines.At(1 + pair, 0, v)));
          });
          Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
            const I32 query = SplatWord(reinterpret_cast<const std::byte*>(
                from + r * kRowStride + pair));
            Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
              sums[r][v] = AddPairProducts(sums[r][v], query, codes[v]);
              KeepInRegister(sums[r][v]);
            });
          });
        });
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      float* const score = to + r * kRowStride + v * kLanes;
      Store(score,
            Fma(IntToFloat(sums[r][v]), Load(lines.At(0, 0, v)), Load(score)));
    });
    lines.first += kBlockLines * kStrip;
    from += kPairs;
  }
  Advance(*product.lookahead, ahead);
}

inline void Multiply(const float* panel, const TileProduct& product) {
  ForEachTile<kTileRows>(
      product, [&](auto rows, auto vectors, int64_t col) NARROWMM_LAMBDA {
        MultiplyBlocks<decltype(rows)::value, decltype(vectors)::value>(
            panel, product, col);
      });
}

constexpr IntegerScoreKernels kKernels = {Multiply};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(IntegerScoreKernels);
