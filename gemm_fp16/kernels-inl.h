// The fp16 kernels, for any vector width.
//
// Included once per target, after the vector operations, so it has no guard.

#include "narrowmm/base/dense-inl.h"

namespace narrowmm::internal {
namespace NARROWMM_TARGET {
namespace {

inline void PackTile(const float* x, int64_t stride, int64_t rows, int64_t cols,
                     std::byte* tile) {
  for (int64_t r = 0; r < rows && cols > 0; ++r) {
    float* to = reinterpret_cast<float*>(tile) + r * kFp16Run;
    ForEachRun<kFp16Run>(x + r * stride, cols,
                         [&](const float* run) NARROWMM_LAMBDA {
                           __builtin_memcpy(to, run, kFp16Run * sizeof(float));
                           to += rows * kFp16Run;
                         });
  }
}

struct Fp16Tile {
  static constexpr int kMaxRows = kTallestTile;
  static constexpr int Vectors(int rows) { return WidestTile(rows, 0); }

  template <int kRows, int kVectors>
  static void Multiply(const Fp16Args& args, const std::byte* activations,
                       const Patch& patch) {
    const auto* x = reinterpret_cast<const float*>(activations);
    WeightCursor<kVectors> weights(args.weights, patch);
    F32 products[kRows][kVectors];
    ForEachInTile<kRows, kVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { products[r][v] = Splat(0.0f); });
    for (int64_t left = args.cols; left > 0; left -= kFp16Run) {
      weights.PrefetchFor(kFp16Run * kFp16LineBytes);
      Unrolled<kFp16Run>([&](int k) NARROWMM_LAMBDA {
        ForEachProduct<kRows, kVectors>(
            [&](int v) NARROWMM_LAMBDA {
              return Load(
                  weights.template Vector<Float16>(v, k * kFp16LineBytes));
            },
            [&](int r) NARROWMM_LAMBDA { return Splat(x[r * kFp16Run + k]); },
            [&](int r, int v, F32 w, F32 a) NARROWMM_LAMBDA {
              products[r][v] = Fma(a, w, products[r][v]);
              KeepInRegister(products[r][v]);
            });
      });
      weights.Advance(int64_t{kFp16Run} * kFp16LineBytes);
      x += int64_t{kRows} * kFp16Run;
    }
    StoreProducts(args.output, patch, products);
  }
};

template <typename T>
void Narrow(const T* from, Float16* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(to + i, Load(from + i));
}

constexpr Fp16Kernels kKernels = {Fp16Tile::kMaxRows, PackTile,
                                  MultiplyTile<Fp16Tile, Fp16Args>,
                                  Narrow<float>, Narrow<BFloat16>};

}  // namespace
}  // namespace NARROWMM_TARGET

const Fp16Kernels Fp16Kernels::NARROWMM_TABLE = NARROWMM_TARGET::kKernels;

}  // namespace narrowmm::internal
