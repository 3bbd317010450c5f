// Byte products on Intel's matrix unit. A line of packed weights is a row of
// its right operand as it stands, and its sums are exact, so it gives the bits
// that the vector kernels do.

#ifndef NARROWMM_INTERNAL_SIMD_AMX_INL_H_
#define NARROWMM_INTERNAL_SIMD_AMX_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/simd/amx.h"
#include "narrowmm/internal/simd/loops-inl.h"

#ifdef NARROWMM_EMULATE_AMX
#include "narrowmm/internal/simd/amx_emulation-inl.h"
#else
#include "narrowmm/internal/simd/amx_registers-inl.h"
#endif

NARROWMM_BEGIN_KERNELS

// The sums of up to kAmxRows rows against 32 channels, in four registers: the
// top 16 rows and the rest, by 16 channels each.
class MatrixUnit : private MatrixRegisters {
 public:
  explicit NARROWMM_INLINE MatrixUnit(int rows) : has_bottom_(rows > kTopRows) {
    const auto top = static_cast<uint8_t>(Least(rows, kTopRows));
    const auto bottom = static_cast<uint8_t>(Most(rows - kTopRows, 1));
    // Registers 0 to 3 hold the sums, 4 and 5 the codes, 6 and 7 the weights.
    Configure({{1},
               {64, 64, 64, 64, 64, 64, 64, 64},
               {top, top, bottom, bottom, top, bottom, 16, 16}});
  }

  static NARROWMM_INLINE void Clear() {
    ForEachConstant<4>([](auto index) NARROWMM_LAMBDA {
      MatrixRegisters::Clear<decltype(index)::value>();
    });
  }

  // `x` holds a run of Codes for each row, and `lines` the run's int8 weights.
  template <typename Code>
  NARROWMM_INLINE void AddRun(const std::byte* x,
                              const std::byte* lines) const {
    LoadOnce<4>(x, kAmxRun);
    Load<6>(lines, kRowBytes);
    Multiply<Code, 0, 4, 6>();
    Load<7>(lines + kCacheLine, kRowBytes);
    Multiply<Code, 1, 4, 7>();
    if (!has_bottom_) return;
    LoadOnce<5>(x + kTopRows * kAmxRun, kAmxRun);
    Multiply<Code, 2, 5, 6>();
    Multiply<Code, 3, 5, 7>();
  }

  // Writes 32 sums for each row.
  NARROWMM_INLINE void StoreSums(int32_t* sums) const {
    Store<0>(sums, kRowBytes);
    Store<1>(sums + kLanes, kRowBytes);
    if (!has_bottom_) return;
    int32_t* const bottom = sums + kTopRows * 2 * kLanes;
    Store<2>(bottom, kRowBytes);
    Store<3>(bottom + kLanes, kRowBytes);
  }

 private:
  static constexpr int64_t kTopRows = 16;
  // A row of weights or of sums fills two registers' width.
  static constexpr int64_t kRowBytes = 2 * kCacheLine;

  bool has_bottom_;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_AMX_INL_H_
