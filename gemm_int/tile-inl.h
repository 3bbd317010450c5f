// The integer tile. Its sums wrap at 32 bits, which is exact whenever the true
// sum fits; where it might not, K is cut into chunks that do.
//
// Included once per target, after split-inl.h, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// No tile has more sums than there are registers.
constexpr int kMostSums = kRegisters * kLanes;

// Stores the sums over some `runs` of the weights. `x` is where the first of
// those starts.
using SumRuns = void (*)(const Panels& weights, const Patch& patch, Range runs,
                         const std::byte* x, int32_t* sums);

NARROWMM_INLINE const IntPanelHeader& HeaderOf(const IntArgs& args,
                                               int64_t col) {
  return *reinterpret_cast<const IntPanelHeader*>(
      args.weights.data +
      static_cast<uint64_t>(col) / kPanelCols * args.weights.stride);
}

// Where a channel lies in its panel.
NARROWMM_INLINE int64_t LaneOf(int64_t col) { return col & (kPanelCols - 1); }

template <typename Int>
NARROWMM_INLINE bool FitsIn32Bits(const IntArgs& args,
                                  const IntTileHeader& tile,
                                  const Patch& patch) {
  if (sizeof(Int) == 1) return args.cols <= kLongestByteSum;
  int64_t squared_norm = 0;
  for (int col = 0; col < patch.width; col += kPanelCols) {
    squared_norm =
        Most(squared_norm, HeaderOf(args, patch.first_col + col).squared_norm);
  }
  // By the Cauchy-Schwarz inequality.
  return args.zero_point == 0 &&
         tile.squared_norm * static_cast<double>(squared_norm) < 0x1p62;
}

NARROWMM_INLINE bool WantsRawSums(const IntArgs& args) {
  return args.sums32 != nullptr || args.sums64 != nullptr;
}

template <typename Sum>
NARROWMM_INLINE void StoreRaw(const IntArgs& args, const Patch& patch,
                              const Sum* sums) {
  const int64_t count = Size(patch.cols);
  const auto store = [&](auto* y) NARROWMM_LAMBDA {
    for (int64_t r = 0; r < patch.rows; ++r) {
      auto* const to = y + (patch.first_row + r) * args.output.stride +
                       (patch.cols.begin - args.output.first_channel);
      const Sum* const from =
          sums + r * patch.width + (patch.cols.begin - patch.first_col);
      for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    }
  };
  args.sums32 != nullptr ? store(args.sums32) : store(args.sums64);
}

// Scales and stores the tile's sums. column(n, count) gives a function from an
// index in them to that vector as f32.
template <typename Column>
NARROWMM_INLINE void StoreScaled(const IntArgs& args, const IntTileHeader& tile,
                                 const Patch& patch, Column column) {
  const int64_t width = patch.width;
  StoreColumns(args.output, patch, patch.rows,
               [&](int64_t n, int64_t count) NARROWMM_LAMBDA {
                 return [&tile, width, sums = column(n, count),
                         top = n - patch.first_col,
                         scales = Load(HeaderOf(args, n).scales + LaneOf(n),
                                       count)](int64_t r) NARROWMM_LAMBDA {
                   return sums(top + r * width) * scales *
                          Splat(tile.scales[r]);
                 };
               });
}

// Removes the zero point from sums that fit in 32 bits, and stores the result.
template <typename Int>
NARROWMM_INLINE void FinishSums(const IntArgs& args, const IntTileHeader& tile,
                                const Patch& patch, int32_t* sums) {
  const I32 zero = Splat(args.zero_point + PackingBias<Int>(args));
  const auto excess = [&](int64_t n, int64_t count) NARROWMM_LAMBDA {
    return zero * Load(HeaderOf(args, n).low_sums + LaneOf(n), count);
  };
  if (!WantsRawSums(args)) {
    return StoreScaled(
        args, tile, patch, [&](int64_t n, int64_t count) NARROWMM_LAMBDA {
          return [sums, count, less = excess(n, count)](int64_t i)
                     NARROWMM_LAMBDA {
                       return IntToFloat(Load(sums + i, count) - less);
                     };
        });
  }
  for (int col = 0; col < patch.width; col += kLanes) {
    const I32 less = excess(patch.first_col + col, kLanes);
    for (int r = 0, i = col; r < patch.rows; ++r, i += patch.width) {
      Store(sums + i, Load(sums + i) - less);
    }
  }
  StoreRaw(args, patch, sums);
}

