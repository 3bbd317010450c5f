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
      args.weights.data + col / kPanelCols * args.weights.stride);
}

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

template <typename Sum, typename Raw>
NARROWMM_INLINE void StoreRaw(const Sum* sums, const Patch& patch,
                              const Output& output, Raw* y) {
  for (int64_t r = 0; r < patch.rows; ++r) {
    Raw* const to = y + (patch.first_row + r) * output.stride +
                    (patch.cols.begin - output.first_channel);
    const Sum* const from =
        sums + r * patch.width + (patch.cols.begin - patch.first_col);
    for (int64_t i = 0; i < Size(patch.cols); ++i)
      to[i] = static_cast<Raw>(from[i]);
  }
}

// `as_floats(i)` is the vector of sums that starts at sums[i].
template <typename Sum, typename AsFloats>
NARROWMM_INLINE void StoreSums(const IntArgs& args, const IntTileHeader& tile,
                               const Patch& patch, const Sum* sums,
                               AsFloats as_floats) {
  if (args.sums32 != nullptr)
    return StoreRaw(sums, patch, args.output, args.sums32);
  if (args.sums64 != nullptr)
    return StoreRaw(sums, patch, args.output, args.sums64);
  alignas(kCacheLine) float products[kMostSums];
  for (int col = 0; col < patch.width; col += kLanes) {
    const int64_t n = patch.first_col + col;
    const F32 scales = Load(HeaderOf(args, n).scales + n % kPanelCols);
    for (int r = 0, i = col; r < patch.rows; ++r, i += patch.width) {
      Store(products + i, as_floats(i) * scales * Splat(tile.scales[r]));
    }
  }
  StoreProducts(args.output, patch, products);
}

template <typename Int>
NARROWMM_INLINE void MultiplyAtOnce(const IntArgs& args,
                                    const IntTileHeader& tile,
                                    const Patch& patch, SumRuns sum_runs) {
  alignas(kCacheLine) int32_t sums[kMostSums];
  sum_runs(args.weights, patch, {0, CeilDiv(args.cols, kIntRun<Int>)},
           reinterpret_cast<const std::byte*>(&tile + 1), sums);
  const int32_t zero = args.zero_point + PackingBias<Int>(args);
  for (int col = 0; col < patch.width && zero != 0; col += kLanes) {
    const int64_t n = patch.first_col + col;
    const I32 excess =
        Splat(zero) * Load(HeaderOf(args, n).low_sums + n % kPanelCols);
    for (int r = 0, i = col; r < patch.rows; ++r, i += patch.width) {
      Store(sums + i, Load(sums + i) - excess);
    }
  }
  StoreSums(args, tile, patch, sums,
            [&](int i) NARROWMM_LAMBDA { return IntToFloat(Load(sums + i)); });
}

// An int16 activation is split into its two bytes, whose products with 256
// weights fit in 32 bits.
template <typename Int>
[[gnu::noinline]] void MultiplyInChunks(const IntArgs& args,
                                        const IntTileHeader& tile,
                                        const Patch& patch, SumRuns sum_runs) {
  constexpr int kChunkRuns = (sizeof(Int) == 1 ? kLongestByteSum : 256) / kIntRun<Int>;
  const int count = patch.rows * patch.width;
  const int64_t zero = args.zero_point + PackingBias<Int>(args);
  // Unsigned, so that the header of a damaged file cannot cause an overflow.
  alignas(kCacheLine) uint64_t totals[kMostSums];
  for (int col = 0; col < patch.width; ++col) {
    const int64_t n = patch.first_col + col;
    const IntPanelHeader& header = HeaderOf(args, n);
    const uint64_t weight_sum =
        static_cast<uint64_t>(header.high_sums[n % kPanelCols]) << 32 |
        static_cast<uint32_t>(header.low_sums[n % kPanelCols]);
    for (int i = col; i < count; i += patch.width)
      totals[i] = -zero * weight_sum;
  }

  const int64_t runs = CeilDiv(args.cols, kIntRun<Int>);
  const int64_t run_bytes = int64_t{patch.rows} * PackedRunBytes(kGeneralMethod<Int>);
  for (int64_t run = 0; run < runs; run += kChunkRuns) {
    const Range chunk = {run, Least(run + kChunkRuns, runs)};
    const auto add = [&](const void* x, int shift) NARROWMM_LAMBDA {
      alignas(kCacheLine) int32_t sums[kMostSums];
      sum_runs(args.weights, patch, chunk, static_cast<const std::byte*>(x),
               sums);
      for (int i = 0; i < count; ++i)
        totals[i] += static_cast<uint64_t>(sums[i]) << shift;
    };
    const std::byte* const x =
        reinterpret_cast<const std::byte*>(&tile + 1) + run * run_bytes;
    if constexpr (sizeof(Int) == 1) {
      add(x, 0);
    } else {
      alignas(kCacheLine)
          std::byte halves[2][kTallestTile * kChunkRuns * PackedRunBytes(kGeneralMethod<Int>)];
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
  StoreSums(args, tile, patch, sums, [&](int first) NARROWMM_LAMBDA {
    float rounded[kLanes];
    for (int i = 0; i < kLanes; ++i)
      rounded[i] = static_cast<float>(sums[first + i]);
    return Load(rounded);
  });
}

// Out of line, so that the instances of the tile template share one copy.
template <typename Int>
[[gnu::noinline]] void MultiplyPatch(const IntArgs& args, const std::byte* x,
                                     const Patch& patch, SumRuns sum_runs) {
  const auto& tile = *reinterpret_cast<const IntTileHeader*>(x);
  if (FitsIn32Bits<Int>(args, tile, patch)) {
    MultiplyAtOnce<Int>(args, tile, patch, sum_runs);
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
        if constexpr (kMethod == Method::kWidened) AddLine(weights, x, line, 1, sums);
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
