// Compiled once for each struct of kernels. The build defines NARROWMM_KERNELS
// as its name, and NARROWMM_BUILT_SETS as the sets that it was built for.

#include <array>
#include <cstddef>

#include "narrowmm/base/isa_enum.h"
#include "narrowmm/internal/runtime/kernel_sets.h"
#include "narrowmm/internal/runtime/kernel_table.h"

namespace narrowmm::internal {

struct NARROWMM_KERNELS;

namespace {

using Table = KernelTable<NARROWMM_KERNELS>;
using TableGetter = Table (*)();

Table NoTable() { return {nullptr, Isa::kBaseline}; }

template <Isa... kBuilt>
constexpr TableGetter Nearest(Isa isa) {
  constexpr std::array<Isa, sizeof...(kBuilt)> kSets = {kBuilt...};
  constexpr std::array<TableGetter, sizeof...(kBuilt)> kGetters = {
      TableBuiltFor<NARROWMM_KERNELS, kBuilt>...};
  for (size_t i = 0; i != kSets.size(); ++i) {
    if (kSets[i] == isa) return kGetters[i];
  }
  return isa == Isa::kBaseline ? NoTable : Nearest<kBuilt...>(SetOf(isa).base);
}

constexpr auto kByIsa = [] {
  std::array<TableGetter, kIsaCount> getters = {};
  for (int i = 0; i < kIsaCount; ++i) {
    getters[i] = Nearest<NARROWMM_BUILT_SETS>(static_cast<Isa>(i));
  }
  return getters;
}();

}  // namespace

template <>
Table FindTable(Isa isa) {
  return kByIsa[static_cast<int>(isa)]();
}

}  // namespace narrowmm::internal
