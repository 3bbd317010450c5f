// The part of a dense kernel that the families share: choosing the instance of
// the family's tile template, walking the panels, and the epilogue.
//
// Included once per target, after the vector operations, so it has no guard.

#include "narrowmm/base/loops-inl.h"

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

constexpr int kPanelVectors = kPanelCols / kLanes;

// The part of the output that one instance of a tile template computes.
struct Patch {
  int64_t first_row;
  int64_t first_col;
  int rows;
  int width;   // The length of a row in the tile's array of sums.
  Range cols;  // The channels that were asked for.
  // Where in the weights to start prefetching, and how far to move on for each
  // cache line of a panel that the tile passes.
  int64_t prefetch_from;
  int64_t prefetch_step;
};

// Finds the weights of a tile that is kVectors wide, which may be a part of one
// panel or several whole ones. All its vectors advance together.
template <int kVectors>
class WeightCursor {
 public:
  NARROWMM_INLINE WeightCursor(const Panels& panels, const Patch& patch)
      : position_(panels.data + patch.first_col / kPanelCols * panels.stride),
        panel_stride_(panels.stride),
        first_lane_(kVectors < kPanelVectors ? patch.first_col % kPanelCols
                                             : 0),
        ahead_(reinterpret_cast<uintptr_t>(panels.data) + patch.prefetch_from),
        step_(patch.prefetch_step) {}

  // Vector v of the line of kPanelCols Ts that lies `offset` bytes ahead.
  template <typename T>
  NARROWMM_INLINE const T* Vector(int v, int64_t offset = 0) const {
    const std::byte* line =
        position_ + v / kPanelVectors * panel_stride_ + offset;
    return reinterpret_cast<const T*>(line) + first_lane_ +
           v % kPanelVectors * kLanes;
  }

  NARROWMM_INLINE I32 Words(int v, int64_t offset = 0) const {
    return LoadWords(
        reinterpret_cast<const std::byte*>(Vector<int32_t>(v, offset)));
  }

  // To be called once for each `bytes` of a panel that the tile reads.
  NARROWMM_INLINE void PrefetchFor(int64_t bytes) {
    NARROWMM_UNROLL
    for (int i = 0; i < bytes; i += kBytesPerPrefetch) {
      Unrolled<CeilDiv(kVectors, kPanelVectors)>(
          [&](int panel)
              NARROWMM_LAMBDA { Prefetch(ahead_ + panel * panel_stride_); });
      ahead_ += step_;
    }
  }

  NARROWMM_INLINE void Advance(int64_t bytes) { position_ += bytes; }

  // PrefetchFor and Advance, for a size that is not a constant.
  NARROWMM_INLINE void PrefetchAndSkip(int64_t bytes) {
    uintptr_t ahead = ahead_;
    int64_t left = bytes;
    do {
      Unrolled<CeilDiv(kVectors, kPanelVectors)>(
          [&](int panel)
              NARROWMM_LAMBDA { Prefetch(ahead + panel * panel_stride_); });
      ahead += step_;
    } while ((left -= kBytesPerPrefetch) > 0);
    Skip(bytes);
  }

  // Advances past what the tile does not read.
  NARROWMM_INLINE void Skip(int64_t bytes) {
    position_ += bytes;
    ahead_ += static_cast<uint64_t>(bytes * step_) / kBytesPerPrefetch;
  }

 private:
  // A tile that takes a part of a panel's width has only that part to fetch.
  static constexpr int kBytesPerPrefetch =
      kCacheLine * Most(kPanelVectors / kVectors, 1);

  const std::byte* position_;
  int64_t panel_stride_;
  int64_t first_lane_;
  uintptr_t ahead_;
  int64_t step_;
};

// The tallest tile that has one sum for each output and is at least two vectors
// wide. Arm loads a broadcast as slowly as a vector, so it prefers width.
[[maybe_unused]] constexpr int kTallestTile = kLanes == 16 ? 12 : 6;

