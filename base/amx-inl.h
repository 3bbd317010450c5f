// Byte products on Intel's matrix unit. A line of packed weights is a row of
// its right operand as it stands, and its sums are exact, so it gives the bits
// that the vector kernels do.
//
// The instructions are in assembly, so they need no compiler flag, and because
// GCC's intrinsics do not tell it what memory they read.
//
// Included after the VNNI target's vector operations, so it has no guard.

namespace narrowmm::internal::NARROWMM_TARGET {
namespace {

// The sums of up to kAmxRows rows against one panel, in four registers: the top
// 16 rows and the rest, by the halves of the panel. It holds the unit while it
// lives.
class MatrixUnit {
 public:
  explicit NARROWMM_INLINE MatrixUnit(int rows) : has_bottom_(rows > kTopRows) {
    const auto top = static_cast<uint8_t>(Least(rows, kTopRows));
    const auto bottom = static_cast<uint8_t>(Most(rows - kTopRows, 1));
    // Registers 0 to 3 hold the sums, 4 and 5 the codes, 6 and 7 the weights.
    const struct alignas(kCacheLine) {
      uint8_t palette[16];
      uint16_t row_bytes[16];
      uint8_t rows[16];
    } shapes = {{1},
                {64, 64, 64, 64, 64, 64, 64, 64},
                {top, top, bottom, bottom, top, bottom, 16, 16}};
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  // Or every context switch would save 8 KiB of registers.
  NARROWMM_INLINE ~MatrixUnit() { asm volatile("tilerelease"); }

  MatrixUnit(const MatrixUnit&) = delete;
  MatrixUnit& operator=(const MatrixUnit&) = delete;

  static NARROWMM_INLINE void Clear() {
    asm volatile(
        "tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  }

  // `x` holds a run of Codes for each row, and `lines` the run's int8 weights.
  template <typename Code>
  NARROWMM_INLINE void AddRun(const std::byte* x,
                              const std::byte* lines) const {
    LoadCodes<4>(x);
    LoadLines<6>(lines);
    Multiply<Code, 0, 4, 6>();
    LoadLines<7>(lines + kCacheLine);
    Multiply<Code, 1, 4, 7>();
    if (!has_bottom_) return;
    LoadCodes<5>(x + kTopRows * kAmxRun);
    Multiply<Code, 2, 5, 6>();
    Multiply<Code, 3, 5, 7>();
  }

  // Writes kPanelCols sums for each row.
  NARROWMM_INLINE void StoreSums(int32_t* sums) const {
    StoreRegister<0>(sums);
    StoreRegister<1>(sums + kLanes);
    if (!has_bottom_) return;
    int32_t* const bottom = sums + kTopRows * kPanelCols;
    StoreRegister<2>(bottom);
    StoreRegister<3>(bottom + kLanes);
  }

 private:
  static constexpr int64_t kTopRows = 16;

  // With the hint that they pass once, which leaves L1 to the weights.
  template <int kRegister>
  static NARROWMM_INLINE void LoadCodes(const std::byte* from) {
    asm volatile("tileloaddt1 (%0,%1), %%tmm%c2"
                 :
                 : "r"(from), "r"(int64_t{kAmxRun}), "i"(kRegister)
                 : "memory");
  }
  template <int kRegister>
  static NARROWMM_INLINE void LoadLines(const std::byte* from) {
    asm volatile("tileloadd (%0,%1), %%tmm%c2"
                 :
                 : "r"(from), "r"(int64_t{kLineBytes}), "i"(kRegister)
                 : "memory");
  }
  template <int kRegister>
  static NARROWMM_INLINE void StoreRegister(void* to) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)"
                 :
                 : "r"(to), "r"(int64_t{kLineBytes}), "i"(kRegister)
                 : "memory");
  }
  template <typename Code, int kSums, int kCodes, int kLines>
  static NARROWMM_INLINE void Multiply() {
    // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ.
    if constexpr (static_cast<Code>(-1) < 0) {
      asm volatile("tdpbssd %%tmm%c0, %%tmm%c1, %%tmm%c2"
                   :
                   : "i"(kLines), "i"(kCodes), "i"(kSums));
    } else {
      asm volatile("tdpbusd %%tmm%c0, %%tmm%c1, %%tmm%c2"
                   :
                   : "i"(kLines), "i"(kCodes), "i"(kSums));
    }
  }

  bool has_bottom_;
};

}  // namespace
}  // namespace narrowmm::internal::NARROWMM_TARGET
