// The limit of the matrix unit.

#include <cstddef>
#include <cstdint>

#include "narrowmm/benchmarks/kernel.h"
#include "narrowmm/internal/simd/amx-inl.h"

NARROWMM_BEGIN_KERNELS

int64_t MultiplyBytes() {
  constexpr int64_t kRounds = 4096;
  constexpr int64_t kCols = 2 * kLanes;
  // Zeros, on which the unit keeps its full rate.
  alignas(kCacheLine) const std::byte zeros[kAmxRun * kCols] = {};
  const MatrixUnit unit(kAmxRows);
  for (int64_t round = 0; round < kRounds; ++round) {
    unit.AddRun<int8_t>(zeros, zeros);
  }
  return 2 * kRounds * kAmxRows * kAmxRun * kCols;
}

constexpr AmxLimitKernels kKernels = {MultiplyBytes};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AmxLimitKernels);
