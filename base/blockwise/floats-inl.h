// Blockwise weights times f32 activations. A chunk of a panel is unpacked once,
// and then serves a tall tile of rows from L1.
//
// Included once per target, after tile-inl.h, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

constexpr int kChunkCols = 128;
using UnpackedChunk = float[kChunkCols][kPanelCols];

// A tall tile is packed, and multiplied, in parts of equal height.
template <typename Body>
NARROWMM_INLINE void ForEachPart(int rows, Body body) {
  const int parts = CeilDiv(rows, kTallestTile);
  for (int part = 0; part < parts; ++part) {
    const int first = rows * part / parts;
    body(first, rows * (part + 1) / parts - first);
  }
}

inline void PackTallTile(const float* x, int64_t stride, int64_t rows,
                         int64_t cols, std::byte* tile) {
  ForEachPart(rows, [&](int first, int count) NARROWMM_LAMBDA {
    PackFloatTile(x + first * stride, stride, count, cols,
                  tile + first * RoundUp(cols, kFloatRun) * sizeof(float));
  });
}

// Unpacks kShortRun values of each channel, from `k` within `block` on.
template <int kBits, bool kHasOffset>
NARROWMM_INLINE void UnpackRun(const BlockLayout& layout,
                               const std::byte* block, int64_t k,
                               float (*to)[kPanelCols]) {
  constexpr int kPerWord = 32 / kBits;
  const std::byte* const lines =
      block + ParameterBytes(layout) + k / kPerWord * kLineBytes;
  for (int lane = 0; lane < kPanelCols; lane += kLanes) {
    const F32 scale = LoadParameters(block, lane, layout.scale_bytes);
    const F32 shift =
        layout.shift_bytes == 0
            ? Splat(0.0f)
            : LoadParameters(block + kPanelCols * layout.scale_bytes, lane,
                             layout.shift_bytes);
    // A form with a zero point has a centre of 0, so this sum is exact.
    const F32 zero = Splat(static_cast<float>(Centre(layout))) +
                     (kHasOffset ? Splat(0.0f) : shift);
    for (int line = 0; line < kShortRun / kPerWord; ++line) {
      I32 words = LoadWords(lines + line * kLineBytes + lane * 4);
      Unrolled<kPerWord>([&](int field) NARROWMM_LAMBDA {
        const F32 value =
            scale * (IntToFloat(words & Splat((1 << kBits) - 1)) - zero);
        const int i = kBits == 8 ? field : field / 2 + field % 2 * 4;
        Store(&to[line * kPerWord + i][lane],
              kHasOffset ? value + shift : value);
        words = ShiftedRight<kBits>(words);
      });
    }
  }
}

template <int kBits>
void UnpackChunk(const BlockLayout& layout, const std::byte* panel, Range chunk,
                 UnpackedChunk& to) {
  const int shift = __builtin_ctzll(layout.block);
  const int64_t block_bytes = PanelBytes(layout, layout.block);
  for (int64_t k = chunk.begin; k < chunk.end; k += kShortRun) {
    (layout.form == BlockForm::kOffset
         ? UnpackRun<kBits, true>
         : UnpackRun<kBits, false>)(layout, panel + (k >> shift) * block_bytes,
                                    k & (layout.block - 1),
                                    to + (k - chunk.begin));
  }
  __builtin_memset(
      to + Size(chunk), 0,
      (RoundUp(Size(chunk), kFloatRun) - Size(chunk)) * sizeof(to[0]));
}

template <int kRows = kTallestTile>
void AddChunk(int rows, const float* activations, const UnpackedChunk& weights,
              int64_t cols, float (*products)[kPanelCols]) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return AddChunk<kRows - 1>(rows, activations, weights, cols, products);
    }
  }
  constexpr int kVectors = Least(WidestTile(kRows, 0), kPanelVectors);
  for (int lane = 0; lane < kPanelCols; lane += kVectors * kLanes) {
    F32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = Load(&products[r][lane + v * kLanes]);
    });
    for (int64_t k = 0; k < cols; k += kFloatRun) {
      AddFloatRun(activations + k * kRows, sums,
                  [&](int i, int v) NARROWMM_LAMBDA {
                    return Load(&weights[k + i][lane + v * kLanes]);
                  });
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      Store(&products[r][lane + v * kLanes], sums[r][v]);
    });
  }
}

template <int kBits>
void MultiplyFloats(const BlockArgs& args, const Tile& tile) {
  const int64_t cols = args.layout.cols;
  const auto* const x = reinterpret_cast<const float*>(tile.activations);
  alignas(kCacheLine) UnpackedChunk weights;
  alignas(kCacheLine) float products[kTallTileRows][kPanelCols];
  for (int64_t n = tile.cols.begin / kPanelCols * kPanelCols; n < tile.cols.end;
       n += kPanelCols) {
    const std::byte* const panel =
        args.weights.data + n / kPanelCols * args.weights.stride;
    __builtin_memset(products, 0, tile.rows * sizeof(products[0]));
    for (int64_t k = 0; k < cols; k += kChunkCols) {
      const Range chunk = {k, Least(k + kChunkCols, cols)};
      UnpackChunk<kBits>(args.layout, panel, chunk, weights);
      ForEachPart(tile.rows, [&](int first, int count) NARROWMM_LAMBDA {
        AddChunk(count, x + first * RoundUp(cols, kFloatRun) + k * count,
                 weights, Size(chunk), products + first);
      });
    }
    const Range wanted = {Most(n, tile.cols.begin),
                          Least(n + kPanelCols, tile.cols.end)};
    StoreProducts(args.output,
                  {tile.first_row, n, tile.rows, kPanelCols, wanted, 0, 0},
                  tile.rows, products[0]);
  }
}

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
