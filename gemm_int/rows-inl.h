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

template <typename Loader>
NARROWMM_INLINE double SumOfSquares(int64_t size, Loader load) {
  return SumInFixedOrder(size, [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const F32 value = load(i, count);
    return value * value;
  });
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
