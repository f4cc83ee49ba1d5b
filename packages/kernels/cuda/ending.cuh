// The bias, activation and residual that follow a product or a convolution. ../src/ending.ts defines them.
#pragma once

#include "quad.cuh"

enum Activation { kNone, kClamp, kLeakyRelu, kGelu, kGeluTanh, kSwish, kSigmoid, kTanh, kHardSigmoid, kHardSwish };
enum Residual { kNoResidual, kBeforeActivation, kAfterActivation };

// Unlike fminf and fmaxf, it keeps NaN.
RT_DEVICE float Clamp(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

RT_DEVICE float Sigmoid(float x) { return 1 / (1 + expf(-x)); }

// The fit of the tail's logarithm is that of ../native/simd/functions.h.
RT_DEVICE float NormalCdf(float x) {
  constexpr float kFit[] = {-1.61844781e-06f, 2.3385097e-05f, -0.000111799585f, -0.00013288053f, 0.0049399686f,
                            -0.0364135271f,   -0.318291994f,  -0.797885908f,    -0.693147181f};
  float logarithm = kFit[0];
  RT_UNROLL for (int i = 1; i < 9; i++) logarithm = logarithm * fabsf(x) + kFit[i];
  const float tail = FastExp(logarithm);
  return x < 0 ? tail : 1 - tail;
}

RT_DEVICE float ActivateOne(float x, int activation, float alpha, float beta) {
  switch (activation) {
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kGeluTanh:
      return x * Sigmoid(x * (x * x * 0.0713548163f + 1.59576912f));
    case kSwish:
      return x * Sigmoid(alpha * x);
    case kSigmoid:
      return Sigmoid(x);
    case kTanh:
      return tanhf(x);
    default:
      return (activation == kHardSwish ? x : 1) * Clamp(alpha * x + beta, 0, 1);
  }
}

// Out of line, since the rarer activations are long.
RT_OUTLINED Quad Activate(Quad x, int activation, float alpha, float beta) {
  RT_EACH(i) x.at[i] = ActivateOne(x.at[i], activation, alpha, beta);
  return x;
}

// For one thread's four columns, of which `count` exist.
template <typename Arguments>
class Ending {
 public:
  RT_DEVICE Ending(const Arguments& a, int column, int count)
      : a_(a), count_(count), bias_(a.has_bias ? LoadSome(a.bias + column, count) : Quad{}) {}

  // Apart from `Apply`, so that several loads can be under way at once. `at` is the place in y.
  RT_DEVICE Quad LoadResidual(Offset at) const {
    return a_.residual_mode == kNoResidual ? Quad{} : LoadSome(a_.residual + at, count_);
  }

  // Of several rows at once, so that their steps overlap.
  template <int kRows>
  RT_DEVICE void Apply(Quad (&sums)[kRows], const Quad (&residuals)[kRows]) const {
#define RT_ALL(formula)                                        \
  RT_UNROLL for (int row = 0; row < kRows; row++) RT_EACH(i) { \
    float& x = sums[row].at[i];                                \
    x = formula;                                               \
  }
    RT_ALL(x + bias_.at[i])
    if (a_.residual_mode == kBeforeActivation) RT_ALL(x + residuals[row].at[i])
    if (a_.activation == kClamp) {
      RT_ALL(Clamp(x, a_.alpha, a_.beta))
    } else if (a_.activation == kGelu) {
      RT_ALL(x * NormalCdf(x))
    } else if (a_.activation != kNone) {
      RT_UNROLL for (int row = 0; row < kRows; row++) sums[row] = Activate(sums[row], a_.activation, a_.alpha, a_.beta);
    }
    if (a_.residual_mode == kAfterActivation) RT_ALL(x + residuals[row].at[i])
#undef RT_ALL
  }

  RT_DEVICE void Store(Offset at, const Quad& result) const { StoreSome(a_.y + at, count_, result); }

  RT_DEVICE void Finish(Offset at, const Quad& sums, const Quad& residual) const {
    Quad rows[] = {sums};
    Apply<1>(rows, {residual});
    Store(at, rows[0]);
  }

 private:
  const Arguments& a_;
  int count_;
  Quad bias_;
};

// The same interface, for a kernel that has no ending.
template <typename Arguments>
struct NoEnding {
  const Arguments& a;
  int column, count;

  RT_DEVICE Quad LoadResidual(Offset) const { return {}; }
  RT_DEVICE void Apply(const Quad*, const Quad*) const {}
  RT_DEVICE void Store(Offset at, const Quad& sums) const { StoreSome(a.y + at, count, sums); }
};
