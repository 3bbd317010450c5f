// The instructions of Intel's matrix unit. They are in assembly, so they need
// no compiler flag, and because GCC's intrinsics do not tell it what memory
// they read.

#ifndef NARROWMM_INTERNAL_SIMD_AMX_REGISTERS_INL_H_
#define NARROWMM_INTERNAL_SIMD_AMX_REGISTERS_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/simd/amx.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// The unit's eight registers. It holds them while it lives, and then puts back
// the host's configuration.
class MatrixRegisters {
 public:
  // Not forced inline: the implicit functions that call these two lack the
  // set's instructions.
  MatrixRegisters() { asm volatile("sttilecfg %0" : "=m"(hosts_)); }
  ~MatrixRegisters() {
    if (hosts_.palette[0] != 0) {
      Configure(hosts_);
    } else {
      // Or every context switch would save 8 KiB of registers.
      asm volatile("tilerelease");
    }
  }

  MatrixRegisters(const MatrixRegisters&) = delete;
  MatrixRegisters& operator=(const MatrixRegisters&) = delete;

  static NARROWMM_INLINE void Configure(const MatrixShapes& shapes) {
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }

  template <int kRegister>
  static NARROWMM_INLINE void Clear() {
    asm volatile("tilezero {%%|}tmm%c0" : : "i"(kRegister));
  }

  template <int kRegister>
  static NARROWMM_INLINE void Load(const std::byte* from, int64_t stride) {
    asm volatile("tileloadd {(%0,%1), %%tmm%c2|tmm%c2, [%0+%1]}"
                 :
                 : "r"(from), "r"(stride), "i"(kRegister)
                 : "memory");
  }

  // With the hint that they pass once, which leaves L1 to other data.
  template <int kRegister>
  static NARROWMM_INLINE void LoadOnce(const std::byte* from, int64_t stride) {
    asm volatile("tileloaddt1 {(%0,%1), %%tmm%c2|tmm%c2, [%0+%1]}"
                 :
                 : "r"(from), "r"(stride), "i"(kRegister)
                 : "memory");
  }

  template <int kRegister>
  static NARROWMM_INLINE void Store(void* to, int64_t stride) {
    asm volatile("tilestored {%%tmm%c2, (%0,%1)|[%0+%1], tmm%c2}"
                 :
                 : "r"(to), "r"(stride), "i"(kRegister)
                 : "memory");
  }

  template <typename Code, int kSums, int kCodes, int kLines>
  static NARROWMM_INLINE void Multiply() {
    // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ.
    if constexpr (static_cast<Code>(-1) < 0) {
      asm volatile(
          "tdpbssd {%%tmm%c0, %%tmm%c1, %%tmm%c2|tmm%c2, tmm%c1, tmm%c0}"
          :
          : "i"(kLines), "i"(kCodes), "i"(kSums));
    } else {
      asm volatile(
          "tdpbusd {%%tmm%c0, %%tmm%c1, %%tmm%c2|tmm%c2, tmm%c1, tmm%c0}"
          :
          : "i"(kLines), "i"(kCodes), "i"(kSums));
    }
  }

 private:
  MatrixShapes hosts_;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_AMX_REGISTERS_INL_H_
