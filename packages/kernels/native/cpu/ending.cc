#include "cpu/ending.h"

#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

template <Activation kActivation>
RT_INLINE Vec Activate(Vec x, Vec alpha, Vec beta) {
  using enum Activation;
  if constexpr (kActivation == kClamp) return Min(beta, Max(alpha, x));
  if constexpr (kActivation == kLeakyRelu) return x < 0 ? x * alpha : x;
  if constexpr (kActivation == kGelu) return x * NormalCdf(x);
  if constexpr (kActivation == kGeluTanh) return x * Sigmoid(x * (x * x * 0.0713548163f + 1.59576912f));
  if constexpr (kActivation == kSwish) return x * Sigmoid(x * alpha);
  if constexpr (kActivation == kSigmoid) return Sigmoid(x);
  if constexpr (kActivation == kTanh) return Tanh(x);
  if constexpr (kActivation == kHardSigmoid) return Min(Splat(1), Max(Vec{}, x * alpha + beta));
  if constexpr (kActivation == kHardSwish) return x * Activate<kHardSigmoid>(x, alpha, beta);
  return x;
}

template <Activation kActivation>
void FinishWith(const Ending& ending, const float* sums, Index sums_stride, float* y, Index y_stride, Index rows,
                Index columns) {
  const Vec alpha = Splat(ending.alpha), beta = Splat(ending.beta);
  const float* const bias = ending.bias;
  const float* const before = ending.is_residual_last ? nullptr : ending.residual;
  const float* const after = ending.is_residual_last ? ending.residual : nullptr;
  for (Index row = 0; row < rows; row++) {
    const float* from = sums + row * sums_stride;
    const Index to = row * y_stride;
    ForVectors(columns, [&](Index i, Index count) RT_LAMBDA {
      Vec v = LoadFirst(from + i, count);
      if (bias) v += LoadFirst(bias + i, count);
      if (before) v += LoadFirst(before + to + i, count);
      v = Activate<kActivation>(v, alpha, beta);
      if (after) v += LoadFirst(after + to + i, count);
      StoreFirst(y + to + i, v, count);
    });
  }
}

}  // namespace

void Finish(const Ending& ending, const float* sums, Index sums_stride, float* y, Index y_stride, Index rows,
            Index columns) {
  using enum Activation;
  static constexpr decltype(&Finish) kForms[] = {
      FinishWith<kNone>,        FinishWith<kClamp>,     FinishWith<kLeakyRelu>, FinishWith<kGelu>,
      FinishWith<kGeluTanh>,    FinishWith<kSwish>,     FinishWith<kSigmoid>,   FinishWith<kTanh>,
      FinishWith<kHardSigmoid>, FinishWith<kHardSwish>,
  };
  kForms[int(ending.activation)](ending, sums, sums_stride, y, y_stride, rows, columns);
}

}  // namespace rt::kernels::RT_SET
