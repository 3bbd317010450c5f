#include "narrowmm/base/isa.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_join.h"
#include "narrowmm/base/kernel.h"
#include "narrowmm/base/status.h"

#if defined(__x86_64__)
#include <cpuid.h>
#if defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#endif
#elif NARROWMM_HAS_NEON_DOT
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace narrowmm {
namespace {

constexpr Isa kBestFirst[] = {Isa::kAmx,  Isa::kAvx512Vnni, Isa::kAvx512,
                              Isa::kAvx2, Isa::kNeonDot,    Isa::kBaseline};

[[maybe_unused]] bool HasAll(uint64_t bits, uint64_t wanted) {
  return (bits & wanted) == wanted;
}

#if defined(__x86_64__)

// The register files that the operating system saves on a context switch.
uint32_t SavedRegisters() {
  uint32_t low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

Isa DetectBest() {
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xE6;
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!HasAll(ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                       bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      !HasAll(SavedRegisters(), kYmmState) ||
      __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0 ||
      !HasAll(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return Isa::kBaseline;
  }
  if (!HasAll(SavedRegisters(), kZmmState) ||
      !HasAll(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) {
    return Isa::kAvx2;
  }
  return HasAll(ecx, bit_AVX512VNNI) ? Isa::kAvx512Vnni : Isa::kAvx512;
}

#elif NARROWMM_HAS_NEON_DOT

Isa DetectBest() {
  const bool has_dot =
      HasAll(getauxval(AT_HWCAP), HWCAP_AES | HWCAP_ASIMDHP | HWCAP_ASIMDDP) &&
      HasAll(getauxval(AT_HWCAP2), HWCAP2_BF16);
  return has_dot ? Isa::kNeonDot : Isa::kBaseline;
}

#else

Isa DetectBest() { return Isa::kBaseline; }

#endif

// The best but for AMX, whose detection has a side effect.
Isa BestVectorIsa() {
  static const Isa kBest = DetectBest();
  return kBest;
}

bool RequestAmx() {
#if defined(__x86_64__) && defined(__linux__)
  // Older headers lack these names.
  constexpr uint32_t kTileAndInt8 = 3u << 24;
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;               // XFEATURE_XTILEDATA
  uint32_t unused = 0;
  uint32_t edx = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &edx);
  return HasAll(edx, kTileAndInt8) &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace

absl::Span<const Isa> AllIsas() { return kBestFirst; }

Isa BestIsa() {
  static const Isa kBest = BestVectorIsa() == Isa::kAvx512Vnni && RequestAmx()
                               ? Isa::kAmx
                               : BestVectorIsa();
  return kBest;
}

bool IsSupported(Isa isa) {
  const Isa best = BestVectorIsa();
  switch (isa) {
    case Isa::kAmx:
      return BestIsa() == isa;
    case Isa::kBaseline:
      return true;
    case Isa::kAvx2:
      return best == isa || best == Isa::kAvx512 || best == Isa::kAvx512Vnni;
    case Isa::kAvx512:
      return best == isa || best == Isa::kAvx512Vnni;
    default:
      return best == isa;
  }
}

std::vector<Isa> SupportedIsas() {
  std::vector<Isa> supported;
  for (const Isa isa : kBestFirst) {
    if (IsSupported(isa)) supported.push_back(isa);
  }
  return supported;
}

absl::string_view IsaName(Isa isa) {
  switch (isa) {
    case Isa::kBaseline:
      return "baseline";
    case Isa::kAvx2:
      return "avx2";
    case Isa::kAvx512:
      return "avx512";
    case Isa::kAvx512Vnni:
      return "avx512_vnni";
    case Isa::kAmx:
      return "amx";
    case Isa::kNeonDot:
      return "neon_dot";
  }
  return "unknown";
}

absl::StatusOr<Isa> IsaFromName(absl::string_view name) {
  std::vector<absl::string_view> names;
  for (const Isa isa : kBestFirst) {
    if (name == IsaName(isa)) return isa;
    names.push_back(IsaName(isa));
  }
  return internal::Invalid("unknown instruction set ", internal::Quoted(name),
                           "; the names are ", absl::StrJoin(names, ", "));
}

}  // namespace narrowmm
