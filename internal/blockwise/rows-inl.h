// Packing a row of quantized activations into its micro-panel.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_ROWS_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_ROWS_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/dense/paired_sums-inl.h"
#include "narrowmm/internal/dense/products-inl.h"

NARROWMM_BEGIN_KERNELS

// Writes each code as low + 16 * high: the run's lows, and then its highs.
template <int kRun>
NARROWMM_INLINE void StoreDigits(const int8_t* run, std::byte* to) {
  using Bytes = int8_t __attribute__((vector_size(16)));
  for (int i = 0; i < kRun; i += sizeof(Bytes)) {
    const auto codes = LoadUnaligned<Bytes>(run + i);
    const Bytes low = ((codes & 15) ^ 8) - 8;
    // A comparison that holds gives -1.
    const Bytes high = (codes >> 4) - (low < 0);
    std::memcpy(to + i, &low, sizeof(low));
    std::memcpy(to + kRun + i, &high, sizeof(high));
  }
}

// In the order of an interleaved layout's codes.
template <int kRun>
NARROWMM_INLINE void StoreInterleaved(const int8_t* run, std::byte* to) {
  using Pairs = uint16_t __attribute__((vector_size(kShortRun)));
  for (int i = 0; i < kRun; i += kShortRun) {
    const auto p = LoadUnaligned<Pairs>(run + i);
    const Pairs mixed = {p[0], p[4], p[1], p[5], p[2], p[6], p[3], p[7]};
    std::memcpy(to + i, &mixed, sizeof(mixed));
  }
}

// The macro-kernel's vector unit takes sums that start at kSumBias, and on
// Arm's matrix product octets.
template <int kRun, int kDigits = 1, bool kForVectorUnit = false>
void PackRuns(const BlockArgs& args, const CodeRow& source, int row, int rows,
              std::byte* micro_panel) {
  constexpr int32_t kStart =
      kForVectorUnit ? __builtin_bit_cast(int32_t, kSumBias) : 0;
  const int64_t segment = args.segment;
  const int centre =
      kCentresBytes ? args.layout.centre % 128 : args.layout.centre;
  const bool is_interleaved = args.layout.is_interleaved;
  // A copy, or each byte stored would make the compiler load it again.
  const CodeRow from = source;
  int64_t k = 0;
  int64_t block = -1;
  int64_t block_end = 0;
  Terms* terms = nullptr;
  int32_t sum = 0;
  ForEachRun<kRun>(
      from.codes, args.cols, [&](const int8_t* run) NARROWMM_LAMBDA {
        if ((k & (segment - 1)) == 0) {
          if (k == block_end) ++block, block_end += from.block;
          terms = reinterpret_cast<Terms*>(micro_panel) + row;
          terms->scale = from.scales[block];
          terms->offset = from.offsets != nullptr ? from.offsets[block] : 0;
          micro_panel += rows * sizeof(Terms);
          sum = 0;
        }
        sum += SumOfBytes<kRun>(run);
        terms->start = kStart - centre * sum;
        terms->sum = static_cast<float>(sum);
        std::byte* const to = micro_panel + int64_t{row} * kDigits * kRun;
        if (kDigits == 2) {
          StoreDigits<kRun>(run, to);
        } else if (kForVectorUnit && kHasMatrixProducts) {
          std::byte mixed[kRun];
          if (is_interleaved) StoreInterleaved<kRun>(run, mixed);
          StoreOctets<kRun>(
              is_interleaved ? static_cast<const void*>(mixed) : run, row, rows,
              micro_panel);
        } else if (is_interleaved) {
          StoreInterleaved<kRun>(run, to);
        } else {
          std::memcpy(to, run, kRun);
        }
        micro_panel += int64_t{rows} * kDigits * kRun;
        k += kRun;
      });
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_ROWS_INL_H_
