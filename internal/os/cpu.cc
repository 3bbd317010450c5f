#include "narrowmm/internal/os/cpu.h"

#include <cstddef>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace narrowmm::internal {
namespace {

struct Cpu {
  Features features = 0;
  Vendor vendor = Vendor::kOther;
};

constexpr bool HasAll(uint64_t bits, uint64_t wanted) {
  return (bits & wanted) == wanted;
}

// `features` if `bits` has all of `wanted`, and otherwise none.
[[maybe_unused]] constexpr Features If(uint64_t bits, uint64_t wanted,
                                       Features features) {
  return HasAll(bits, wanted) ? features : 0;
}

#if defined(__x86_64__)

struct Leaf {
  uint32_t eax, ebx, ecx, edx;
};

// Zeros where the CPU has no such leaf.
Leaf Cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Leaf found = {};
  // Not <cpuid.h>'s functions, which in older compilers reject -masm=intel.
  const auto read = [&](uint32_t number) {
    asm("cpuid"
        : "=a"(found.eax), "=b"(found.ebx), "=c"(found.ecx), "=d"(found.edx)
        : "a"(number), "c"(subleaf));
    return found;
  };
  return leaf <= read(0).eax ? read(leaf) : Leaf{};
}

// The register files that the operating system saves on a context switch.
uint32_t SavedRegisters() {
  uint32_t low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

// AMD does not say how vdpbf16ps rounds, so this tries the cases in which it
// could differ from two flushing FMAs, of which the upper halves' comes first.
__attribute__((target("avx512f,avx512vl"))) bool Bf16DotIsTwoFmas() {
  using Lanes = uint32_t __attribute__((vector_size(32)));
  // The order; a rounding between the two; ties to even; a subnormal operand,
  // sum and result; a result that rounds up to normal; a product that is not
  // rounded before it is added.
  Lanes sums = {0x4B800000, 0x4B800000, 0x4B800001, 0x00000000,
                0x00400000, 0x00C00000, 0x00800000, 0x00800000};
  const Lanes a = {0x3F80CB80, 0x3F803F80, 0x00003F80, 0x00400000,
                   0x00800000, 0x80800080, 0x00008080, 0x00000080};
  const Lanes b = {0x3F803F80, 0x3F803F80, 0x00003F80, 0x7E000000,
                   0x3F800000, 0x3F803F80, 0x00003280, 0x00003F00};
  const Lanes wanted = {0x00000000, 0x4B800000, 0x4B800002, 0x00000000,
                        0x00800000, 0x00800000, 0x00800000, 0x00C00000};
  asm("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(a), "v"(b));
  for (int lane = 0; lane < 8; ++lane) {
    if (sums[lane] != wanted[lane]) return false;
  }
  return true;
}

Cpu Detect() {
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xE6;
  // Older headers lack these names.
  constexpr uint32_t kAvxVnniBit = 1u << 4;
  constexpr uint32_t kBf16Bit = 1u << 5;
  constexpr uint32_t kTileAndInt8Bits = 3u << 24;

  Cpu cpu;
  if (Cpuid(0).ebx == signature_AMD_ebx) cpu.vendor = Vendor::kAmd;
  const Leaf basic = Cpuid(1);
  if (!HasAll(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 |
                             bit_POPCNT | bit_OSXSAVE | bit_AVX) ||
      !HasAll(SavedRegisters(), kYmmState)) {
    return cpu;
  }
  const Leaf extended = Cpuid(7);
  const Features wide =
      If(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL,
         feature::kAvx512) |
      If(extended.ecx, bit_AVX512VNNI, feature::kAvx512Vnni) |
      If(extended.edx, kTileAndInt8Bits, feature::kAmxInt8);
  cpu.features = If(basic.ecx, bit_FMA, feature::kFma) |
                 If(basic.ecx, bit_F16C, feature::kF16c) |
                 If(extended.ebx, bit_AVX2, feature::kAvx2) |
                 If(extended.ebx, bit_BMI | bit_BMI2, feature::kBmi) |
                 If(Cpuid(7, 1).eax, kAvxVnniBit, feature::kAvxVnni) |
                 If(SavedRegisters(), kZmmState, wide);
  // On Intel's cores it is no faster than the FMAs.
  if (cpu.vendor == Vendor::kAmd && HasAll(cpu.features, feature::kAvx512) &&
      HasAll(Cpuid(7, 1).eax, kBf16Bit) && Bf16DotIsTwoFmas()) {
    cpu.features |= feature::kAvx512Bf16;
  }
#if defined(NARROWMM_EVEX_STANDS_IN)
  cpu.features |= If(cpu.features, feature::kAvx512 | feature::kAvx512Vnni,
                     feature::kAvxVnni);
#endif
  return cpu;
}

#elif defined(__linux__)

Cpu Detect() {
  // HWCAP_ASIMDDP and HWCAP2_I8MM, names that older C libraries lack.
  constexpr uint64_t kDotProductBit = 1 << 20;
  constexpr uint64_t kI8mmBit = 1 << 13;
  return {If(getauxval(AT_HWCAP), kDotProductBit, feature::kDotProduct) |
          If(getauxval(AT_HWCAP2), kI8mmBit, feature::kI8mm)};
}

#elif defined(__APPLE__)

Features IfSystemHas(const char* name, Features features) {
  int has_it = 0;
  size_t size = sizeof(has_it);
  sysctlbyname(name, &has_it, &size, nullptr, 0);
  return If(has_it, 1, features);
}

Cpu Detect() {
  return {IfSystemHas("hw.optional.arm.FEAT_DotProd", feature::kDotProduct) |
          IfSystemHas("hw.optional.arm.FEAT_I8MM", feature::kI8mm)};
}

#elif defined(__ARM_FEATURE_DOTPROD)

// The compiler's target has it.
Cpu Detect() { return {feature::kDotProduct}; }

#else

Cpu Detect() { return {}; }

#endif

const Cpu& ThisCpu() {
  static const Cpu kCpu = Detect();
  return kCpu;
}

bool MayUseAmx() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;               // XFEATURE_XTILEDATA
  static const bool kGranted =
      syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return kGranted;
#else
  return false;
#endif
}

}  // namespace

bool CpuHas(Features wanted) {
#ifdef NARROWMM_EMULATE_AMX
  wanted &= ~feature::kAmxInt8;
#endif
  return HasAll(ThisCpu().features, wanted) &&
         (!HasAll(wanted, feature::kAmxInt8) || MayUseAmx());
}

Vendor CpuVendor() { return ThisCpu().vendor; }

}  // namespace narrowmm::internal
