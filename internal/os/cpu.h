// What the CPU and its operating system offer. docs/design.md says why no
// library is asked.

#ifndef NARROWMM_INTERNAL_OS_CPU_H_
#define NARROWMM_INTERNAL_OS_CPU_H_

#include <cstdint>

namespace narrowmm::internal {

// A set of the bits below.
using Features = uint32_t;

namespace feature {
// x86-64. Each counts only if the operating system saves its registers.
constexpr Features kAvx2 = 1 << 0;  // With the SSE versions and POPCNT.
constexpr Features kFma = 1 << 1;
constexpr Features kF16c = 1 << 2;
constexpr Features kBmi = 1 << 3;  // Both 1 and 2.
constexpr Features kAvxVnni = 1 << 4;
constexpr Features kAvx512 = 1 << 5;  // F, BW, DQ and VL.
constexpr Features kAvx512Vnni = 1 << 6;
constexpr Features kAmxInt8 = 1 << 7;
// Only where it is known to be fast, and to give the documented bits.
constexpr Features kAvx512Bf16 = 1 << 8;
// AArch64.
constexpr Features kDotProduct = 1 << 9;
constexpr Features kI8mm = 1 << 10;
}  // namespace feature

// Asking for kAmxInt8 on a CPU that has all of `wanted` has the side effect
// that base/isa.h describes.
bool CpuHas(Features wanted);

// For choices that change the speed and no result.
enum class Vendor { kAmd, kOther };
Vendor CpuVendor();

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_CPU_H_
