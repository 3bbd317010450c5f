// The kernels of types whose codes take too much work to read in place. Each
// superblock is first staged: its bit fields are pulled apart into L1, where
// they have arrived by the time that a scalar load wants one.
//
// Such a superblock is a row of fp16 and then lines. A type provides
//
//   kSource, kLayout          how the file stores it, and how we do
//   kLargest                  the largest code
//   kWords                    how many vectors a Staged has
//   Pack(block, lines)        writes a SourceBlock's lines
//   Stage(unit, lines, to)    fills a Staged; `unit` is the fp16
//   ForEachQuad(words, run, use)   calls use(i, quad) for a long run's codes

#ifndef NARROWMM_INTERNAL_BLOCKWISE_STAGED_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_STAGED_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/gguf-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/rows-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int kStagedRuns = kStagedCols / kLongRun;
constexpr int kRunQuads = kLongRun / 4;

// One superblock of one vector of channels.
template <typename Type>
struct Staged {
  I32 words[Type::kWords];
  F32 scales[kStagedCols / Type::kLayout.block];
};

template <typename Type>
[[gnu::noinline]] void StageSuperblock(const std::byte* superblock,
                                       Staged<Type> (&to)[kPanelVectors]) {
#pragma GCC unroll 1
  for (int64_t v = 0; v < kPanelVectors; ++v) {
    Type::Stage(LanesAt(superblock, v * kLanes).Values<Float16>(),
                LanesAt(superblock + kPanelCols * sizeof(Float16), v * kLanes),
                to[v]);
  }
}

template <typename Type>
void ExpandStaged(const BlockArgs& args, const std::byte* panel, Range chunk,
                  std::byte* to) {
  constexpr int kShortQuads = kShortRun / 4;
  if (Size(chunk) == 0) return;
  Staged<Type> staged[kPanelVectors];
  StageSuperblock(panel + PlaceOf(Type::kLayout, chunk.begin).header, staged);
  // A run has a header before its first half, and perhaps before its second.
  constexpr int64_t kHeaderBytes = int64_t{2} * kLineBytes;
  const bool has_short_segments = args.segment == kShortRun;
  for (int64_t v = 0; v < kPanelVectors; ++v) {
    std::byte* lanes = to + 4 * v * kLanes;
    for (int64_t run = 0; run < kStagedRuns; ++run) {
      Type::ForEachQuad(
          staged[v].words, run, [&](int64_t i, I32 quad) NARROWMM_LAMBDA {
            if (i == 0 || (i == kShortQuads && has_short_segments)) {
              const int64_t k = run * kLongRun + 4 * i;
              StoreWords(lanes,
                         BitsOf(staged[v].scales[k / Type::kLayout.block]));
              lanes += kHeaderBytes;
            }
            StoreWords(lanes, quad);
            lanes += kLineBytes;
          });
    }
  }
}

template <typename Type>
void UnpackStaged(const BlockLayout& /*layout*/, const std::byte* panel,
                  Range chunk, UnpackedChunk& to) {
  constexpr BlockLayout kLayout = Type::kLayout;
  Staged<Type> staged[kPanelVectors];
  StageSuperblock(panel + PlaceOf(kLayout, chunk.begin).header, staged);
  for (int64_t v = 0; v < kPanelVectors; ++v) {
    for (int64_t k = 0; k < Size(chunk); k += kLongRun) {
      const int64_t within = (chunk.begin + k) % kStagedCols;
      I32 quads[kRunQuads];
      Type::ForEachQuad(staged[v].words, within / kLongRun,
                        [&](int i, I32 quad)
                            NARROWMM_LAMBDA { quads[i] = quad; });
#pragma GCC unroll 1
      for (int64_t i = 0; i < kLongRun; i += 4) {
        const F32 scale = staged[v].scales[(within + i) / kLayout.block];
        ForEachConstant<4>([&](auto byte) NARROWMM_LAMBDA {
          const I32 code = ByteOfLane<decltype(byte)::value>(quads[i / 4]);
          Store(&to[k + ColumnOfCode(kLayout, i + byte)][v * kLanes],
                scale * IntToFloat(code - Splat(kLayout.centre)));
        });
      }
    }
  }
}

// One row of x, in segments of the type's block. More rows share the work of
// decoding through the macro-kernel.
template <typename Type>
class StagedRow {
 public:
  static void Multiply(const BlockArgs& args, const Tile& tile) {
    ForEachMicroTile<kPanelCols>(
        args.weights, tile, tile.cols.begin,
        [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
          F32 products[1][kPanelVectors];
          Fill(products, Splat(0.0f));
          const std::byte* superblock =
              PanelOf(args.weights, micro_tile.first_col);
          const std::byte* x = tile.activations;
          for (int64_t k = 0; k < args.cols; k += kStagedCols) {
            AddSuperblock(superblock, x, products[0]);
            superblock += kBytes;
            x += kStagedRuns * kRunBytes;
          }
          StoreProducts(args.output, micro_tile, products);
        });
  }

