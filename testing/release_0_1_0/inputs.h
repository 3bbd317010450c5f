// Inputs that are the same from every compiler and CPU. Each is a function of
// its seed and shape alone, so the order in which they are made cannot matter.

#ifndef NARROWMM_TESTING_RELEASE_0_1_0_INPUTS_H_
#define NARROWMM_TESTING_RELEASE_0_1_0_INPUTS_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm::release_0_1_0 {

// A step of SplitMix64: each bit of the result depends on every bit of `word`.
constexpr uint64_t Mix(uint64_t word) {
  word += 0x9E3779B97F4A7C15;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

// Word number `index` of the sequence that `seed` names.
constexpr uint64_t RandomWord(uint64_t seed, uint64_t index) {
  return Mix(Mix(seed) + index);
}

template <typename To, typename From>
To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

inline const float kNan = BitCast<float>(0x7FC00000);
inline const float kInfinity = BitCast<float>(0x7F800000);

// A value in one of the `binades` powers of two below 1. Its sign repeats the
// last bit of its fraction, so no magnitude can occur with both signs. That
// keeps out of the hashes how int4 breaks a tie for a block's largest weight.
template <typename T, typename Bits, int kFractionBits>
T RandomFloat(uint64_t word, int binades) {
  constexpr int kSignBit = 8 * sizeof(T) - 1;
  constexpr int kBias = (1 << (kSignBit - kFractionBits - 1)) - 1;
  const uint64_t fraction = word & ((uint64_t{1} << kFractionBits) - 1);
  const uint64_t exponent =
      std::max(0, kBias - 1 - static_cast<int>(word >> 52) % binades);
  return BitCast<T>(static_cast<Bits>((fraction & 1) << kSignBit |
                                      exponent << kFractionBits | fraction));
}

// An integer may have any value of its type.
template <typename T>
T RandomValue(uint64_t word, int binades = 4) {
  if constexpr (std::is_same_v<T, double>) {
    return RandomFloat<T, uint64_t, 52>(word, binades);
  } else if constexpr (std::is_same_v<T, float>) {
    return RandomFloat<T, uint32_t, 23>(word, binades);
  } else if constexpr (std::is_same_v<T, Float16>) {
    return RandomFloat<T, uint16_t, 10>(word, binades);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return RandomFloat<T, uint16_t, 7>(word, binades);
  } else {
    return static_cast<T>(word);
  }
}

// A block's scale or offset. Like a file's, it may be negative, subnormal or a
// zero of either sign.
inline Float16 RandomScale(uint64_t word) {
  const uint16_t bits = RandomValue<Float16>(word).bits;
  constexpr uint16_t kMasks[] = {0x8000, 0x83FF};
  const uint64_t choice = word >> 32 & 15;
  return {static_cast<uint16_t>(choice < 2 ? bits & kMasks[choice] : bits)};
}

template <typename T>
std::vector<T> RandomVector(uint64_t seed, int64_t size) {
  std::vector<T> values(size);
  for (int64_t i = 0; i < size; ++i) {
    values[i] = RandomValue<T>(RandomWord(seed, i));
  }
  return values;
}

// Starts as zeros. It has gaps between its rows, so every call sees a stride.
template <typename T>
class Matrix {
 public:
  Matrix(int64_t rows, int64_t cols)
      : rows_(rows), cols_(cols), storage_(rows * (cols + kGap)) {}

  MatrixView<const T> view() const {
    return {storage_.data(), rows_, cols_, cols_ + kGap};
  }
  MatrixView<T> mutable_view() {
    return {storage_.data(), rows_, cols_, cols_ + kGap};
  }
  T& operator()(int64_t r, int64_t c) { return mutable_view()(r, c); }
  // With the gaps.
  const std::vector<T>& storage() const { return storage_; }

 private:
  static constexpr int64_t kGap = 3;

  int64_t rows_;
  int64_t cols_;
  std::vector<T> storage_;
};

// Each element is what `make` makes of a random word.
template <typename Make>
auto Generate(uint64_t seed, int64_t rows, int64_t cols, Make make) {
  Matrix<decltype(make(seed))> matrix(rows, cols);
  for (int64_t r = 0; r < rows; ++r) {
    auto* const row = matrix.mutable_view().row(r);
    for (int64_t c = 0; c < cols; ++c) {
      row[c] = make(RandomWord(seed, r * cols + c));
    }
  }
  return matrix;
}

template <typename T>
Matrix<T> RandomMatrix(uint64_t seed, int64_t rows, int64_t cols,
                       int binades = 4) {
  return Generate(seed, rows, cols,
                  [&](uint64_t word) { return RandomValue<T>(word, binades); });
}

// Eight rows, of which the first five each have something unusual.
inline Matrix<float> SpecialValues(int64_t cols) {
  Matrix<float> x = RandomMatrix<float>(1, 8, cols);
  x(0, cols / 2) = kNan;
  x(1, cols - 1) = -kInfinity;
  x(2, 0) = 1000;
  for (int64_t c = 0; c < cols; ++c) {
    x(3, c) = 0;
    x(4, c) *= 0x1p-128f;
  }
  return x;
}

}  // namespace narrowmm::release_0_1_0

#endif  // NARROWMM_TESTING_RELEASE_0_1_0_INPUTS_H_
