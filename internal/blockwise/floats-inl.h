// Decoding blockwise weights to f32: into a chunk, or straight into their
// product with one row of f32 activations.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FLOATS_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FLOATS_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/plain-inl.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

// Enough chains of multiply-adds for one row, where a panel has that many.
constexpr int kDecodedVectors = Least(kPanelVectors, 4);
constexpr int kDecodedWidth = kDecodedVectors * kLanes;

// How a code q becomes a weight.
enum class Formula : uint8_t {
  kScaled,   // scale * (q - zero)
  kShifted,  // The same, plus the shift.
  // One multiply-add for either. With a scale that came from an fp16, all that
  // it skips rounding is exact. Only the sign of a zero can differ.
  kFused,
};

template <Formula kFormula>
using FormulaConstant = std::integral_constant<Formula, kFormula>;

// Calls use(i, v, weight) for each of a short run's weights, in the order of i.
// Its codes start at `first_quad` of the group at `lines`.
template <typename Reader, Formula kFormula, typename Use>
NARROWMM_INLINE void DecodeRun(const BlockLayout& layout,
                               const std::byte* header, int64_t block,
                               const std::byte* lines, int first_quad,
                               int64_t lane, Use use) {
  Parameters of[kDecodedVectors];
  F32 zero[kDecodedVectors];
  Unrolled<kDecodedVectors>([&](int64_t v) NARROWMM_LAMBDA {
    const Lanes lanes = LanesAt(header, lane + v * kLanes);
    of[v] = Reader::OfBlock(layout, lanes, Reader::Units(lanes), block);
    zero[v] = Splat(static_cast<float>(layout.centre));
    if (layout.form == BlockForm::kZeroPoint) zero[v] = zero[v] + of[v].shift;
    if (kFormula == Formula::kFused && layout.form == BlockForm::kCentred) {
      of[v].shift = of[v].scale * Splat(static_cast<float>(-layout.centre));
    }
  });
  Unrolled<kShortRun / 4>([&](int quad) NARROWMM_LAMBDA {
    I32 codes[kDecodedVectors];
    Unrolled<kDecodedVectors>([&](int64_t v) NARROWMM_LAMBDA {
      codes[v] = Reader::Codes::Quad(LanesAt(lines, lane + v * kLanes),
                                     first_quad + quad);
    });
    ForEachConstant<4>([&](auto byte) NARROWMM_LAMBDA {
      Unrolled<kDecodedVectors>([&](int v) NARROWMM_LAMBDA {
        F32 code = IntToFloat(ByteOfLane<decltype(byte)::value>(codes[v]));
        if (kFormula == Formula::kFused) {
          return use(4 * quad + byte, v, Fma(code, of[v].scale, of[v].shift));
        }
        if (kFormula == Formula::kScaled || Reader::Codes::kBits == 8) {
          code = code - zero[v];
        }
        const F32 value = of[v].scale * code;
        use(4 * quad + byte, v,
            kFormula == Formula::kShifted ? value + of[v].shift : value);
      });
    });
  });
}

// Calls use(k, v, weight) for whole groups that cover `range`, and for
// kDecodedWidth channels from `lane` on.
template <typename Reader, bool kFuses, typename Use>
NARROWMM_INLINE void Decode(const BlockLayout& stored, const std::byte* panel,
                            Range range, int64_t lane, Use use) {
  constexpr int kGroup = Reader::Codes::kGroup;
  constexpr int64_t kLeadBytes = 2048;
  const BlockLayout layout = Reader::Layout(stored);
  const auto decode = [&](auto formula) NARROWMM_LAMBDA {
    for (int64_t k = range.begin; k < range.end; k += kGroup) {
      const std::byte* const lines = panel + PlaceOf(layout, k).lines;
      for (int64_t i = 0; i <= CodeBytes(layout, kGroup); i += kCacheLine) {
        Prefetch(reinterpret_cast<uintptr_t>(lines) + kLeadBytes + i);
      }
      Unrolled<kGroup / kShortRun>([&](int run) NARROWMM_LAMBDA {
        const int64_t at = k + int64_t{run} * kShortRun;
        const RunPlace place = PlaceOf(layout, at);
        DecodeRun<Reader, decltype(formula)::value>(
            layout, panel + place.header, place.block, lines,
            run * kShortRun / 4, lane,
            [&](int i, int v, F32 weight)
                NARROWMM_LAMBDA { use(at + i, v, weight); });
      });
    }
  };
  if constexpr (kFuses) {
    decode(FormulaConstant<Formula::kFused>());
  } else if constexpr (Reader::kBlock != 0) {
    constexpr bool kShifts = Reader::kForm == BlockForm::kOffset;
    decode(FormulaConstant<(kShifts ? Formula::kShifted : Formula::kScaled)>());
  } else if (layout.form == BlockForm::kOffset) {
    decode(FormulaConstant<Formula::kShifted>());
  } else {
    decode(FormulaConstant<Formula::kScaled>());
  }
}

template <typename Reader>
void UnpackChunk(const BlockLayout& layout, const std::byte* panel, Range chunk,
                 UnpackedChunk& to) {
  for (int64_t lane = 0; lane < kPanelCols; lane += kDecodedWidth) {
    Decode<Reader, false>(
        layout, panel, chunk, lane,
        [&](int64_t k, int64_t v, F32 weight) NARROWMM_LAMBDA {
          Store(&to[k - chunk.begin][lane + v * kLanes], weight);
        });
  }
}

// K is whole groups.
template <typename Reader, bool kFuses>
void MultiplyOneFloatRow(const BlockArgs& args, const Tile& tile) {
  const auto* const x = reinterpret_cast<const float*>(tile.activations);
  ForEachMicroTile<kDecodedWidth>(
      args.weights, tile, tile.cols.begin,
      [&](const MicroTile& micro_tile) NARROWMM_LAMBDA {
        F32 products[1][kDecodedVectors];
        Fill(products, Splat(0.0f));
        Decode<Reader, kFuses>(
            args.layout, PanelOf(args.weights, micro_tile.first_col),
            {0, args.cols}, micro_tile.first_col % kPanelCols,
            [&](int64_t k, int v, F32 weight) NARROWMM_LAMBDA {
              products[0][v] = AddProduct(products[0][v], Splat(x[k]), weight);
              KeepInRegister(products[0][v]);
            });
        StoreProducts(args.output, micro_tile, products);
      });
}

template <typename Reader>
bool TryOneFloatRow(const BlockArgs& args, const Tile& tile) {
  const BlockLayout& layout = args.layout;
  if (args.cols % Reader::Codes::kGroup != 0) return false;
  if constexpr (kHasFma && Reader::kMayHaveShortScales) {
    const bool one_term =
        layout.form == BlockForm::kCentred ||
        (layout.form == BlockForm::kOffset && layout.centre == 0);
    if (layout.scale_bytes != 4 && one_term &&
        !ShowsSignOfZero(args.output, tile.cols)) {
      MultiplyOneFloatRow<Reader, true>(args, tile);
      return true;
    }
  }
  if constexpr (kHasFma &&
                (Reader::kBlock == 0 || !Reader::kMayHaveShortScales)) {
    MultiplyOneFloatRow<Reader, false>(args, tile);
    return true;
  } else {
    return false;
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FLOATS_INL_H_
