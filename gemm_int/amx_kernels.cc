// The int8 tile on the matrix unit.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/finish-inl.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/gemm_int/rows-inl.h"
#include "narrowmm/internal/dense/amx-inl.h"

NARROWMM_BEGIN_KERNELS

// Weights are padded only to kIntRun, so the first run takes what is over. It
// still loads kAmxRun weights, and zeros fill up its codes.
NARROWMM_INLINE int64_t FirstRun(int64_t cols) {
  return (RoundUp(cols, kIntRun<int8_t>) - 1) % kAmxRun + 1;
}

inline int64_t AmxRowBytes(int64_t cols) { return RoundUp(cols, kAmxRun); }

inline void PackAmxRow(const IntArgs& args, const int8_t* codes, int row,
                       int rows, std::byte* tile) {
  const int64_t cols = args.cols;
  const __m512i bias =
      _mm512_set1_epi8(static_cast<char>(PackingBias<int8_t>(args)));
  std::byte* to = tile + sizeof(IntTileHeader) + int64_t{row} * kAmxRun;
  for (int64_t k = 0, end = FirstRun(cols); k < cols; k = end, end += kAmxRun) {
    const __mmask64 mask = _bzhi_u64(~uint64_t{0}, Least(end, cols) - k);
    StoreWords(to, Ints(_mm512_maskz_add_epi8(
                       mask, _mm512_maskz_loadu_epi8(mask, codes + k), bias)));
    to += int64_t{rows} * kAmxRun;
  }
}

void MultiplyPanel(const IntArgs& args, const std::byte* x,
                   const MicroTile& micro_tile, const MatrixUnit& unit) {
  const auto& tile = *reinterpret_cast<const IntTileHeader*>(x);
  const auto* const lines = reinterpret_cast<const std::byte*>(
      &HeaderOf(args, micro_tile.first_col) + 1);
  const int64_t cols = args.cols;
  const int64_t run_bytes = int64_t{micro_tile.rows} * kAmxRun;
  L2Prefetcher prefetcher(micro_tile.lookahead);
  prefetcher.Pass(sizeof(IntPanelHeader));
  x += sizeof(IntTileHeader);
  MatrixUnit::Clear();
  for (int64_t k = 0, end = FirstRun(cols); k < cols;
       k = end, end += kAmxRun, x += run_bytes) {
    static_assert(kQuadBias == 0, "PackingBias must leave the codes signed");
    unit.AddRun<int8_t>(x, lines + k * kPanelCols);
    prefetcher.Pass(kAmxRun * kPanelCols);
  }
  alignas(kCacheLine) int32_t sums[kAmxRows * kPanelCols];
  unit.StoreSums(sums);
  FinishSums<int8_t>(args, tile, micro_tile, sums);
}

constexpr AmxIntKernels kKernels = {
    {kAmxRows, AmxRowBytes, ChooseScale<int8_t>, PackAmxRow,
     MultiplyAmxTile<MultiplyPanel, IntArgs>, true}};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AmxIntKernels);
