// Elementary functions, made of operations that round alike on every CPU. Each
// polynomial is a minimax fit on the range that its comment gives.
// docs/numerics.md has the errors, and accuracy_test.cc checks them.

#ifndef NARROWMM_INTERNAL_MATH_FUNCTIONS_INL_H_
#define NARROWMM_INTERNAL_MATH_FUNCTIONS_INL_H_

#include <cstdint>

#include "narrowmm/internal/simd/loops-inl.h"

NARROWMM_BEGIN_KERNELS

// Of several x, a step of each in turn. The highest power's coefficient comes
// first.
template <int kCount, typename... Floats>
NARROWMM_INLINE void Polynomials(const F32 (&x)[kCount], F32 (&sums)[kCount],
                                 float highest, Floats... lower) {
  const float steps[] = {lower...};
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA { sums[i] = Splat(highest); });
  ForEachInTile<sizeof...(lower), kCount>([&](int step, int i) NARROWMM_LAMBDA {
    sums[i] = Fma(sums[i], x[i], Splat(steps[step]));
  });
}

template <typename... Floats>
NARROWMM_INLINE F32 Polynomial(F32 x, Floats... coefficients) {
  const F32 one[] = {x};
  F32 sum[1];
  Polynomials(one, sum, coefficients...);
  return sum[0];
}

// Adding this rounds a number to a whole n, and leaves n + 127 in the low bits.
constexpr float kRounder = 0x1.8p23f + 127;

// 2^n of such a sum: 0 for -127, and infinite for 128.
NARROWMM_INLINE F32 TwoToThe(F32 rounded) {
  return FromBits(ShiftedLeft(BitsOf(rounded), 23));
}

// Replaces each x, from -88 to 89, by exp(x). That is 0 below -87.7, and
// infinite above 88.4. Their steps take turns, since a CPU does not look far
// enough ahead to overlap many whole chains.
template <int kCount>
NARROWMM_INLINE void ExpInRange(F32 (&x)[kCount]) {
  F32 power[kCount];
  F32 sum[kCount];
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA {
    const F32 rounded = Fma(x[i], Splat(1.44269504f), Splat(kRounder));
    const F32 n = rounded - Splat(kRounder);
    power[i] = TwoToThe(rounded);
    // The logarithm of 2, in two parts. What is left lies within half of it.
    x[i] = Fma(n, Splat(1.90465430e-9f), Fma(n, Splat(-0.693147182f), x[i]));
  });
  Polynomials(x, sum, 0.00829029083f, 0.0418981165f, 0.166676372f, 0.499991477f,
              0.999999702f, 1.0f);
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA { x[i] = sum[i] * power[i]; });
}

NARROWMM_INLINE F32 ExpInRange(F32 x) {
  F32 one[] = {x};
  ExpInRange(one);
  return one[0];
}

// For x up to 89, or NaN.
NARROWMM_INLINE F32 Exp(F32 x) { return ExpInRange(MaxOf(Splat(-88.0f), x)); }

NARROWMM_INLINE F32 ExpOfAny(F32 x) { return Exp(MinOf(Splat(89.0f), x)); }

NARROWMM_INLINE F32 Sigmoid(F32 x) {
  return Splat(1.0f) / (Splat(1.0f) + ExpOfAny(Negated(x)));
}

// log((1 + s) / (1 - s)), for |s| up to 1/3. This one is a Taylor series.
NARROWMM_INLINE F32 TwiceAtanh(F32 s) {
  const F32 square = s * s;
  return Fma(Polynomial(square, 2.0f / 15, 2.0f / 13, 2.0f / 11, 2.0f / 9,
                        2.0f / 7, 2.0f / 5, 2.0f / 3),
             square * s, s + s);
}

NARROWMM_INLINE F32 Logarithm(F32 x) {
  const F32 zero = Splat(0.0f);
  const F32 one = Splat(1.0f);
  const F32 least_normal = Splat(0x1p-126f);
  const F32 infinity = Splat(__builtin_inff());
  // x = m * 2^n, with m between the square roots of 1/2 and of 2.
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const I32 bits = BitsOf(IfLess(x, least_normal, x * Splat(0x1p23f), x));
  const I32 exponent = (bits - Splat(kRootOfHalf)) & Splat(-(1 << 23));
  const F32 m = FromBits(bits - exponent);
  const F32 n = Fma(IntToFloat(exponent), Splat(0x1p-23f),
                    IfLess(x, least_normal, Splat(-23.0f), zero));
  const F32 log =
      Fma(n, Splat(0.693147182f), TwiceAtanh((m - one) / (m + one)));
  const F32 of_others =
      IfLess(x, zero, Splat(__builtin_nanf("")), x - infinity);
  return IfLess(zero, x, IfLess(x, infinity, log, x), of_others);
}

