// The kernels of 8-bit floats, compiled once for each instruction set.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_fp16/fp8_kernel.h"
#include "narrowmm/internal/dense/chunks-inl.h"

NARROWMM_BEGIN_KERNELS

// One bit further down, a byte is an fp16 of 2^-8 times its value. The CPU
// widens those at full speed even if they are subnormal, as it would not
// multiply a subnormal f32.
NARROWMM_INLINE F32 ScaleForHalves(const Lanes& scales) {
  return scales.Values<float>() * Splat(256.0f);
}

// Two vectors' worth of weight k as those fp16, counted from the pairs at
// `rows`.
NARROWMM_INLINE I32 HalvesOf(const Lanes& rows, int64_t k) {
  const I32 pairs = rows.Words(Fp8Index(0, k - k % 2) - 2 * rows.first);
  const I32 moved = k % 2 == 1 ? HalvedShorts(pairs)
                    : kHasShortProducts
                        ? ShortProducts(Splat(0x00800080), pairs)
                        : HalvedShorts(ShiftedLeft(pairs, 8));
  return moved & Splat(~0x407F407F);
}

NARROWMM_INLINE void Decode(const Lanes& rows, int64_t k, const F32* scales,
                            F32* weights) {
  const I32 halves = HalvesOf(rows, k);
  weights[0] = HalvesToFloats<false>(halves) * scales[0];
  weights[1] = HalvesToFloats<true>(halves) * scales[1];
}

// One row waits for the widening, which is twice as fast from memory as from a
// register's halves. So this stores each piece's fp16 while it multiplies those
// of the piece before. Returns how many of `cols` it took.
template <int kVectors>
NARROWMM_INLINE int64_t AddThroughMemory(WeightCursor<kVectors>& weights,
                                         const F32* scales, const float* x,
                                         int64_t cols,
                                         F32 (&products)[1][kVectors]) {
  constexpr int kPiece = 8;
  const int64_t pieces = cols / kPiece;
  alignas(kCacheLine) Float16 halves[2][kPiece][kVectors][kLanes];
  const auto store = [&](int64_t piece, int k) NARROWMM_LAMBDA {
    if (k % kFloatRun == 0) weights.PrefetchFor(kFloatRun * kPanelCols);
    Unrolled<kVectors / 2>([&](int v) NARROWMM_LAMBDA {
      StoreWords(halves[piece & 1][k][2 * v],
                 HalvesOf(weights.Vector(2 * v), k));
    });
    if (k == kPiece - 1) weights.Advance(kPiece * kPanelCols);
  };
  const auto add = [&](int64_t piece, int k) NARROWMM_LAMBDA {
    const F32 value = Splat(x[piece * kPiece + k]);
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      products[0][v] = AddProduct(products[0][v], value,
                                  Load(halves[piece & 1][k][v]) * scales[v]);
      KeepInRegister(products[0][v]);
    });
  };
  if (pieces == 0) return 0;
  Unrolled<kPiece>([&](int k) NARROWMM_LAMBDA { store(0, k); });
  for (int64_t piece = 1; piece < pieces; ++piece) {
    Unrolled<kPiece>([&](int k) NARROWMM_LAMBDA {
      store(piece, k);
      add(piece - 1, k);
    });
  }
  Unrolled<kPiece>([&](int k) NARROWMM_LAMBDA { add(pieces - 1, k); });
  return pieces * kPiece;
}

// For a few rows, which decode the weights in registers.
struct Fp8Microkernel {
  static constexpr int kMaxRows = kLanes == 16 ? 12 : kHasFma ? 5 : 2;
  // A channel's sum is one chain of multiply-adds.
  static constexpr int kNarrowPanels = 2;
  static constexpr int Vectors(int rows) {
    return (rows + 2) * 4 < kRegisters ? 4 : 2;
  }

  template <int kRows, int kVectors>
  static void Multiply(const Fp8Args& args, const std::byte* activations,
                       const MicroTile& micro_tile) {
    const auto* x = reinterpret_cast<const float*>(activations);
    WeightCursor<kVectors> weights(args.weights, micro_tile.first_col,
                                   micro_tile.lookahead);
    if (kRows > 1) PrefetchOutput(args.output, micro_tile);
    F32 products[kRows][kVectors];
    Fill(products, Splat(0.0f));
    for (int64_t k = 0; k < args.cols; k += args.block) {
      F32 scales[kVectors];
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        scales[v] = ScaleForHalves(weights.Vector(v));
      });
      weights.PrefetchFor(kLineBytes);
      weights.Advance(kLineBytes);
      int64_t left = Least(args.block, args.cols - k);
      if constexpr (kRows == 1 && kLanes > 4) {
        const int64_t done =
            AddThroughMemory(weights, scales, x, left, products);
        left -= done;
        x += done;
      }
      for (; left > 0; left -= kFloatRun, x += int64_t{kRows} * kFloatRun) {
        weights.PrefetchFor(kFloatRun * kPanelCols);
        F32 two[2];
        AddFloatRun(x, products, [&](int64_t i, int v) NARROWMM_LAMBDA {
          if (v % 2 == 0) {
            Decode(weights.Vector(v), i, scales + v, two);
          }
          return two[v % 2];
        });
        weights.Advance(kFloatRun * kPanelCols);
      }
    }
    StoreProducts(args.output, micro_tile, products);
  }
};

inline void UnpackFp8(int64_t block, const std::byte* panel, Range chunk,
                      UnpackedChunk& to) {
  constexpr int64_t kLeadBytes = int64_t{kUnpackedCols} * kPanelCols;
  for (int64_t first = chunk.begin / block * block; first < chunk.end;
       first += block) {
    const std::byte* const header = panel + Fp8BlockAt(block, first);
    F32 scales[kPanelVectors];
    Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
      scales[v] = ScaleForHalves(LanesAt(header, v * kLanes));
    });
    const Range part = Intersection({first, first + block}, chunk);
    for (int64_t k = part.begin; k < part.end; k += 2) {
      const std::byte* const row = header + kLineBytes + Fp8Index(0, k - first);
      PrefetchToL2(reinterpret_cast<uintptr_t>(row) + kLeadBytes);
      ForEachInTile<2, kPanelVectors / 2>(
          [&](int64_t i, int64_t v) NARROWMM_LAMBDA {
            float* const values = &to[k + i - chunk.begin][2 * v * kLanes];
            F32 two[2];
            Decode(LanesAt(row, 2 * v * kLanes), i, scales + 2 * v, two);
            Store(values, two[0]);
            Store(values + kLanes, two[1]);
          });
    }
  }
}

inline void MultiplyFp8(const Fp8Args& args, const Tile& tile) {
  if (tile.rows <= Fp8Microkernel::kMaxRows) {
    return MultiplyTile<Fp8Microkernel>(args, tile);
  }
  MultiplyByChunks<kFp8TileRows>(
      args, tile, /*chunk_bytes=*/0,
      [&](const std::byte* panel, Range chunk, UnpackedChunk& to)
          NARROWMM_LAMBDA { UnpackFp8(args.block, panel, chunk, to); });
}

constexpr Fp8Kernels kKernels = {kLargestMr, PackFloatTile, MultiplyFp8,
                                 UnpackFp8};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Fp8Kernels);
