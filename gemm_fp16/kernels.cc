// The kernels of floating-point weights, compiled once for each instruction
// set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/tile-inl.h"
#include "narrowmm/internal/dense/chunks-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename Stored>
struct FloatMicrokernel : FloatTile<Stored> {
  template <int kRows, int kVectors>
  static void Multiply(const FloatArgs& args, const std::byte* x,
                       const MicroTile& micro_tile) {
    F32 products[kRows][kVectors];
    FloatTile<Stored>::template Sum</*kSwapsPairs=*/false>(
        StartMicroTile<kRows, kVectors>(args, micro_tile), x, args.cols,
        products);
    StoreProducts(args.output, micro_tile, products);
  }
};

// Enough to make the widening a percent or two of the work.
constexpr int kTallTileRows = 96;

template <typename Stored>
void MultiplyWidened(const FloatArgs& args, const Tile& tile) {
  constexpr int64_t kRunBytes = kFloatRun * kPanelRowBytes<Stored>;
  constexpr int64_t kChunkBytes = kUnpackedCols * kPanelRowBytes<Stored>;
  MultiplyByChunks<kTallTileRows>(
      args, tile, kChunkBytes,
      [](const std::byte* panel, Range chunk,
         UnpackedChunk& to) NARROWMM_LAMBDA {
        const std::byte* run = panel + chunk.begin * kPanelRowBytes<Stored>;
        for (int64_t k = 0; k < Size(chunk); k += kFloatRun, run += kRunBytes) {
          ForEachInTile<kFloatRun, kPanelVectors>(
              [&](int i, int64_t v) NARROWMM_LAMBDA {
                Store(&to[k + i][v * kLanes],
                      FloatTile<Stored>::Weight(LanesAt(run, v * kLanes), i));
              });
        }
      });
}

template <typename From, typename To>
void Round(const From* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(to + i, Load(from + i));
}

template <typename Stored>
constexpr FloatProduct kProduct = {
    FloatMicrokernel<Stored>::kMaxRows, FloatMicrokernel<Stored>::kMaxRows,
    sizeof(float), PackFloatTile,
    MultiplyTile<FloatMicrokernel<Stored>, FloatArgs>};

template <typename Stored>
constexpr FloatProduct kWidened = {kTallTileRows, kLargestMr, sizeof(float),
                                   PackFloatTile, MultiplyWidened<Stored>};

constexpr FloatKernels kKernels = {kProduct<Float16>,
                                   kProduct<BFloat16>,
                                   kProduct<float>,
                                   kWidened<Float16>,
                                   kWidened<BFloat16>,
                                   Round,
                                   Round,
                                   Round};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(FloatKernels);