// How many vectors wide such a tile can be, if a product needs `temporaries`.
[[maybe_unused]] constexpr int WidestTile(int rows, int temporaries) {
  int vectors = 8;
  while (rows * vectors + Least(rows, vectors) + 1 + temporaries > kRegisters) {
    vectors /= 2;
  }
  return vectors;
}

// Calls add(r, v, weights(v), activation(r)) over a tile. The operands along
// the shorter side are loaded first and held, and the others pass one by one.
template <int kRows, int kVectors, typename Weights, typename Activation,
          typename Add>
NARROWMM_INLINE void ForEachProduct(Weights weights, Activation activation,
                                    Add add) {
  if constexpr (kRows < kVectors) {
    decltype(activation(0)) held[kRows];
    Unrolled<kRows>([&](int r) NARROWMM_LAMBDA { held[r] = activation(r); });
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      const auto passing = weights(v);
      Unrolled<kRows>([&](int r)
                          NARROWMM_LAMBDA { add(r, v, passing, held[r]); });
    });
  } else {
    decltype(weights(0)) held[kVectors];
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA { held[v] = weights(v); });
    Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
      const auto passing = activation(r);
      Unrolled<kVectors>([&](int v)
                             NARROWMM_LAMBDA { add(r, v, held[v], passing); });
    });
  }
}

// Calls body(run) for each kRun values of a row. The last is padded with zeros.
template <int kRun, typename T, typename Body>
NARROWMM_INLINE void ForEachRun(const T* values, int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kRun <= size; i += kRun) body(values + i);
  if (i == size) return;
  T last[kRun] = {};
  __builtin_memcpy(last, values + i, (size - i) * sizeof(T));
  body(last);
}

// A packed tile of f32 activations holds, run after run, the values of each
// row.
[[maybe_unused]] inline void PackFloatTile(const float* x, int64_t stride,
                                           int64_t rows, int64_t cols,
                                           std::byte* tile) {
  for (int64_t r = 0; r < rows && cols > 0; ++r) {
    float* to = reinterpret_cast<float*>(tile) + r * kFloatRun;
    ForEachRun<kFloatRun>(
        x + r * stride, cols, [&](const float* run) NARROWMM_LAMBDA {
          __builtin_memcpy(to, run, kFloatRun * sizeof(float));
          to += rows * kFloatRun;
        });
  }
}

// Adds the products of one such run, `x`, with weights(k, v).
template <int kRows, int kVectors, typename Weights>
NARROWMM_INLINE void AddFloatRun(const float* x, F32 (&sums)[kRows][kVectors],
                                 Weights weights) {
  Unrolled<kFloatRun>([&](int k) NARROWMM_LAMBDA {
    ForEachProduct<kRows, kVectors>(
        [&](int v) NARROWMM_LAMBDA { return weights(k, v); },
        [&](int r) NARROWMM_LAMBDA { return Splat(x[r * kFloatRun + k]); },
        [&](int r, int v, F32 w, F32 a) NARROWMM_LAMBDA {
          sums[r][v] = AddProduct(sums[r][v], a, w);
          KeepInRegister(sums[r][v]);
        });
  });
}

// Applies the epilogue to the tile's products and stores them. column(n, count)
// gives a function from a row of the tile to its products for `count` channels
// from n on, which lie within one vector of the tile.
template <typename Column>
NARROWMM_INLINE void StoreColumns(const Output& output, const Patch& patch,
                                  int64_t rows, Column column) {
  const F32 alpha = Splat(output.alpha);
  const F32 beta = Splat(output.beta);
  const F32 min = Splat(output.min);
  const F32 max = Splat(output.max);
  const bool reads_y = output.beta != 0;
  const int64_t stride = output.stride;
  const auto store = [&](int64_t n, int64_t count) NARROWMM_LAMBDA {
    const int64_t col = n - output.first_channel;
    const F32 bias =
        output.bias != nullptr ? Load(output.bias + col, count) : Splat(0.0f);
    const auto products = column(n, count);
    float* y = output.y + patch.first_row * stride + col;
    for (int64_t r = 0; r < rows; ++r) {
      F32 value = Fma(alpha, products(r), bias);
      if (reads_y) value = Fma(beta, Load(y + r * stride, count), value);
      Store(y + r * stride, Clamped(value, min, max), count);
    }
  };
  for (int64_t n = patch.cols.begin, end = 0; n < patch.cols.end; n = end) {
    end = Least((n | (kLanes - 1)) + 1, patch.cols.end);
    end - n == kLanes ? store(n, kLanes) : store(n, end - n);
  }
}

