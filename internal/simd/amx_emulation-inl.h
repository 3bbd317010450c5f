// MatrixRegisters in software, for testing the AMX kernels on a CPU that has
// only their vectors. It traps on shapes that the unit would refuse.

#ifndef NARROWMM_INTERNAL_SIMD_AMX_EMULATION_INL_H_
#define NARROWMM_INTERNAL_SIMD_AMX_EMULATION_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/simd/amx.h"
#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

class MatrixRegisters {
 public:
  MatrixRegisters() = default;
  ~MatrixRegisters() { unit_.shapes = {}; }

  MatrixRegisters(const MatrixRegisters&) = delete;
  MatrixRegisters& operator=(const MatrixRegisters&) = delete;

  static void Configure(const MatrixShapes& shapes) {
    unit_ = {shapes, {}};
    for (int i = 0; i < kCount; ++i) {
      Require(shapes.rows[i] <= kMostRows && shapes.row_bytes[i] <= kRowBytes &&
              (shapes.rows[i] == 0) == (shapes.row_bytes[i] == 0));
    }
  }

  template <int kRegister>
  static void Clear() {
    Require(Rows(kRegister) > 0);
    __builtin_memset(unit_.bytes[kRegister], 0, sizeof(unit_.bytes[0]));
  }

  template <int kRegister>
  static void Load(const std::byte* from, int64_t stride) {
    Clear<kRegister>();
    for (int r = 0; r < Rows(kRegister); ++r) {
      __builtin_memcpy(unit_.bytes[kRegister][r], from + r * stride,
                       Bytes(kRegister));
    }
  }

  template <int kRegister>
  static void LoadOnce(const std::byte* from, int64_t stride) {
    Load<kRegister>(from, stride);
  }

  template <int kRegister>
  static void Store(void* to, int64_t stride) {
    Require(Rows(kRegister) > 0);
    for (int r = 0; r < Rows(kRegister); ++r) {
      __builtin_memcpy(static_cast<std::byte*>(to) + r * stride,
                       unit_.bytes[kRegister][r], Bytes(kRegister));
    }
  }

  template <typename Code, int kSums, int kCodes, int kLines>
  static void Multiply() {
    Require(Rows(kSums) > 0 && Rows(kSums) == Rows(kCodes) &&
            Bytes(kSums) == Bytes(kLines) && Bytes(kCodes) == 4 * Rows(kLines));
    for (int r = 0; r < Rows(kSums); ++r) {
      // Unsigned, so that they wrap.
      uint32_t sums[kRowBytes / 4];
      __builtin_memcpy(sums, unit_.bytes[kSums][r], sizeof(sums));
      for (int k = 0; k < Bytes(kCodes); ++k) {
        const auto code = static_cast<Code>(unit_.bytes[kCodes][r][k]);
        for (int n = 0; n < kRowBytes / 4; ++n) {
          sums[n] += code * unit_.bytes[kLines][k / 4][4 * n + k % 4];
        }
      }
      __builtin_memcpy(unit_.bytes[kSums][r], sums, sizeof(sums));
    }
  }

 private:
  static constexpr int kCount = 8;
  static constexpr int kMostRows = 16;
  static constexpr int kRowBytes = 64;

  struct Unit {
    MatrixShapes shapes;
    int8_t bytes[kCount][kMostRows][kRowBytes];
  };

  static int Rows(int index) { return unit_.shapes.rows[index]; }
  static int Bytes(int index) { return unit_.shapes.row_bytes[index]; }

  static void Require(bool holds) {
    if (!holds || unit_.shapes.palette[0] != 1) __builtin_trap();
  }

  static inline thread_local Unit unit_;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_AMX_EMULATION_INL_H_
