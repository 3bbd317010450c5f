// The fp16 kernels, for any vector width.
//
// Included once per target, after the vector operations, so it has no guard.

#include "narrowmm/base/dense-inl.h"

namespace narrowmm::internal {
namespace NARROWMM_TARGET {
namespace {

struct Fp16Tile {
  // Widening takes Intel's FMA ports, so it serves as many rows as will fit.
  static constexpr int kMaxRows = kLanes == 16 ? 14 : kTallestTile;
  static constexpr int Vectors(int rows) { return WidestTile(rows, 0); }

  template <int kRows, int kVectors>
  static void Multiply(const Fp16Args& args, const std::byte* activations,
                       const Patch& patch) {
    const auto* x = reinterpret_cast<const float*>(activations);
    WeightCursor<kVectors> weights(args.weights, patch);
    F32 products[kRows][kVectors];
    ForEachInTile<kRows, kVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { products[r][v] = Splat(0.0f); });
    for (int64_t left = args.cols; left > 0; left -= kFloatRun) {
      weights.PrefetchFor(kFloatRun * kFp16LineBytes);
      AddFloatRun(x, products, [&](int k, int v) NARROWMM_LAMBDA {
        return Load(weights.template Vector<Float16>(v, k * kFp16LineBytes));
      });
      weights.Advance(int64_t{kFloatRun} * kFp16LineBytes);
      x += int64_t{kRows} * kFloatRun;
    }
    StoreProducts(args.output, patch, products);
  }
};

template <typename T>
void Narrow(const T* from, Float16* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(to + i, Load(from + i));
}

constexpr Fp16Kernels kKernels = {Fp16Tile::kMaxRows, PackFloatTile,
                                  MultiplyTile<Fp16Tile, Fp16Args>,
                                  Narrow<float>, Narrow<BFloat16>};

}  // namespace
}  // namespace NARROWMM_TARGET

const Fp16Kernels Fp16Kernels::NARROWMM_TABLE = NARROWMM_TARGET::kKernels;

}  // namespace narrowmm::internal
