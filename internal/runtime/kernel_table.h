// How a family's driver finds its kernels. `Kernels` is the family's struct of
// function pointers, which narrowmm_kernels in bazel/defs.bzl builds once for
// each instruction set that the family gains from.

#ifndef NARROWMM_INTERNAL_RUNTIME_KERNEL_TABLE_H_
#define NARROWMM_INTERNAL_RUNTIME_KERNEL_TABLE_H_

#include "narrowmm/base/isa_enum.h"

namespace narrowmm::internal {

template <typename Kernels>
struct KernelTable {
  const Kernels* kernels;
  Isa built_for;
};

// Defined by NARROWMM_EXPORT_KERNELS.
template <typename Kernels, Isa kSet>
KernelTable<Kernels> TableBuiltFor();

// The table for `isa`, or else for the nearest set that it extends. `kernels`
// is null if there is none, which takes a family with no baseline. Defined by
// kernel_index.cc.
template <typename Kernels>
KernelTable<Kernels> FindTable(Isa isa);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_KERNEL_TABLE_H_
