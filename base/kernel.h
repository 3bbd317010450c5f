// What the families' kernel.h files have in common.
//
// The linker keeps one copy of an inline function, and might choose one that
// was compiled for AVX-512. So this file and those hold only constants, plain
// structs and functions with internal linkage.

#ifndef NARROWMM_BASE_KERNEL_H_
#define NARROWMM_BASE_KERNEL_H_

#include <cstddef>
#include <cstdint>

// Highway can build its dot-product target from these compilers on.
#if defined(__aarch64__) && defined(__linux__) && \
    (__clang_major__ >= 17 || __GNUC__ >= 14)
#define NARROWMM_HAS_NEON_DOT 1
#else
#define NARROWMM_HAS_NEON_DOT 0
#endif

// Arrays of vectors stay in registers only if every index is a constant.
#define NARROWMM_UNROLL _Pragma("GCC unroll 32")
#define NARROWMM_INLINE inline __attribute__((always_inline, unused))

namespace narrowmm::internal {

constexpr int64_t kCacheLine = 64;

// Dense weights are packed in panels of this many output channels, on any CPU.
constexpr int64_t kPanelCols = 32;

// Kernels take f32 activations this many at a time.
constexpr int kFloatRun = 4;

// Integer weights are packed in lines of one 32-bit word for each channel.
constexpr int kLineBytes = 4 * kPanelCols;

// On Intel's matrix unit, AMX: the tallest tile, and the codes in a run.
constexpr int kAmxRows = 32;
constexpr int kAmxRun = 64;

// A set of vector kernels that hands its tall jobs to those on the matrix unit.
template <typename Kernels>
static constexpr Kernels WithAmx(Kernels kernels, const Kernels* amx) {
  kernels.amx = amx;
  return kernels;
}

// The indices from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin;
  int64_t end;
};

// One call of a dense kernel: a few rows of activations against a run of
// panels.
struct Tile {
  const std::byte* activations;  // As the family's pack step wrote them.
  int64_t first_row;
  int rows;
  Range cols;  // Output channels.
  // Several tiles may take turns with these columns. Each then fetches its part
  // of the weights that come next, so that the traffic from memory is even.
  int turn;
  int share;  // Of kWholeShare.
};

// Shares are fixed-point, because a division costs as much as a small tile's
// epilogue.
constexpr int kWholeShare = 1 << 16;

struct Panels {
  const std::byte* data;
  int64_t stride;  // In bytes.
};

// An f32 result and its Epilogue. For each product p, kernels compute
//
//   t = fma(alpha, p, bias ? bias[n] : 0)
//   if (beta != 0) t = fma(beta, y, t)
//   t = min > t ? min : t
//   y = max < t ? max : t
struct Output {
  float* y;
  int64_t stride;
  int64_t first_channel;  // That of y's first column and of the first bias.
  const float* bias;
  float alpha;
  float beta;
  float min;
  float max;
};

static constexpr int64_t CeilDiv(int64_t n, int64_t divisor) {
  return (n + divisor - 1) / divisor;
}

static constexpr int64_t RoundUp(int64_t n, int64_t multiple) {
  return CeilDiv(n, multiple) * multiple;
}

static constexpr int64_t Size(Range range) { return range.end - range.begin; }

template <typename T>
static NARROWMM_INLINE T LoadUnaligned(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}

// std::min and std::max, which kernels cannot call.
static constexpr int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
static constexpr int64_t Most(int64_t a, int64_t b) { return a < b ? b : a; }

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_KERNEL_H_
