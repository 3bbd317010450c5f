#ifndef NARROWMM_LLAMA_CPP_SIZES_H_
#define NARROWMM_LLAMA_CPP_SIZES_H_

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

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_SIZES_H_
