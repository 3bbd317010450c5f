// Exact int8 products from x86's saturating byte multiply, which takes a third
// fewer instructions than widening does.
//
// It adds two products of an unsigned byte, here a weight plus 128, and a
// signed one. That saturates only if the two activations add up to more than
// 128 in magnitude, which few do when the largest of a row is 127. A word that
// holds such a pair is split into halves: one stays in its place, and the other
// goes to a list that the tile works through afterwards.

#ifndef NARROWMM_GEMM_INT_SPLIT_INL_H_
#define NARROWMM_GEMM_INT_SPLIT_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows-inl.h"
#include "narrowmm/internal/dense/cursor-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename Int>
constexpr bool kCanSplit =
    kGeneralMethod<Int> == Method::kWidened && kHasShortProducts;

// Codes cluster around their zero point, so with one far from the middle most
// words would be split. Many of a short row's are too, which a few channels do
// not repay.
NARROWMM_INLINE bool ShouldSplit(const IntArgs& args) {
  const int32_t zero = args.zero_point + PackingBias<int8_t>(args);
  return BytesFitIn32Bits(args) && zero >= -24 && zero <= 24 &&
         Most(args.cols, args.channels) > 128;
}

// After a tile's codes, each row has a SplitList and room for a Half a line.
struct SplitList {
  int32_t count;
  int32_t excess;  // What the 128 in each weight adds to the row's sums.
};

struct Half {
  int32_t offset;  // Of its line of weights.
  uint32_t codes;
};

[[maybe_unused]] constexpr int64_t SplitListBytes(int64_t runs) {
  return sizeof(SplitList) + runs * kRunLines * sizeof(Half);
}

[[maybe_unused]] inline void PackSplitRow(const IntArgs& args,
                                          const int8_t* codes, int row,
                                          int rows, std::byte* tile) {
  using RunInts = int32_t __attribute__((vector_size(16)));
  const int64_t runs = CeilDiv(args.cols, kIntRun<int8_t>);
  auto* const list = reinterpret_cast<SplitList*>(
      tile + sizeof(IntTileHeader) +
      rows * runs * PackedRunBytes(Method::kSplit) +
      row * SplitListBytes(runs));
  Half* const halves = reinterpret_cast<Half*>(list + 1);
  int32_t count = 0;
  int32_t offset = 0;
  RunInts sums = {};
  PackIntRuns<Method::kSplit>(
      args, codes, row, rows, tile,
      [&](RunShorts run, std::byte* to) NARROWMM_LAMBDA {
        const RunShorts pairs = EvenCodes(run) + OddCodes(run);
        const auto words = reinterpret_cast<RunInts>(pairs);
        sums += (words >> 16) + ((words & 0xFFFF) ^ 0x8000) - 0x8000;
        const auto risky =
            reinterpret_cast<RunInts>((pairs > 128) | (pairs < -128));
        if (const auto any = reinterpret_cast<RunLongs>(risky);
            (any[0] | any[1]) != 0) {
          using RunBytes = int8_t __attribute__((vector_size(16)));
          const RunBytes moved = (reinterpret_cast<RunBytes>(run) >> 1) &
                                 reinterpret_cast<RunBytes>(risky != 0);
          run = reinterpret_cast<RunShorts>(reinterpret_cast<RunBytes>(run) -
                                            moved);
          Unrolled<kRunLines>([&](int line) NARROWMM_LAMBDA {
            halves[count] = {
                offset + line * kLineBytes,
                static_cast<uint32_t>(reinterpret_cast<RunInts>(moved)[line])};
            count += risky[line] != 0 ? 1 : 0;
          });
        }
        __builtin_memcpy(to, &run, sizeof(run));
        offset += kRunLines * kLineBytes;
      });
  *list = {count, 128 * (sums[0] + sums[1] + sums[2] + sums[3])};
}

NARROWMM_INLINE I32 UnsignedWeights(I32 words) {
  return words ^ Splat(~0x7F7F7F7F);
}

NARROWMM_INLINE I32 AddSplitProducts(I32 sum, I32 weights, I32 codes) {
  return AddPairProducts(sum, ShortProducts(weights, codes), Splat(0x00010001));
}

// `weights` is at the first line, and `lists` at the end of the tile's codes.
template <int kRows, int kVectors>
NARROWMM_INLINE void AddSplitLists(const WeightCursor<kVectors>& weights,
                                   const std::byte* lists, int64_t runs,
                                   I32 (&sums)[kRows][kVectors]) {
  Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
    const auto* const list =
        reinterpret_cast<const SplitList*>(lists + r * SplitListBytes(runs));
    const auto* half = reinterpret_cast<const Half*>(list + 1);
    for (const Half* const end = half + list->count; half < end; ++half) {
      const I32 codes =
          SplatWord(reinterpret_cast<const std::byte*>(&half->codes));
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        sums[r][v] = AddSplitProducts(
            sums[r][v], UnsignedWeights(weights.Vector(v).Words(half->offset)),
            codes);
      });
    }
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      sums[r][v] = sums[r][v] - Splat(list->excess);
    });
  });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_INT_SPLIT_INL_H_
