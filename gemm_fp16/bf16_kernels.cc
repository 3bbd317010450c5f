// The kernels of bf16 weights with x rounded to bf16, compiled once for each
// instruction set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/tile-inl.h"
#include "narrowmm/internal/runtime/float_mode.h"

NARROWMM_BEGIN_KERNELS

#if defined(NARROWMM_HAS_BF16_PRODUCTS)

struct RoundedMicrokernel {
  static constexpr int kMaxRows = 14;
  static constexpr int kNarrowPanels = 2;
  static constexpr int kValueBytes = sizeof(BFloat16);
  static constexpr int Vectors(int rows) { return WidestTile(rows, 0); }

  static void Pack(const FloatRows& x, std::byte* micro_panel) {
    PackFloatRuns<kRun>(
        x, micro_panel, [](const auto* values, int64_t count) NARROWMM_LAMBDA {
          const F32 second = count > kLanes
                                 ? Load(values + kLanes, count - kLanes)
                                 : Splat(0.0f);
          return UpperHalves(RoundedToBf16(Load(values, Least(count, kLanes))),
                             RoundedToBf16(second));
        });
  }

  template <int kRows, int kVectors>
  static void Multiply(const FloatArgs& args, const std::byte* x,
                       const MicroTile& micro_tile) {
    auto weights = StartMicroTile<kRows, kVectors>(args, micro_tile);
    F32 products[kRows][kVectors];
    Fill(products, Splat(0.0f));
    int64_t left = args.cols;
    for (; left > kFloatRun; left -= kRun, x += int64_t{kRows} * kRunBytes) {
      AddLines<kRun / 2>(weights, x, products);
    }
    // The weights are padded only to half a run.
    if (left > 0) AddLines<kFloatRun / 2>(weights, x, products);
    StoreProducts(args.output, micro_tile, products);
  }

 private:
  static constexpr int kRun = 2 * kFloatRun;
  static constexpr int64_t kRunBytes = int64_t{kRun} * kValueBytes;

  template <int kLines, int kRows, int kVectors>
  static NARROWMM_INLINE void AddLines(WeightCursor<kVectors>& weights,
                                       const std::byte* x,
                                       F32 (&products)[kRows][kVectors]) {
    Unrolled<kLines>([&](int64_t line) NARROWMM_LAMBDA {
      weights.PrefetchFor(kLineBytes);
      ForEachProduct<kRows, kVectors>(
          [&](int v) NARROWMM_LAMBDA {
            return weights.Vector(v).Words(line * kLineBytes);
          },
          [&](int r) NARROWMM_LAMBDA {
            return SplatWord(x + r * kRunBytes + 4 * line);
          },
          [&](int r, int v, I32 w, I32 a) NARROWMM_LAMBDA {
            products[r][v] = AddBf16Products(products[r][v], a, w);
            KeepInRegister(products[r][v]);
          });
    });
    weights.Advance(int64_t{kLines} * kLineBytes);
  }
};

#else

// One step of kernel.h in the default mode. The product is exact, and a double
// is so long that rounding the sum twice changes nothing.
NARROWMM_INLINE float FlushingFma(float x, float w, float p) {
  const auto flushed = [](double value) NARROWMM_LAMBDA {
    // The least that rounds to a normal f32, if exponents have no bound.
    constexpr double kLeast = 0x1p-126 - 0x1p-151;
    return __builtin_fabs(value) < kLeast ? value * 0 : value;
  };
  return static_cast<float>(flushed(flushed(x) * flushed(w) + p));
}

// For the rare micro-tile that underflows. Arm and emulators flush a result
// that is subnormal before it is rounded, where x86 looks after.
[[gnu::noinline]] inline void MultiplySlowly(const FloatArgs& args,
                                             const float* x,
                                             const MicroTile& micro_tile) {
  alignas(kCacheLine) float products[kMostOutputs] = {};
  for (int64_t i = 0; i < int64_t{micro_tile.rows} * micro_tile.width; ++i) {
    const int64_t n = micro_tile.first_col + i % micro_tile.width;
    const auto* const panel =
        reinterpret_cast<const BFloat16*>(PanelOf(args.weights, n));
    const float* const row = x + i / micro_tile.width * kFloatRun;
    for (int64_t k = 0; k < RoundUp(args.cols, kFloatRun); ++k) {
      products[i] = FlushingFma(
          row[(k - k % kFloatRun) * micro_tile.rows + k % kFloatRun],
          ToFloat(panel[PanelIndex<BFloat16>(n % kPanelCols, k ^ 1)]),
          products[i]);
    }
  }
  StoreProducts(args.output, micro_tile, products);
}

struct RoundedMicrokernel : FloatTile<BFloat16> {
  static constexpr int kValueBytes = sizeof(float);

  // With each two k swapped.
  static void Pack(const FloatRows& x, std::byte* micro_panel) {
    PackFloatRuns<kFloatRun>(
        x, micro_panel, [](const auto* values, int64_t count) NARROWMM_LAMBDA {
          return SwappedPairs(RoundedToBf16(Load(values, count))) &
                 Splat(~0xFFFF);
        });
  }

  template <int kRows, int kVectors>
  static void Multiply(const FloatArgs& args, const std::byte* x,
                       const MicroTile& micro_tile) {
    F32 products[kRows][kVectors];
    bool underflows = false;
    {
      const FlushingMode mode;
      Sum</*kSwapsPairs=*/true>(
          StartMicroTile<kRows, kVectors>(args, micro_tile), x, args.cols,
          products);
      underflows = mode.HasFlushedAResult();
    }
    if (underflows) {
      return MultiplySlowly(args, reinterpret_cast<const float*>(x),
                            micro_tile);
    }
    StoreProducts(args.output, micro_tile, products);
  }
};

#endif

constexpr RoundedBf16Kernels kKernels = {
    {RoundedMicrokernel::kMaxRows, RoundedMicrokernel::kMaxRows,
     RoundedMicrokernel::kValueBytes, RoundedMicrokernel::Pack,
     MultiplyTile<RoundedMicrokernel, FloatArgs>}};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(RoundedBf16Kernels);
