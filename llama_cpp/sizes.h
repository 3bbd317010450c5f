#ifndef NARROWMM_LLAMA_CPP_SIZES_H_
#define NARROWMM_LLAMA_CPP_SIZES_H_

#include <cstddef>
#include <cstdint>

namespace narrowmm::llama_cpp {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kLineFloats = kCacheLine / sizeof(float);

// How many parts of `size` it takes to hold `total`.
constexpr int64_t CeilDiv(int64_t total, int64_t size) {
  return (total + size - 1) / size;
}

constexpr int64_t RoundUp(int64_t total, int64_t size) {
  return CeilDiv(total, size) * size;
}

// From `address` up to the nearest multiple of `alignment`, a power of two.
inline size_t BytesToAlign(const void* address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_SIZES_H_
