#include "narrowmm/testing/oracle.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace narrowmm::test {
namespace {

// Reads the largest exponent as an ordinary one.
double Magnitude(int bits, int mantissa_bits, int bias) {
  const int exponent = (bits & 0x7FFF) >> mantissa_bits;
  const int mantissa = bits & ((1 << mantissa_bits) - 1);
  return std::ldexp(exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits),
                    std::max(exponent, 1) - bias - mantissa_bits);
}

double Decode(int bits, int mantissa_bits, int bias) {
  const int infinity = (2 * bias + 1) << mantissa_bits;
  if ((bits & 0x7FFF) > infinity) return NAN;
  const double magnitude = (bits & 0x7FFF) == infinity
                               ? INFINITY
                               : Magnitude(bits, mantissa_bits, bias);
  return bits >= 0x8000 ? -magnitude : magnitude;
}

struct Differences {
  double worst = 0;
  double squares = 0;
  double expected_squares = 0;
};

Differences Compare(MatrixView<const float> actual,
                    MatrixView<const double> expected) {
  Differences found;
  for (int64_t r = 0; r < expected.rows(); ++r) {
    for (int64_t c = 0; c < expected.cols(); ++c) {
      double difference = std::fabs(actual(r, c) - expected(r, c));
      if (std::isnan(difference)) difference = INFINITY;
      found.worst = std::max(found.worst, difference);
      found.squares += difference * difference;
      found.expected_squares += expected(r, c) * expected(r, c);
    }
  }
  return found;
}

}  // namespace

double ValueOf(Float16 value) { return Decode(value.bits, 10, 15); }
double ValueOf(BFloat16 value) { return Decode(value.bits, 7, 127); }

Float16 NearestFloat16(double value) {
  const double magnitude = std::fabs(value);
  int below = 0;
  for (int step = 0x4000; step > 0; step /= 2) {
    if (below + step < 0x7C00 && Magnitude(below + step, 10, 15) <= magnitude) {
      below += step;
    }
  }
  const double middle =
      (Magnitude(below, 10, 15) + Magnitude(below + 1, 10, 15)) / 2;
  const bool up = magnitude > middle || (magnitude == middle && below % 2 == 1);
  return {static_cast<uint16_t>(below + (up ? 1 : 0) +
                                (std::signbit(value) ? 0x8000 : 0))};
}

double WorstError(MatrixView<const float> actual,
                  MatrixView<const double> expected) {
  const Differences found = Compare(actual, expected);
  const auto count = static_cast<double>(expected.rows() * expected.cols());
  return found.worst == 0
             ? 0
             : found.worst / std::sqrt(found.expected_squares / count);
}

double RelativeError(MatrixView<const float> actual,
                     MatrixView<const double> expected) {
  const Differences found = Compare(actual, expected);
  return found.squares == 0 ? 0
                            : std::sqrt(found.squares / found.expected_squares);
}

}  // namespace narrowmm::test
