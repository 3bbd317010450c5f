// Choosing the scale of a row, and packing its codes for the tile.

#ifndef NARROWMM_GEMM_INT_ROWS_INL_H_
#define NARROWMM_GEMM_INT_ROWS_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/internal/dense/paired_sums-inl.h"
#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// How a tile multiplies codes.
enum class Method {
  kPairs,    // int16 codes, as they are.
  kQuads,    // int8 codes, with a dot product of bytes.
  kOctets,   // int8 codes, with a matrix product of bytes.
  kWidened,  // int8 codes as int16: the even ones of a run, then the odd.
  kSplit,    // int8 codes, as split-inl.h describes.
};

// The method that takes any codes of the type.
template <typename Int>
constexpr Method kGeneralMethod = sizeof(Int) == 2     ? Method::kPairs
                                  : kHasMatrixProducts ? Method::kOctets
                                  : kHasQuadProducts   ? Method::kQuads
                                                       : Method::kWidened;

[[maybe_unused]] constexpr int PackedRunBytes(Method method) {
  return (method == Method::kWidened ? 2 : 1) * kRunLines * 4;
}

// What packing adds to each activation code, to bring it into the range that
// the target multiplies.
template <typename Int>
NARROWMM_INLINE int32_t PackingBias(const IntArgs& args) {
  if (sizeof(Int) == 2) return 0;
  return (kHasQuadProducts ? kQuadBias : 0) - (args.unsigned_codes ? 128 : 0);
}

NARROWMM_INLINE bool BytesFitIn32Bits(const IntArgs& args) {
  return args.cols <= LongestByteSum(args.weights_have_zero_points);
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

// One run of codes, which is the same size at any vector width.
using RunShorts = int16_t __attribute__((vector_size(16)));
using RunLongs = uint64_t __attribute__((vector_size(16)));

NARROWMM_INLINE RunShorts EvenCodes(RunShorts run) {
  return reinterpret_cast<RunShorts>(reinterpret_cast<RunLongs>(run) << 8) >> 8;
}
NARROWMM_INLINE RunShorts OddCodes(RunShorts run) { return run >> 8; }

// Calls write(run, to) for each run of a row, with PackingBias added.
template <Method kMethod, typename Int, typename Write>
NARROWMM_INLINE void PackIntRuns(const IntArgs& args, const Int* codes, int row,
                                 int rows, std::byte* tile, Write write) {
  // Adding or subtracting 128 flips a byte's top bit.
  const uint64_t flip = PackingBias<Int>(args) == 0 ? 0 : 0x8080808080808080;
  std::byte* to =
      tile + sizeof(IntTileHeader) + int64_t{row} * PackedRunBytes(kMethod);
  ForEachRun<kIntRun<Int>>(
      codes, args.cols, [&](const Int* run) NARROWMM_LAMBDA {
        write(reinterpret_cast<RunShorts>(LoadUnaligned<RunLongs>(run) ^ flip),
              to);
        to += int64_t{rows} * PackedRunBytes(kMethod);
      });
}

template <typename Int>
void PackGeneralRow(const IntArgs& args, const Int* codes, int row, int rows,
                    std::byte* tile) {
  if constexpr (sizeof(Int) == 2) {
    const double squares =
        (1 + 1e-4) *
        SumOfSquares(args.cols, [&](int64_t i, int64_t n) NARROWMM_LAMBDA {
          return IntToFloat(Load(codes + i, n));
        });
    double& largest = reinterpret_cast<IntTileHeader*>(tile)->squared_norm;
    if (row == 0 || squares > largest) largest = squares;
  }
  PackIntRuns<kGeneralMethod<Int>>(
      args, codes, row, rows, tile,
      [&](RunShorts run, std::byte* to) NARROWMM_LAMBDA {
        if constexpr (kGeneralMethod<Int> == Method::kWidened) {
          const RunShorts halves[] = {EvenCodes(run), OddCodes(run)};
          __builtin_memcpy(to, halves, sizeof(halves));
        } else if constexpr (kGeneralMethod<Int> == Method::kOctets) {
          StoreOctets<sizeof(run)>(&run, row, rows, to - row * sizeof(run));
        } else {
          __builtin_memcpy(to, &run, sizeof(run));
        }
      });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_GEMM_INT_ROWS_INL_H_
