// Gathers the integer kernels into one instruction set's table.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows-inl.h"
#include "narrowmm/gemm_int/split-inl.h"
#include "narrowmm/gemm_int/tile-inl.h"
#include "narrowmm/internal/dense/sweep-inl.h"

NARROWMM_BEGIN_KERNELS

template <typename Int>
int64_t RowBytes(int64_t cols) {
  const int64_t runs = CeilDiv(cols, kIntRun<Int>);
  if (kCanSplit<Int>) {
    return runs * PackedRunBytes(Method::kSplit) + SplitListBytes(runs);
  }
  return runs * PackedRunBytes(kGeneralMethod<Int>);
}

template <typename Int>
void PackRow(const IntArgs& args, const Int* codes, int row, int rows,
             std::byte* tile) {
  if constexpr (kCanSplit<Int>) {
    if (ShouldSplit(args)) return PackSplitRow(args, codes, row, rows, tile);
  }
  PackGeneralRow(args, codes, row, rows, tile);
}

template <typename Int>
void Multiply(const IntArgs& args, const Tile& tile) {
  if constexpr (kCanSplit<Int>) {
    if (ShouldSplit(args)) {
      return MultiplyTile<IntTile<Int, Method::kSplit>>(args, tile);
    }
  }
  MultiplyTile<IntTile<Int>>(args, tile);
}

template <typename Int>
constexpr IntKernelSet<Int> kKernelSet = {IntTile<Int>::kMaxRows, RowBytes<Int>,
                                          ChooseScale<Int>, PackRow<Int>,
                                          Multiply<Int>};

constexpr IntKernels kKernels = {kKernelSet<int8_t>, kKernelSet<int16_t>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(IntKernels);
