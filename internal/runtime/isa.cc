#include "narrowmm/base/isa.h"

#include <array>
#include <vector>

#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/cpu.h"
#include "narrowmm/internal/runtime/kernel_sets.h"

namespace narrowmm {
namespace {

using internal::kIsaCount;
using internal::kKernelSets;

constexpr auto kBestFirst = [] {
  std::array<Isa, kIsaCount> isas = {};
  for (int i = 0; i < kIsaCount; ++i) isas[i] = kKernelSets[i].isa;
  return isas;
}();

// By the value of the Isa, since every call with a forced one looks here.
constexpr auto kFeatures = [] {
  std::array<internal::Features, kIsaCount> features = {};
  for (const Isa isa : kBestFirst) {
    features[static_cast<int>(isa)] = internal::FeaturesOf(isa);
  }
  return features;
}();

Isa FindBest(bool with_amx) {
  for (const Isa isa : kBestFirst) {
    if ((with_amx || isa != Isa::kAmx) && IsSupported(isa)) return isa;
  }
  return Isa::kBaseline;
}

}  // namespace

absl::Span<const Isa> AllIsas() { return kBestFirst; }

bool IsSupported(Isa isa) {
  return internal::IsKnown(isa) &&
         internal::CpuHas(kFeatures[static_cast<int>(isa)]);
}

std::vector<Isa> SupportedIsas() {
  std::vector<Isa> supported;
  for (const Isa isa : kBestFirst) {
    if (IsSupported(isa)) supported.push_back(isa);
  }
  return supported;
}

Isa BestIsa() {
  static const Isa kBest = FindBest(/*with_amx=*/true);
  return kBest;
}

Isa internal::BestVectorIsa() {
  static const Isa kBest = FindBest(/*with_amx=*/false);
  return kBest;
}

absl::string_view IsaName(Isa isa) {
  return internal::IsKnown(isa) ? internal::SetOf(isa).name : "unknown";
}

absl::StatusOr<Isa> IsaFromName(absl::string_view name) {
  if (name == "neon_dot") return Isa::kNeonDot;
  std::vector<absl::string_view> names;
  for (const internal::KernelSet& set : kKernelSets) {
    if (name == set.name) return set.isa;
    names.emplace_back(set.name);
  }
  return Invalid("unknown instruction set ", Quoted(name), "; the names are ",
                 absl::StrJoin(names, ", "));
}

}  // namespace narrowmm
