// Loops that do nothing but the one thing whose rate limits a kernel.

#ifndef NARROWMM_BENCHMARKS_KERNEL_H_
#define NARROWMM_BENCHMARKS_KERNEL_H_

#include <cstddef>
#include <cstdint>

namespace narrowmm::internal {

struct LimitKernels {
  // Each returns how many operations it did; a multiply-add is two.
  int64_t (*multiply_floats)();
  int64_t (*multiply_bytes)();
  int64_t (*multiply_bytes_exactly)();
  int64_t (*multiply_shorts)();
  // Returns how many bytes of fp16 it widened.
  int64_t (*widen_halves)();
  // `bytes` is a multiple of 1024.
  void (*read)(const std::byte* data, int64_t bytes, int streams,
               bool prefetch);
};

struct AmxLimitKernels {
  int64_t (*multiply_bytes)();
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BENCHMARKS_KERNEL_H_
