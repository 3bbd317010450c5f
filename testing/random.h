#ifndef NARROWMM_TESTING_RANDOM_H_
#define NARROWMM_TESTING_RANDOM_H_

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>

#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {

// Seeded values that are the same with every standard library, which those of
// <random>'s distributions are not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t Int(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(engine_() % (max - min + 1));
  }

  // In [0, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  // Bell-shaped, with mean 0 and variance 1: the sum of eight bytes, dithered.
  float Gaussian() {
    uint64_t bits = engine_();
    double sum = static_cast<double>(bits * 0x9E3779B97F4A7C15 >> 40) * 0x1p-24;
    for (int i = 0; i < 8; ++i, bits >>= 8) {
      sum += static_cast<double>(bits & 255);
    }
    return static_cast<float>((sum - 1020.5) / 209.0);
  }

  template <typename T>
  T OneOf(std::initializer_list<T> values) {
    return values.begin()[Int(0, static_cast<int64_t>(values.size()) - 1)];
  }

  // From 0 to `max`, and often at or beside a multiple of 16.
  int64_t Size(int64_t max) {
    const int64_t size = Int(0, Int(0, 3) == 0 ? max / 8 : max);
    const int64_t near_edge = size / 16 * 16 + Int(-1, 1);
    return Int(0, 2) == 0 && near_edge >= 0 && near_edge <= max ? near_edge
                                                                : size;
  }

  Placement AnyPlacement() {
    return {OneOf<int64_t>({0, 0, 1, 7, 16}),
            OneOf({Edge::kEnd, Edge::kStart})};
  }

  Matrix<float> Gaussians(int64_t rows, int64_t cols,
                          Placement placement = {}) {
    return Matrix<float>::Of(
        rows, cols, [&](int64_t, int64_t) { return Gaussian(); }, placement);
  }

  // From min to max, with both ends common.
  template <typename T>
  Matrix<T> Integers(int64_t rows, int64_t cols, Placement placement = {},
                     int64_t min = std::numeric_limits<T>::min(),
                     int64_t max = std::numeric_limits<T>::max()) {
    return Matrix<T>::Of(
        rows, cols,
        [&](int64_t, int64_t) {
          return Int(0, 3) == 0 ? OneOf({min, max}) : Int(min, max);
        },
        placement);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_RANDOM_H_
