// The kernels of unpacked weights, compiled once for each instruction set. They
// transpose a chunk of a few channels into L1, and take all the rows through
// it.

#include <cstdint>

#include "narrowmm/gemm_fp16/unpacked_kernel.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/math/transpose-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr int64_t kWidth = 2 * kLanes;
constexpr int64_t kChunkCols = 128;
constexpr int kTileRows = 6;

struct Chunk {
  int64_t first_channel;
  int64_t channels;
  int64_t first_col;
  int64_t cols;
  alignas(kCacheLine) float lines[kChunkCols * kWidth];
};

[[gnu::noinline]] inline void Widen(const FloatRows& x, const Chunk& chunk,
                                    Range rows, float (*to)[kChunkCols]) {
  WithElements(x, [&](const auto* values) NARROWMM_LAMBDA {
    for (int64_t r = rows.begin; r < rows.end; ++r, ++to) {
      const auto* const from = values + r * x.stride + chunk.first_col;
      ForEachVector(chunk.cols, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
        Store(*to + i, Load(from + i, count));
      });
    }
  });
}

// The chains go on from what the chunk before left in y.
template <int kRows, int kVectors>
NARROWMM_INLINE void MultiplyTile(const UnpackedArgs& args, const Chunk& chunk,
                                  int64_t row) {
  alignas(kCacheLine) float widened[kRows][kChunkCols];
  const float* x = widened[0];
  int64_t x_stride = kChunkCols;
  if (args.x.type == ElementType::kF32) {
    x_stride = args.x.stride;
    x = static_cast<const float*>(args.x.data) + row * x_stride +
        chunk.first_col;
  } else {
    Widen(args.x, chunk, {row, row + kRows}, widened);
  }
  const auto y = [&](int r, int v) NARROWMM_LAMBDA {
    return args.y + (row + r) * args.y_stride + chunk.first_channel +
           v * kLanes;
  };
  const auto count = [&](int v) NARROWMM_LAMBDA {
    return Least(kLanes, chunk.channels - v * kLanes);
  };
  F32 sums[kRows][kVectors];
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    sums[r][v] = chunk.first_col == 0 ? Splat(0.0f) : Load(y(r, v), count(v));
  });
  for (int64_t k = 0; k < chunk.cols; ++k) {
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = AddProduct(sums[r][v], Splat(x[r * x_stride + k]),
                              Load(chunk.lines + k * kWidth + v * kLanes));
    });
  }
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(y(r, v), sums[r][v], count(v));
  });
}

template <int kVectors>
[[gnu::noinline]] void MultiplyChunk(const UnpackedArgs args,
                                     const Chunk& chunk) {
  int64_t row = 0;
  for (; row + kTileRows <= args.x.rows; row += kTileRows) {
    MultiplyTile<kTileRows, kVectors>(args, chunk, row);
  }
  for (; row + 2 <= args.x.rows; row += 2) {
    MultiplyTile<2, kVectors>(args, chunk, row);
  }
  if (row < args.x.rows) MultiplyTile<1, kVectors>(args, chunk, row);
}

template <typename Stored>
void Multiply(const UnpackedArgs& args, const Stored* weights) {
  Chunk chunk;
  for (int64_t channel = 0; channel < args.channels; channel += kWidth) {
    chunk.first_channel = channel;
    chunk.channels = Least(kWidth, args.channels - channel);
    for (int64_t col = 0; col < args.x.cols; col += kChunkCols) {
      chunk.first_col = col;
      chunk.cols = Least(kChunkCols, args.x.cols - col);
      for (int64_t c = 0; c < chunk.channels; c += kLanes) {
        RowsToLines<kWidth>(weights + (channel + c) * args.weights_stride + col,
                            args.weights_stride,
                            Least(kLanes, chunk.channels - c), chunk.cols,
                            chunk.lines + c);
      }
      (chunk.channels > kLanes ? MultiplyChunk<2> : MultiplyChunk<1>)(args,
                                                                      chunk);
    }
  }
}

constexpr UnpackedKernels kKernels = {Multiply<float>, Multiply<Float16>,
                                      Multiply<BFloat16>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(UnpackedKernels);
