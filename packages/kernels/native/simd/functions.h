// Transcendental functions of vectors. The polynomials are minimax fits. NaN always gives NaN.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET {

// The coefficients come from the constant term up.
template <typename... Rest>
RT_INLINE Vec Polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return Polynomial(x, rest...) * x + first;
  }
}

// exp(x) for x up to 0, with a relative error under 5e-7. Below about -87.7 it is exactly 0.
RT_INLINE Vec ExpOfNegative(Vec x) {
  // Adding it rounds to a whole number n, and leaves the exponent field of 2^n in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  x = Max(Splat(-88), x);
  const Vec rounded = x * 1.44269504f + kRounder, n = rounded - kRounder;
#if defined(RT_PORTABLE)
  // Without a fused multiply-add, ln 2 comes in two parts so that the first product is exact.
  const Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;
#else
  const Vec r = x - n * 0.693147181f;
#endif
  return Polynomial(r, 1, 0.999999707f, 0.499991491f, 0.166676365f, 0.0418979875f, 0.00829031764f) *
         Vec(Bits(rounded) << 23);
}

RT_INLINE Vec Sigmoid(Vec x) {
  const Vec e = ExpOfNegative(-Abs(x));
  return (x < 0 ? e : Splat(1)) / (e + 1);
}

RT_INLINE Vec Tanh(Vec x) {
  const Vec size = Abs(x), e = ExpOfNegative(-2 * size);
  // Near 0, 1 - e cancels, and Taylor's series takes over.
  const Vec series = size * Polynomial(x * x, 1, -1.f / 3, 2.f / 15, -17.f / 315, 62.f / 2835);
  return Vec(Bits(size < 0.3f ? series : (1 - e) / (1 + e)) | (Bits(x) & 0x80000000));
}

// The standard normal distribution function, with an absolute error under 2e-7.
RT_INLINE Vec NormalCdf(Vec x) {
  // The logarithm of the tail beyond |x|. The fit covers 0 to 7, and goes on falling after that.
  const Vec tail =
      ExpOfNegative(Polynomial(Abs(x), -0.693147181f, -0.797885908f, -0.318291994f, -0.0364135271f, 0.0049399686f,
                               -0.00013288053f, -0.000111799585f, 2.3385097e-05f, -1.61844781e-06f));
  return x < 0 ? tail : 1 - tail;
}

}  // namespace rt::kernels::RT_SET
