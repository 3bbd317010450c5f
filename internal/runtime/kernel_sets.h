// The one list of instruction sets. Dispatch reads it, and through AllIsas() so
// do the tests and benchmarks.

#ifndef NARROWMM_INTERNAL_RUNTIME_KERNEL_SETS_H_
#define NARROWMM_INTERNAL_RUNTIME_KERNEL_SETS_H_

#include "narrowmm/base/isa_enum.h"
#include "narrowmm/internal/os/cpu.h"

namespace narrowmm::internal {

struct KernelSet {
  Isa isa;
  const char* name;
  // The set that it extends. A family with no kernels for this one uses those.
  Isa base;
  // What it needs besides the features of `base`.
  Features adds;
};

// Best first. internal/simd/sets/ has a file for each.
inline constexpr KernelSet kKernelSets[] = {
    {Isa::kAmx, "amx", Isa::kAvx512Vnni, feature::kAmxInt8},
    {Isa::kAvx512Bf16, "avx512_bf16", Isa::kAvx512Vnni, feature::kAvx512Bf16},
    {Isa::kAvx512Vnni, "avx512_vnni", Isa::kAvx512, feature::kAvx512Vnni},
    {Isa::kAvx512, "avx512", Isa::kAvx2, feature::kAvx512},
    {Isa::kAvxVnni, "avx_vnni", Isa::kAvx2, feature::kAvxVnni},
    {Isa::kAvx2, "avx2", Isa::kBaseline,
     feature::kAvx2 | feature::kFma | feature::kF16c | feature::kBmi},
    {Isa::kNeonI8mm, "neon_i8mm", Isa::kNeonDotprod, feature::kI8mm},
    {Isa::kNeonDotprod, "neon_dotprod", Isa::kBaseline, feature::kDotProduct},
    {Isa::kBaseline, "baseline", Isa::kBaseline, 0},
};

constexpr int kIsaCount = sizeof(kKernelSets) / sizeof(KernelSet);

constexpr bool IsKnown(Isa isa) {
  return static_cast<unsigned>(isa) < kIsaCount;
}

// `isa` is known.
constexpr KernelSet SetOf(Isa isa) {
  int i = 0;
  while (kKernelSets[i].isa != isa) ++i;
  return kKernelSets[i];
}

constexpr Features FeaturesOf(Isa isa) {
  if (isa == Isa::kBaseline) return 0;
  return SetOf(isa).adds | FeaturesOf(SetOf(isa).base);
}

// The best set but for AMX. It serves work that takes no context, and so has no
// other way to avoid asking for AMX.
Isa BestVectorIsa();

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_KERNEL_SETS_H_
