#ifndef NARROWMM_ATTENTION_BUCKETS_CARVER_H_
#define NARROWMM_ATTENTION_BUCKETS_CARVER_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// Hands out scratch in whole cache lines. From null it only counts them, so
// that the code which lays scratch out also tells its size.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <typename T = std::byte>
  T* Take(int64_t count) {
    std::byte* const start = memory_ == nullptr ? nullptr : memory_ + bytes_;
    bytes_ += RoundUp(count * int64_t{sizeof(T)}, kCacheLine);
    return reinterpret_cast<T*>(start);
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  int64_t bytes_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_CARVER_H_
