// Winograd's F(4, 3) in one dimension: 4 outputs of a filter with 3 taps, from 6 products in place of 12. The filter
// and the inputs are taken as polynomials at 0, ±kA, ±kB and infinity.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET::winograd {

// They lose fewer bits than the usual 1 and 2.
inline constexpr float kA = 0.625f, kB = 1.5f;
inline constexpr float kA2 = kA * kA, kB2 = kB * kB;

struct Filter {
  static constexpr int kIn = 3, kOut = 6;
  RT_INLINE static void Apply(const Vec (&g)[kIn], Vec (&u)[kOut]) {
    const Vec even_a = g[0] + kA2 * g[2], even_b = g[0] + kB2 * g[2];
    u[0] = g[0];
    u[1] = even_a + kA * g[1];
    u[2] = even_a - kA * g[1];
    u[3] = even_b + kB * g[1];
    u[4] = even_b - kB * g[1];
    u[5] = g[2];
  }
};

struct Inputs {
  static constexpr int kIn = 6, kOut = 6;
  RT_INLINE static void Apply(const Vec (&d)[kIn], Vec (&v)[kOut]) {
    const Vec even_a = d[4] - kB2 * d[2], odd_a = d[3] - kB2 * d[1];
    const Vec even_b = d[4] - kA2 * d[2], odd_b = d[3] - kA2 * d[1];
    v[0] = d[4] - (kA2 + kB2) * d[2] + kA2 * kB2 * d[0];
    v[1] = even_a + kA * odd_a;
    v[2] = even_a - kA * odd_a;
    v[3] = even_b + kB * odd_b;
    v[4] = even_b - kB * odd_b;
    v[5] = d[5] - (kA2 + kB2) * d[3] + kA2 * kB2 * d[1];
  }
};

// The divisors of the interpolation are here, which makes the transform of the filter cheap.
struct Outputs {
  static constexpr int kIn = 6, kOut = 4;
  RT_INLINE static void Apply(const Vec (&m)[kIn], Vec (&y)[kOut]) {
    constexpr double kOfA = 1 / (2.0 * kA2 * (kA2 - kB2)), kOfB = 1 / (2.0 * kB2 * (kB2 - kA2));
    const Vec even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = even_a * float(kOfA) + even_b * float(kOfB) + m[0] * (1 / (kA2 * kB2));
    y[1] = odd_a * float(kOfA * kA) + odd_b * float(kOfB * kB);
    y[2] = even_a * float(kOfA * kA2) + even_b * float(kOfB * kB2);
    y[3] = odd_a * float(kOfA * kA2 * kA) + odd_b * float(kOfB * kB2 * kB) + m[5];
  }
};

// Transforms the square that `load(row, column)` gives along both axes, and calls `store(row, column, vector)`.
template <typename Transform, typename Loader, typename Storer>
RT_INLINE void TransformSquare(Loader load, Storer store) {
  constexpr int kIn = Transform::kIn, kOut = Transform::kOut;
  Vec halfway[kIn][kOut];
  RT_UNROLL for (int column = 0; column < kIn; column++) {
    Vec line[kIn];
    RT_UNROLL for (int row = 0; row < kIn; row++) line[row] = load(row, column);
    Transform::Apply(line, halfway[column]);
  }
  RT_UNROLL for (int row = 0; row < kOut; row++) {
    Vec line[kIn], result[kOut];
    RT_UNROLL for (int column = 0; column < kIn; column++) line[column] = halfway[column][row];
    Transform::Apply(line, result);
    RT_UNROLL for (int column = 0; column < kOut; column++) store(row, column, result[column]);
  }
}

}  // namespace rt::kernels::RT_SET::winograd