// An int16 activation is split into its two bytes, whose products with 256
// weights fit in 32 bits.
template <typename Int>
[[gnu::noinline]] void MultiplyInChunks(const IntArgs& args,
                                        const IntTileHeader& tile,
                                        const Patch& patch, SumRuns sum_runs) {
  constexpr int kChunkRuns =
      (sizeof(Int) == 1 ? kLongestByteSum : 256) / kIntRun<Int>;
  const int count = patch.rows * patch.width;
  const int64_t zero = args.zero_point + PackingBias<Int>(args);
  // Unsigned, so that the header of a damaged file cannot cause an overflow.
  alignas(kCacheLine) uint64_t totals[kMostSums];
  for (int col = 0; col < patch.width; ++col) {
    const int64_t n = patch.first_col + col;
    const IntPanelHeader& header = HeaderOf(args, n);
    const uint64_t weight_sum =
        static_cast<uint64_t>(header.high_sums[LaneOf(n)]) << 32 |
        static_cast<uint32_t>(header.low_sums[LaneOf(n)]);
    for (int i = col; i < count; i += patch.width) {
      totals[i] = -zero * weight_sum;
    }
  }

  const int64_t runs = CeilDiv(args.cols, kIntRun<Int>);
  const int64_t run_bytes =
      int64_t{patch.rows} * PackedRunBytes(kGeneralMethod<Int>);
  for (int64_t run = 0; run < runs; run += kChunkRuns) {
    const Range chunk = {run, Least(run + kChunkRuns, runs)};
    const auto add = [&](const void* x, int shift) NARROWMM_LAMBDA {
      alignas(kCacheLine) int32_t sums[kMostSums];
      sum_runs(args.weights, patch, chunk, static_cast<const std::byte*>(x),
               sums);
      for (int i = 0; i < count; ++i) {
        totals[i] += static_cast<uint64_t>(sums[i]) << shift;
      }
    };
    const std::byte* const x =
        reinterpret_cast<const std::byte*>(&tile + 1) + run * run_bytes;
    if constexpr (sizeof(Int) == 1) {
      add(x, 0);
    } else {
      alignas(kCacheLine)
          std::byte halves[2][kTallestTile * kChunkRuns *
                              PackedRunBytes(kGeneralMethod<Int>)];
      // Tiles are padded to whole cache lines, so the last load stays inside.
      for (int64_t i = 0; i < Size(chunk) * run_bytes; i += 4 * kLanes) {
        StoreWords(halves[0] + i, LoadWords(x + i) & Splat(0x00FF00FF));
        StoreWords(halves[1] + i, OddBytes(LoadWords(x + i)));
      }
      add(halves[0], 0);
      add(halves[1], 8);
    }
  }

  const auto* const sums = reinterpret_cast<const int64_t*>(totals);
  if (WantsRawSums(args)) return StoreRaw(args, patch, sums);
  alignas(kCacheLine) float rounded[kMostSums];
  for (int i = 0; i < count; ++i) rounded[i] = static_cast<float>(sums[i]);
  StoreScaled(args, tile, patch, [&](int64_t /*n*/, int64_t lanes) {
    return [&rounded, lanes](int64_t i)
               NARROWMM_LAMBDA { return Load(rounded + i, lanes); };
  });
}

