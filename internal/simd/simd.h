// The vector operations of the instruction set that this source is being
// compiled for, which the build names in NARROWMM_SET and NARROWMM_SET_HEADER.
// avx512-inl.h says what each operation does, and no_dot-inl.h what a set adds.
//
// Code that uses them stands between NARROWMM_BEGIN_KERNELS and
// NARROWMM_END_KERNELS, with no #include between the two. Only that code is
// compiled with the set's instructions, and all of it has internal linkage. So
// the linker cannot hand any of it to a caller on another CPU.

#ifndef NARROWMM_INTERNAL_SIMD_SIMD_H_
#define NARROWMM_INTERNAL_SIMD_SIMD_H_

#include "narrowmm/base/isa_enum.h"
#include "narrowmm/internal/runtime/kernel_table.h"

#include NARROWMM_SET_HEADER  // IWYU pragma: export

// Ends a source of kernels, which has filled in a `Kernels` named kKernels.
#define NARROWMM_EXPORT_KERNELS(Kernels)                                  \
  namespace narrowmm::internal {                                          \
  template <>                                                             \
  KernelTable<Kernels> TableBuiltFor<Kernels, NARROWMM_SET::kThisSet>() { \
    return {&NARROWMM_SET::kKernels, NARROWMM_SET::kThisSet};             \
  }                                                                       \
  }                                                                       \
  static_assert(true)

#endif  // NARROWMM_INTERNAL_SIMD_SIMD_H_
