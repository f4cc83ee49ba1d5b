// Transcendental functions of vectors. The polynomials are minimax fits. NaN always gives NaN.
#pragma once

#include "simd/several.h"

namespace rt::kernels::RT_SET {

// The coefficients come from the constant term up.
template <int kCount, typename... Rest>
RT_INLINE Several<kCount> Polynomial(const Several<kCount>& x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Several<kCount>::Of([&](int) RT_LAMBDA { return Splat(first); });
  } else {
    return Map([&](Vec higher, Vec x) RT_LAMBDA { return higher * x + first; }, Polynomial(x, rest...), x);
  }
}

// exp(x) for x up to 0, with a relative error under 5e-7. Below about -87.7 it is exactly 0.
template <int kCount>
RT_INLINE Several<kCount> ExpOfNegative(Several<kCount> x) {
  // Adding it rounds to a whole number n, and leaves the exponent field of 2^n in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  x = Map([](Vec x) RT_LAMBDA { return Max(Splat(-88), x); }, x);
  const auto rounded = Map([](Vec x) RT_LAMBDA { return x * 1.44269504f + kRounder; }, x);
  const auto n = Map([](Vec rounded) RT_LAMBDA { return rounded - kRounder; }, rounded);
#if defined(RT_PORTABLE)
  // Without a fused multiply-add, ln 2 comes in two parts so that the first product is exact.
  const auto rest = Map([](Vec x, Vec n) RT_LAMBDA { return x - n * 0.693359375f + n * 2.12194440e-4f; }, x, n);
#else
  const auto rest = Map([](Vec x, Vec n) RT_LAMBDA { return x - n * 0.693147181f; }, x, n);
#endif
  const auto near_one = Polynomial(rest, 1, 0.999999707f, 0.499991491f, 0.166676365f, 0.0418979875f, 0.00829031764f);
  return Map([](Vec near_one, Vec rounded) RT_LAMBDA { return near_one * Vec(Bits(rounded) << 23); }, near_one,
             rounded);
}

RT_INLINE Vec ExpOfNegative(Vec x) { return ExpOfNegative(Several<1>{{x}}).at[0]; }

template <int kCount>
RT_INLINE Several<kCount> Sigmoid(const Several<kCount>& x) {
  const auto e = ExpOfNegative(Map([](Vec x) RT_LAMBDA { return -Abs(x); }, x));
  return Map([](Vec x, Vec e) RT_LAMBDA { return (x < 0 ? e : Splat(1)) / (e + 1); }, x, e);
}

template <int kCount>
RT_INLINE Several<kCount> Tanh(const Several<kCount>& x) {
  const auto e = ExpOfNegative(Map([](Vec x) RT_LAMBDA { return -2 * Abs(x); }, x));
  // Near 0, 1 - e cancels, and Taylor's series takes over.
  const auto squares = Map([](Vec x) RT_LAMBDA { return x * x; }, x);
  const auto series = Polynomial(squares, 1, -1.f / 3, 2.f / 15, -17.f / 315, 62.f / 2835);
  const auto choose = [](Vec x, Vec e, Vec series) RT_LAMBDA {
    return Vec(Bits(Abs(x) < 0.3f ? Abs(x) * series : (1 - e) / (1 + e)) | (Bits(x) & 0x80000000));
  };
  return Map(choose, x, e, series);
}

// The standard normal distribution function, with an absolute error under 2e-7.
template <int kCount>
RT_INLINE Several<kCount> NormalCdf(const Several<kCount>& x) {
  // The logarithm of the tail beyond |x|. The fit covers 0 to 7, and goes on falling after that.
  const auto logarithm =
      Polynomial(Map([](Vec x) RT_LAMBDA { return Abs(x); }, x), -0.693147181f, -0.797885908f, -0.318291994f,
                 -0.0364135271f, 0.0049399686f, -0.00013288053f, -0.000111799585f, 2.3385097e-05f, -1.61844781e-06f);
  return Map([](Vec x, Vec tail) RT_LAMBDA { return x < 0 ? tail : 1 - tail; }, x, ExpOfNegative(logarithm));
}

}  // namespace rt::kernels::RT_SET
