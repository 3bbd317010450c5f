// The logarithm and the power in f64. libm's differ from one system to the
// next. These are inlined, so that no kernel exports a copy.

#ifndef NARROWMM_INTERNAL_MATH_DOUBLES_H_
#define NARROWMM_INTERNAL_MATH_DOUBLES_H_

#include <cstdint>

namespace narrowmm::internal {

constexpr double kLn2 = 0.6931471805599453;

// Of a finite x from 2^-1022 up.
[[gnu::always_inline]] inline double Log(double x) {
  // x = m * 2^exponent, with m between the square roots of 1/2 and of 2.
  constexpr int64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
  const auto bits = __builtin_bit_cast(int64_t, x);
  const int64_t exponent = (bits - kRootOfHalf) >> 52;
  const auto m =
      __builtin_bit_cast(double, bits - exponent * (int64_t{1} << 52));
  // log(m) = 2 atanh(s) = 2 (s + s^3 / 3 + s^5 / 5 + ...)
  const double s = (m - 1) / (m + 1);
  double series = 0;
#pragma GCC unroll 16
  for (int power = 21; power > 0; power -= 2) {
    series = series * (s * s) + 1.0 / power;
  }
  return static_cast<double>(exponent) * kLn2 + 2 * s * series;
}

// Of a base that Log takes. The result must lie within 2^-1000 and 2^1000.
[[gnu::always_inline]] inline double Power(double base, double exponent) {
  const double x = Log(base) * exponent;
  const auto twos = static_cast<int64_t>(x / kLn2 + (x < 0 ? -0.5 : 0.5));
  const double rest = x - static_cast<double>(twos) * kLn2;
  double series = 1;
#pragma GCC unroll 16
  for (int n = 13; n > 0; --n) series = 1 + series * (rest * (1.0 / n));
  return series * __builtin_bit_cast(double, (twos + 1023) << 52);
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_MATH_DOUBLES_H_