// log(1 + exp(x))
NARROWMM_INLINE F32 Softplus(F32 x) {
  const F32 small = Exp(Negated(Magnitude(x)));
  return MaxOf(Splat(0.0f), x) + TwiceAtanh(small / (Splat(2.0f) + small));
}

// Replaces each x, from -126 to 127, by 2^x.
template <int kCount>
NARROWMM_INLINE void Exp2InRange(F32 (&x)[kCount]) {
  F32 power[kCount];
  F32 sum[kCount];
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA {
    const F32 rounded = x[i] + Splat(kRounder);
    power[i] = TwoToThe(rounded);
    // From -1/2 to 1/2.
    x[i] = x[i] - (rounded - Splat(kRounder));
  });
  Polynomials(x, sum, 0.0013264739f, 0.00967151672f, 0.0555073358f,
              0.240222424f, 0.693147004f, 1.0f);
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA { x[i] = sum[i] * power[i]; });
}

NARROWMM_INLINE F32 Exp2InRange(F32 x) {
  F32 one[] = {x};
  Exp2InRange(one);
  return one[0];
}

// For x up to 127, or NaN. It is 0 below -126.5.
constexpr float kLeastExponent = -127;
NARROWMM_INLINE F32 Exp2(F32 x) {
  return Exp2InRange(MaxOf(Splat(kLeastExponent), x));
}

NARROWMM_INLINE F32 Tanh(F32 x) {
  const F32 one = Splat(1.0f);
  const F32 size = MinOf(Splat(10.0f), Magnitude(x));
  const F32 square = size * size;
  // Up to 0.625, below which the other form cancels.
  const F32 near_zero =
      Fma(Polynomial(square, -0.00570494635f, 0.0206390526f, -0.0537397042f,
                     0.133314416f, -0.333332807f),
          square * size, size);
  const F32 further = one - Splat(2.0f) / (ExpInRange(size + size) + one);
  return FromBits(BitsOf(IfLess(size, Splat(0.625f), near_zero, further)) |
                  (BitsOf(x) & Splat(INT32_MIN)));
}

// The normal distribution's share below x, (1 + erf(x / sqrt(2))) / 2, for x
// from -kNormalEnd to 0.
constexpr float kNormalEnd = 6.5f;
template <int kCount>
NARROWMM_INLINE void NormalTails(const F32 (&x)[kCount], F32 (&tails)[kCount]) {
  // Its logarithm is nearly a parabola. The fit is for x times the share.
  Polynomials(x, tails, -5.00753367e-6f, -2.08957663e-5f, 0.000540737878f,
              0.00759577006f, 0.0528657064f, -0.459088117f, 1.15111816f, -1.0f);
  Exp2InRange(tails);
}

struct SineAndCosine {
  F32 sine;
  F32 cosine;
};

// A whole turn is 2^32, so that the integers' wrapping reduces the angle.
NARROWMM_INLINE SineAndCosine OfAngle(I32 angle) {
  const I32 quarter = (angle + Splat(1 << 29)) & Splat(-(1 << 30));
  const F32 x = IntToFloat(angle - quarter) * Splat(1.46291808e-9f);
  const F32 square = x * x;
  // Within an eighth of a turn.
  const I32 sine = BitsOf(
      Fma(Polynomial(square, -0.000195152708f, 0.0083321603f, -0.166666552f),
          square * x, x));
  const I32 cosine = BitsOf(Polynomial(square, 2.43835566e-5f, -0.0013886682f,
                                       0.0416666195f, -0.5f, 1.0f));
  const I32 is_odd = Splat(0) - ShiftedRight(ShiftedLeft(quarter, 1), 31);
  const I32 swap = (sine ^ cosine) & is_odd;
  const I32 sign = Splat(INT32_MIN);
  return {FromBits(sine ^ swap ^ (quarter & sign)),
          FromBits(cosine ^ swap ^ ((quarter + Splat(1 << 30)) & sign))};
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_MATH_FUNCTIONS_INL_H_
