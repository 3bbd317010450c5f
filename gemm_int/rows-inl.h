// Choosing the scale of a row, and packing its codes for the tile.
//
// Included once per target, after dense-inl.h, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// Without a byte dot product, int8 is multiplied as int16: the instruction that
// multiplies bytes would saturate.
template <typename Int>
constexpr bool kWidened = sizeof(Int) == 1 && !kHasQuadProducts;
template <typename Int>
constexpr int kPackedCodeBytes = kWidened<Int> ? 2 : sizeof(Int);
template <typename Int>
constexpr int kPackedRunBytes = kIntRun<Int> * kPackedCodeBytes<Int>;

// What packing adds to each activation code, to bring it into the range that
// the target multiplies.
template <typename Int>
NARROWMM_INLINE int32_t PackingBias(const IntArgs& args) {
  if (sizeof(Int) == 2) return 0;
  return (kHasQuadProducts ? kQuadBias : 0) - (args.unsigned_codes ? 128 : 0);
}

// The sum of value(i, count) squared over [0, size), to within 1e-5. It always
// has 16 lanes of partial sums, and so the same bits on every target.
template <typename Value>
NARROWMM_INLINE double SumOfSquares(int64_t size, Value value) {
  constexpr int kPartials = 16;
  constexpr int64_t kChunk = 128 * kPartials;
  double total = 0;
  for (int64_t first = 0; first < size; first += kChunk) {
    const int64_t end = Least(first + kChunk, size);
    F32 sums[kPartials / kLanes];
    for (F32& sum : sums) sum = Splat(0.0f);
    for (int64_t i = first; i < end; i += kPartials) {
      Unrolled<kPartials / kLanes>([&](int v) NARROWMM_LAMBDA {
        const int64_t left = end - i - v * kLanes;
        if (left <= 0) return;
        const F32 x = left >= kLanes ? value(i + v * kLanes, kLanes)
                                     : value(i + v * kLanes, left);
        sums[v] = sums[v] + x * x;
      });
    }
    float partials[kPartials];
    Unrolled<kPartials / kLanes>(
        [&](int v) NARROWMM_LAMBDA { Store(partials + v * kLanes, sums[v]); });
    for (int half = kPartials / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) partials[i] += partials[i + half];
    }
    total += partials[0];
  }
  return total;
}

template <typename Int>
float ChooseScale(const float* values, int64_t count) {
  const float largest = LargestMagnitude(values, count);
  if (!(largest <= __FLT_MAX__)) return __builtin_nanf("");
  float scale = largest / (sizeof(Int) == 1 ? 127 : 32767);
  if (sizeof(Int) == 2 && largest >= 0x1p-126f) {
    const float unit = 1 / largest;
    const double squares =
        SumOfSquares(count, [&](int64_t i, int64_t n) NARROWMM_LAMBDA {
          return Load(values + i, n) * Splat(unit);
        });
    // Just under the square root of 2^31, less what rounding each code can add.
    const double wanted_norm =
        46300 - __builtin_sqrt(static_cast<double>(count)) / 2;
    const auto by_norm =
        static_cast<float>(__builtin_sqrt(squares) / unit / wanted_norm);
    if (by_norm > scale) scale = by_norm;
  }
  // 2^-128 is the largest number whose reciprocal overflows.
  return scale > 0x1p-128f ? scale : 0;
}

template <typename Int>
void PackRow(const IntArgs& args, const Int* codes, float scale, int row,
             int rows, std::byte* tile) {
  auto* const header = reinterpret_cast<IntTileHeader*>(tile);
  header->scales[row] = scale;
  if constexpr (sizeof(Int) == 2) {
    const double squares =
        (1 + 1e-4) *
        SumOfSquares(args.cols, [&](int64_t i, int64_t n) NARROWMM_LAMBDA {
          return IntToFloat(Load(codes + i, n));
        });
    if (row == 0 || squares > header->squared_norm)
      header->squared_norm = squares;
  }

  // Adding or subtracting 128 flips a byte's top bit.
  const uint64_t flip = PackingBias<Int>(args) == 0 ? 0 : 0x8080808080808080;
  std::byte* to =
      tile + sizeof(IntTileHeader) + int64_t{row} * kPackedRunBytes<Int>;
  ForEachRun<kIntRun<Int>>(
      codes, args.cols, [&](const Int* run) NARROWMM_LAMBDA {
        using Shorts = int16_t __attribute__((vector_size(16)));
        using Longs = uint64_t __attribute__((vector_size(16)));
        const auto packed =
            reinterpret_cast<Shorts>(LoadUnaligned<Longs>(run) ^ flip);
        if constexpr (kWidened<Int>) {
          // The even codes of the run, then the odd ones.
          const Shorts halves[] = {
              reinterpret_cast<Shorts>(reinterpret_cast<Longs>(packed) << 8) >>
                  8,
              packed >> 8};
          __builtin_memcpy(to, halves, sizeof(halves));
        } else {
          __builtin_memcpy(to, &packed, sizeof(packed));
        }
        to += int64_t{rows} * kPackedRunBytes<Int>;
      });
}

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
