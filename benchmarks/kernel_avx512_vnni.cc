// The limits on AVX-512 with VNNI, without and with AMX.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/benchmarks/kernel.h"

#include "narrowmm/benchmarks/kernels-inl.h"

#include "narrowmm/base/amx-inl.h"

namespace narrowmm::internal {
namespace avx512_vnni {
namespace {

int64_t MultiplyOnAmx() {
  // Zeros, on which the unit keeps its full rate.
  alignas(kCacheLine) const std::byte zeros[kAmxRun * kPanelCols] = {};
  const MatrixUnit unit(kAmxRows);
  for (int64_t round = 0; round < kRounds; ++round) {
    unit.AddRun<int8_t>(zeros, zeros);
  }
  return 2 * kRounds * kAmxRows * kAmxRun * kPanelCols;
}

}  // namespace
}  // namespace avx512_vnni

const LimitKernels LimitKernels::kAmx = {
    avx512_vnni::MultiplyFloats, avx512_vnni::MultiplyOnAmx,
    avx512_vnni::MultiplyOnAmx,  avx512_vnni::MultiplyShorts,
    avx512_vnni::WidenHalves,    avx512_vnni::ReadStreams};

}  // namespace narrowmm::internal
