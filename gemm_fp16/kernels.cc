// The kernels of floating-point weights, compiled once for each instruction
// set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/internal/dense/epilogue-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename Stored>
struct FloatMicrokernel {
  static constexpr int64_t kRowBytes = kPanelRowBytes<Stored>;
  // Widening takes Intel's FMA ports, so it serves as many rows as will fit.
  static constexpr int kMaxRows = kLanes == 16 ? 14 : kLargestMr;
  // A channel's sum is one chain of multiply-adds.
  static constexpr int kNarrowPanels = 2;
  static constexpr int Vectors(int rows) {
    return WidestTile(rows, kIsBf16<Stored> ? 1 : 0);
  }

  // Weight k of a run.
  static NARROWMM_INLINE F32 Weight(Lanes run, int64_t k) {
    if (!kIsBf16<Stored>) return run.Values<Stored>(k * kRowBytes);
    if (k % 2 == 0) {
      return FromBits(ShiftedLeft(run.Words(k * kRowBytes), 16));
    }
    // There are no registers to keep the words in, so they must be loaded
    // again.
    asm("" : "+r"(run.words));
    return FromBits(run.Words((k - 1) * kRowBytes) & Splat(~0xFFFF));
  }

  static NARROWMM_INLINE Lookahead Ahead(const FloatArgs& args,
                                         const MicroTile& micro_tile) {
    if (args.next_rows_step == 0) return micro_tile.lookahead;
    const int64_t channels = micro_tile.first_col - args.output.first_channel;
    const int64_t lines =
        channels * args.weights.stride / (kPanelCols * kCacheLine);
    return {reinterpret_cast<uintptr_t>(args.next_rows) +
                lines * args.next_rows_step,
            args.next_rows_step};
  }

  template <int kRows, int kVectors>
  static void Multiply(const FloatArgs& args, const std::byte* activations,
                       const MicroTile& micro_tile) {
    const auto* x = reinterpret_cast<const float*>(activations);
    WeightCursor<kVectors> weights(args.weights, micro_tile.first_col,
                                   Ahead(args, micro_tile));
    if (kRows > 1) PrefetchOutput(args.output, micro_tile);
    F32 products[kRows][kVectors];
    Fill(products, Splat(0.0f));
    for (int64_t left = args.cols; left > 0; left -= kFloatRun) {
      weights.PrefetchFor(kFloatRun * kRowBytes);
      AddFloatRun(x, products, [&](int k, int v) NARROWMM_LAMBDA {
        return Weight(weights.Vector(v), k);
      });
      weights.Advance(kFloatRun * kRowBytes);
      x += int64_t{kRows} * kFloatRun;
    }
    StoreProducts(args.output, micro_tile, products);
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

template <typename Stored>
constexpr FloatProduct kProduct = {
    FloatMicrokernel<Stored>::kMaxRows,
    MultiplyTile<FloatMicrokernel<Stored>, FloatArgs>};

constexpr FloatKernels kKernels = {
    kProduct<Float16>, kProduct<BFloat16>, kProduct<float>, PackFloatTile,
    ToFp16<float>,     ToFp16<BFloat16>,   ToBf16};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(FloatKernels);