// Out of line, so that the instances of the tile template share one copy.
template <typename Int>
[[gnu::noinline]] void MultiplyPatch(const IntArgs& args, const std::byte* x,
                                     const Patch& patch, SumRuns sum_runs) {
  const auto& tile = *reinterpret_cast<const IntTileHeader*>(x);
  if (FitsIn32Bits<Int>(args, tile, patch)) {
    alignas(kCacheLine) int32_t sums[kMostSums];
    sum_runs(args.weights, patch, {0, CeilDiv(args.cols, kIntRun<Int>)},
             x + sizeof(tile), sums);
    FinishSums<Int>(args, tile, patch, sums);
  } else {
    MultiplyInChunks<Int>(args, tile, patch, sum_runs);
  }
}

template <typename Int, Method kMethod = kGeneralMethod<Int>>
struct IntTile {
  // Splitting holds two constants in registers.
  static constexpr int kMaxRows =
      kCanSplit<Int> && kRegisters == 16 ? 5 : kTallestTile;
  static_assert(kMaxRows * sizeof(float) <= sizeof(IntTileHeader::scales));

  static constexpr int Vectors(int rows) {
    return WidestTile(rows, kMethod == Method::kSplit ? 3 : 1);
  }

  // Where int8 is widened, part 0 is the even codes of a line and part 1 the
  // odd.
  template <int kRows, int kVectors>
  static NARROWMM_INLINE void AddLine(const WeightCursor<kVectors>& weights,
                                      const std::byte* x, int line, int part,
                                      I32 (&sums)[kRows][kVectors]) {
    ForEachProduct<kRows, kVectors>(
        [&](int v) NARROWMM_LAMBDA {
          const I32 words = weights.Words(v, line * kLineBytes);
          if (kMethod == Method::kSplit) return UnsignedWeights(words);
          if (kMethod != Method::kWidened) return words;
          return part == 0 ? EvenBytes(words) : OddBytes(words);
        },
        [&](int r) NARROWMM_LAMBDA {
          return SplatWord(x + r * PackedRunBytes(kMethod) +
                           (part * kRunLines + line) * 4);
        },
        [&](int r, int v, auto w, auto a) NARROWMM_LAMBDA {
          if constexpr (kMethod == Method::kQuads) {
            sums[r][v] = AddQuadProducts(sums[r][v], a, w);
          } else if constexpr (kMethod == Method::kSplit) {
            sums[r][v] = AddSplitProducts(sums[r][v], w, a);
          } else {
            sums[r][v] = AddPairProducts(sums[r][v], a, w);
          }
          KeepInRegister(sums[r][v]);
        });
  }

  template <int kRows, int kVectors>
  static void Sum(const Panels& panels, const Patch& patch, Range runs,
                  const std::byte* x, int32_t* out) {
    constexpr int64_t kRunBytes = int64_t{kRunLines} * kLineBytes;
    WeightCursor<kVectors> weights(panels, patch);
    weights.Skip(int64_t{sizeof(IntPanelHeader)} + runs.begin * kRunBytes);
    const WeightCursor<kVectors> first_line = weights;
    I32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>(
        [&](int r, int v) NARROWMM_LAMBDA { sums[r][v] = Splat(0); });
    for (int64_t left = Size(runs); left > 0; --left) {
      Unrolled<kRunLines>([&](int line) NARROWMM_LAMBDA {
        weights.PrefetchFor(kLineBytes);
        AddLine(weights, x, line, 0, sums);
        if constexpr (kMethod == Method::kWidened) {
          AddLine(weights, x, line, 1, sums);
        }
      });
      weights.Advance(kRunBytes);
      x += int64_t{kRows} * PackedRunBytes(kMethod);
    }
    if constexpr (kMethod == Method::kSplit) {
      AddSplitLists(first_line, x, Size(runs), sums);
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      StoreWords(out + (r * kVectors + v) * kLanes, sums[r][v]);
    });
  }

  template <int kRows, int kVectors>
  static void Multiply(const IntArgs& args, const std::byte* x,
                       const Patch& patch) {
    MultiplyPatch<Int>(args, x, patch, Sum<kRows, kVectors>);
  }
};

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