// The same for products in memory. Out of line, so that the instances of a tile
// template share one copy.
[[maybe_unused, gnu::noinline]] inline void StoreProducts(
    const Output& output, const Patch& patch, int64_t rows,
    const float* products) {
  const int64_t width = patch.width;
  StoreColumns(
      output, patch, rows, [&](int64_t n, int64_t count) NARROWMM_LAMBDA {
        const float* const top = products + (n - patch.first_col);
        return [=](int64_t r)
                   NARROWMM_LAMBDA { return Load(top + r * width, count); };
      });
}

// The same for products in registers, of which the first `skipped` rows are no
// part of the output.
template <int kRows, int kVectors>
NARROWMM_INLINE void StoreProducts(const Output& output, const Patch& patch,
                                   const F32 (&products)[kRows][kVectors],
                                   int skipped = 0) {
  alignas(kCacheLine) float spilled[kRows][kVectors * kLanes];
  ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
    Store(&spilled[r][v * kLanes], products[r][v]);
  });
  StoreProducts(output, patch, kRows - skipped, spilled[skipped]);
}

// Runs Kernel on each patch of `tile` from `col` on, passing `more` along.
template <typename Kernel, int kRows, int kVectors, typename Args,
          typename... More>
void SweepPanels(const Args& args, const Tile& tile, int64_t col,
                 const More&... more) {
  constexpr int kCols = kVectors * kLanes;
  // What it takes to have on the way from DRAM, among all the tile's panels.
  constexpr int64_t kNearBytes = 8192 / CeilDiv(kCols, kPanelCols);
  const int64_t stride = args.weights.stride;
  const int64_t padded_end = RoundUp(tile.cols.end, kPanelCols);
  const int64_t step = CeilDiv(kCacheLine * tile.share, kWholeShare);
  // A tile that reads whole panels by itself looks a little ahead in them.
  // Tiles that share a panel each fetch their part of the next.
  const auto prefetch_from = [&] {
    const int64_t own = col * stride / kPanelCols;
    if (tile.share == kWholeShare) {
      return own + (kCols < kPanelCols ? stride : kNearBytes);
    }
    const int64_t first = tile.cols.begin / kPanelCols * stride;
    const int64_t next = padded_end / kPanelCols * stride;
    return next + (tile.turn * (next - first) + own - first) * tile.share /
                      kWholeShare;
  };
  for (col -= col % Least(kCols, kPanelCols);
       col < tile.cols.end && col + kCols <= padded_end; col += kCols) {
    const Range cols = {Most(col, tile.cols.begin),
                        Least(col + kCols, tile.cols.end)};
    Kernel::template Multiply<kRows, kVectors>(
        args, tile.activations,
        {tile.first_row, col, tile.rows, kCols, cols, prefetch_from(), step},
        more...);
  }
  if constexpr (kVectors > kPanelVectors) {
    SweepPanels<Kernel, kRows, kPanelVectors>(args, tile, col, more...);
  }
}

// Computes `tile` with a family's Kernel, which provides
//
//   kMaxRows         the tallest tile
//   Vectors(rows)    the width for that height: a power of two, up to 4 panels
//   Multiply<kRows, kVectors>(args, activations, patch)
template <typename Kernel, typename Args, int kRows = Kernel::kMaxRows>
void MultiplyTile(const Args& args, const Tile& tile) {
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) {
      return MultiplyTile<Kernel, Args, kRows - 1>(args, tile);
    }
  }
  SweepPanels<Kernel, kRows, Kernel::Vectors(kRows)>(args, tile,
                                                     tile.cols.begin);
}

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