 private:
  static constexpr BlockLayout kLayout = Type::kLayout;
  static constexpr int64_t kBytes = SuperblockBytes(kLayout);
  static constexpr int kQuads = kLayout.block / 4;
  static constexpr int64_t kSegmentBytes = sizeof(Terms) + kLayout.block;
  static constexpr int64_t kRunBytes = kRunQuads / kQuads * kSegmentBytes;
  // How many quads are summed before they join their segment's sum.
  static constexpr int kBatch =
      kHasQuadProducts ? 4 : Least(QuadsThatFitShorts(Type::kLargest), kQuads);

  static NARROWMM_INLINE void AddSuperblock(const std::byte* superblock,
                                            const std::byte* x,
                                            F32 (&products)[kPanelVectors]) {
    constexpr int64_t kLeadBytes = 6144;
    constexpr int64_t kShare = CeilDiv(kBytes, kPanelVectors * kStagedRuns);
    Staged<Type> staged[kPanelVectors];
    StageSuperblock(superblock, staged);
    uintptr_t ahead = reinterpret_cast<uintptr_t>(superblock) + kLeadBytes;
#pragma GCC unroll 1
    for (int64_t v = 0; v < kPanelVectors; ++v) {
      F32 product = products[v];
#pragma GCC unroll 1
      for (int64_t run = 0; run < kStagedRuns; ++run, ahead += kShare) {
        for (int64_t i = 0; i < kShare; i += kCacheLine) Prefetch(ahead + i);
        product = AddRun(staged[v], run, x + run * kRunBytes, product);
      }
      products[v] = product;
    }
  }

  static NARROWMM_INLINE F32 AddRun(const Staged<Type>& staged, int64_t run,
                                    const std::byte* x, F32 product) {
    I32 sum = Splat(0);
    I32 batch = sum;
    Type::ForEachQuad(
        staged.words, run, [&](int64_t i, I32 quad) NARROWMM_LAMBDA {
          const int64_t at = i % kQuads;
          const auto* const terms =
              reinterpret_cast<const Terms*>(x + i / kQuads * kSegmentBytes);
          const I32 a =
              SplatWord(reinterpret_cast<const std::byte*>(terms + 1) + 4 * at);
          if (at == 0) sum = Splat(terms->start);
          const bool starts = at % kBatch == 0;
          const bool ends = at % kBatch == kBatch - 1;
          if constexpr (kHasQuadProducts) {
            if (starts) batch = at == 0 ? sum : Splat(0);
            batch = AddQuadProducts(batch, quad, a);
            if (ends) sum = at < kBatch ? batch : sum + batch;
          } else {
            const I32 shorts = ShortProducts(quad, a);
            batch = starts ? shorts : AddShorts(batch, shorts);
            if (ends) sum = sum + PairProducts(batch, Splat(0x00010001));
          }
          if (at < kQuads - 1) return;
          const F32 u =
              IntToFloat(sum) * staged.scales[(run * kRunQuads + i) / kQuads];
          product = Fma(u, Splat(terms->scale), product);
        });
    return product;
  }
};

template <typename Type>
constexpr CodeKernels kStagedRow = {1, 1, 1, PackRuns<Type::kLayout.block>,
                                    StagedRow<Type>::Multiply};

template <typename Type>
const CodeKernels* ChooseStagedRow([[maybe_unused]] int64_t rows,
                                   [[maybe_unused]] int64_t segment,
                                   [[maybe_unused]] bool has_offsets) {
  // An emulated FMA would take most of the time either way.
  if constexpr (kHasFma) {
    if (rows == 1 && segment == Type::kLayout.block && !has_offsets) {
      return &kStagedRow<Type>;
    }
  }
  return nullptr;
}

template <typename Type>
constexpr Codec StagedCodecOf() {
  static_assert(SuperblockBytes(Type::kLayout) * 100 <=
                kPanelCols * Type::kSource.bytes * 105);
  return {Type::kSource,
          Type::kLayout,
          {},
          nullptr,
          PackGgufPanel<Type>,
          {Type::kLargest, ChooseStagedRow<Type>, ExpandStaged<Type>, nullptr,
           UnpackStaged<Type>}};
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_STAGED_INL_H_
