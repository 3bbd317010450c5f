// The thread's floating-point mode: its rounding, its flushing of subnormals
// and its traps. Results are defined in the default mode, whatever the host's.

#ifndef NARROWMM_INTERNAL_RUNTIME_FLOAT_MODE_H_
#define NARROWMM_INTERNAL_RUNTIME_FLOAT_MODE_H_

#include <cstdint>

namespace narrowmm::internal {

// Sets a mode for as long as it lives. Where that mode is set already, it costs
// one read of a register.
class FloatMode {
 public:
#if defined(__x86_64__)
  using Bits = uint32_t;  // MXCSR.
  static constexpr Bits kDefault = 0x1F80;
#else
  using Bits = uint64_t;  // FPCR.
  static constexpr Bits kDefault = 0;
#endif

  explicit FloatMode(Bits wanted = kDefault)
      : before_(Read()), changed_(((before_ ^ wanted) & ~kFlags) != 0) {
    if (changed_) Write(wanted);
  }
  ~FloatMode() {
    if (changed_) Write(before_);
  }

  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  // The mode that was found, in which to run the host's own code.
  Bits before() const { return before_; }

 private:
  friend class FlushingMode;

  // The clobbers keep arithmetic on memory within the scope.
#if defined(__x86_64__)
  // These record past exceptions, and are no part of the mode.
  static constexpr Bits kFlags = 0x3F;
  static Bits Read() {
    Bits bits;
    asm volatile("stmxcsr %0" : "=m"(bits) : : "memory");
    return bits;
  }
  static void Write(Bits bits) {
    asm volatile("ldmxcsr %0" : : "m"(bits) : "memory");
  }
#else
  static constexpr Bits kFlags = 0;
  static Bits Read() {
    Bits bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits) : : "memory");
    return bits;
  }
  static void Write(Bits bits) {
    asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
  }
#endif

  Bits before_;
  bool changed_;
};

// For as long as it lives, subnormal operands and results count as zeros. It
// starts from the default mode, and leaves the record of exceptions as it was.
class FlushingMode {
 public:
#if defined(__x86_64__)
  bool HasFlushedAResult() const { return (FloatMode::Read() & 0x10) != 0; }

 private:
  FloatMode mode_{FloatMode::kDefault | 0x8040};
#else
  FlushingMode() { WriteStatus(0); }
  ~FlushingMode() { WriteStatus(status_); }

  bool HasFlushedAResult() const { return (ReadStatus() & 0x8) != 0; }

 private:
  static uint64_t ReadStatus() {
    uint64_t status;
    asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    return status;
  }
  static void WriteStatus(uint64_t status) {
    asm volatile("msr fpsr, %0" : : "r"(status) : "memory");
  }

  FloatMode mode_{1 << 24};
  uint64_t status_ = ReadStatus();
#endif
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_FLOAT_MODE_H_
