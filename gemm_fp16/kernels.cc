// The fp16 and bf16 kernels, compiled once for each instruction set.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename Half>
struct HalfTile {
  static constexpr bool kIsFp16 = std::is_same_v<Half, Float16>;
  // Widening takes Intel's FMA ports, so it serves as many rows as will fit.
  static constexpr int kMaxRows = kLanes == 16 ? 14 : kTallestTile;
  // A channel's sum is one chain of multiply-adds.
  static constexpr int kNarrowPanels = 2;
  static constexpr int Vectors(int rows) {
    return WidestTile(rows, kIsFp16 ? 0 : 1);
  }

  // Weight k of a run.
  static NARROWMM_INLINE F32 Weight(Lanes run, int64_t k) {
    if (kIsFp16) return run.Values<Float16>(k * kHalfRowBytes);
    if (k % 2 == 0) {
      return FromBits(ShiftedLeft(run.Words(k * kHalfRowBytes), 16));
    }
    // There are no registers to keep the words in, so they must be loaded
    // again.
    asm("" : "+r"(run.words));
    return FromBits(run.Words((k - 1) * kHalfRowBytes) & Splat(~0xFFFF));
  }

  static NARROWMM_INLINE Lookahead Ahead(const HalfArgs& args,
                                         const Patch& patch) {
    if (args.next_rows_step == 0) return patch.lookahead;
    const int64_t channels = patch.first_col - args.output.first_channel;
    const int64_t lines =
        channels * args.weights.stride / (kPanelCols * kCacheLine);
    return {reinterpret_cast<uintptr_t>(args.next_rows) +
                lines * args.next_rows_step,
            args.next_rows_step};
  }

  template <int kRows, int kVectors>
  static void Multiply(const HalfArgs& args, const std::byte* activations,
                       const Patch& patch) {
    const auto* x = reinterpret_cast<const float*>(activations);
    WeightCursor<kVectors> weights(args.weights, patch.first_col,
                                   Ahead(args, patch));
    if (kRows > 1) PrefetchOutput(args.output, patch);
    F32 products[kRows][kVectors];
    Fill(products, Splat(0.0f));
    for (int64_t left = args.cols; left > 0; left -= kFloatRun) {
      weights.PrefetchFor(kFloatRun * kHalfRowBytes);
      AddFloatRun(x, products, [&](int k, int v) NARROWMM_LAMBDA {
        return Weight(weights.Vector(v), k);
      });
      weights.Advance(kFloatRun * kHalfRowBytes);
      x += int64_t{kRows} * kFloatRun;
    }
    StoreProducts(args.output, patch, products);
  }
};

template <typename T>
void ToFp16(const T* from, Float16* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(to + i, Load(from + i));
}

void ToBf16(const float* from, BFloat16* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const I32 bits = BitsOf(Load(from + i));
    const I32 odd = ShiftedRight(bits, 16) & Splat(1);
    // The upper half, as a signed number.
    const I32 upper =
        ShiftedRight((bits + Splat(0x7FFF) + odd) ^ Splat(INT32_MIN), 16) -
        Splat(0x8000);
    Store(reinterpret_cast<int16_t*>(to + i), upper);
  }
}

template <typename Half>
constexpr HalfProduct kProduct = {HalfTile<Half>::kMaxRows,
                                  MultiplyTile<HalfTile<Half>, HalfArgs>};

constexpr HalfKernels kKernels = {kProduct<Float16>, kProduct<BFloat16>,
                                  PackFloatTile,     ToFp16<float>,
                                  ToFp16<BFloat16>,  ToBf16};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(HalfKernels);
