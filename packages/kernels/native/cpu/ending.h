// What follows the sums of a product or a convolution: a bias, an activation and a residual.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET {

RT_INLINE Vec Clamp(Vec x, Vec low, Vec high) { return Min(high, Max(low, x)); }
RT_INLINE Vec HardSigmoid(Vec x, Vec alpha, Vec beta) { return Clamp(x * alpha + beta, Vec{}, Splat(1)); }

struct Ending {
  // Both are null where absent. The residual has the strides of the result.
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation = Activation::kNone;
  bool is_residual_last = false;
  float alpha = 0, beta = 0;

  // The ending of the part of the result that starts `offset` floats into it, in the given column.
  Ending At(Index offset, Index column) const {
    Ending moved = *this;
    if (bias) moved.bias += column;
    if (residual) moved.residual += offset;
    return moved;
  }
};

template <typename Parameters>
bool ReadEnding(const Parameters& p, Ending* ending) {
  const Residual mode = p.ending.residual_mode;
  const Activation activation = p.ending.activation;
  *ending = {
      .bias = p.ending.has_bias ? p.bias.data() : nullptr,
      .residual = mode != Residual::kNone ? p.residual.data() : nullptr,
      .activation = activation,
      .is_residual_last = mode == Residual::kAfterActivation && activation != Activation::kNone,
      .alpha = p.ending.alpha,
      .beta = p.ending.beta,
  };
  return uint32_t(mode) <= uint32_t(Residual::kAfterActivation) &&
         uint32_t(activation) <= uint32_t(Activation::kHardSwish);
}

// Writes `y = ending(sums)`. The two may be the same.
void Finish(const Ending& ending, const float* sums, Index sums_stride, float* y, Index y_stride, Index rows,
            Index columns);

}  // namespace rt::kernels::RT_SET
