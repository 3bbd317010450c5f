// Arithmetic on sizes and indices, for drivers and kernels alike.

#ifndef NARROWMM_INTERNAL_RUNTIME_SIZES_H_
#define NARROWMM_INTERNAL_RUNTIME_SIZES_H_

#include <cstdint>
#include <cstring>

namespace narrowmm::internal {

constexpr int64_t kCacheLine = 64;

// The indices from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin;
  int64_t end;
};

constexpr int64_t Size(Range range) { return range.end - range.begin; }

constexpr int64_t CeilDiv(int64_t n, int64_t divisor) {
  return (n + divisor - 1) / divisor;
}

constexpr int64_t RoundUp(int64_t n, int64_t multiple) {
  return CeilDiv(n, multiple) * multiple;
}

// std::min and std::max, for operands of mixed types.
constexpr int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t Most(int64_t a, int64_t b) { return a < b ? b : a; }

constexpr Range Intersection(Range a, Range b) {
  return {Most(a.begin, b.begin), Least(a.end, b.end)};
}

// [0, size) cut into parts that differ by at most one.
class EvenSplit {
 public:
  constexpr EvenSplit(int64_t size, int64_t count)
      : count_(count), least_(size / count), longer_(size % count) {}

  constexpr int64_t count() const { return count_; }
  constexpr Range operator[](int64_t index) const {
    const int64_t begin = index * least_ + Least(index, longer_);
    return {begin, begin + least_ + (index < longer_ ? 1 : 0)};
  }

 private:
  int64_t count_;
  int64_t least_;
  int64_t longer_;
};

template <typename T>
[[gnu::always_inline]] inline T LoadUnaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_SIZES_H_
