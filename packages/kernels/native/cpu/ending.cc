#include "cpu/ending.h"

#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

template <Activation kActivation, int kCount>
RT_INLINE Several<kCount> Activate(const Several<kCount>& x, Vec alpha, Vec beta) {
  using enum Activation;
  const auto times_x = [&](const Several<kCount>& factor)
                           RT_LAMBDA { return Map([](Vec x, Vec factor) RT_LAMBDA { return x * factor; }, x, factor); };
#define RT_EACH(formula) Map([&](Vec x) RT_LAMBDA { return formula; }, x)
  if constexpr (kActivation == kClamp) return RT_EACH(Clamp(x, alpha, beta));
  if constexpr (kActivation == kLeakyRelu) return RT_EACH(x < 0 ? x * alpha : x);
  if constexpr (kActivation == kGelu) return times_x(NormalCdf(x));
  if constexpr (kActivation == kGeluTanh) return times_x(Sigmoid(RT_EACH(x * (x * x * 0.0713548163f + 1.59576912f))));
  if constexpr (kActivation == kSwish) return times_x(Sigmoid(RT_EACH(x * alpha)));
  if constexpr (kActivation == kSigmoid) return Sigmoid(x);
  if constexpr (kActivation == kTanh) return Tanh(x);
  if constexpr (kActivation == kHardSigmoid) return RT_EACH(HardSigmoid(x, alpha, beta));
  if constexpr (kActivation == kHardSwish) return times_x(Activate<kHardSigmoid>(x, alpha, beta));
#undef RT_EACH
  return x;
}

template <Activation kActivation>
void FinishWith(const Ending& ending, const float* sums, Index sums_stride, float* y, Index y_stride, Index rows,
                Index columns) {
  const Vec alpha = Splat(ending.alpha), beta = Splat(ending.beta);
  const float* const bias = ending.bias;
  const float* const before = ending.is_residual_last ? nullptr : ending.residual;
  const float* const after = ending.is_residual_last ? ending.residual : nullptr;
  // Ends `count` floats in each of the vectors, which lie `row_step` rows and `column_step` columns apart.
  const auto finish = [&](auto v, Index row, Index row_step, Index column, Index column_step, Index count) RT_LAMBDA {
    constexpr int kCount = sizeof v / sizeof(Vec);
    const auto at = [&](int i, Index stride)
                        RT_LAMBDA { return (row + i * row_step) * stride + column + i * column_step; };
#define RT_EACH RT_UNROLL for (int i = 0; i < kCount; i++)
    RT_EACH v.at[i] = LoadFirst(sums + at(i, sums_stride), count);
    if (bias) RT_EACH v.at[i] += LoadFirst(bias + at(i, 0), count);
    if (before) RT_EACH v.at[i] += LoadFirst(before + at(i, y_stride), count);
    v = Activate<kActivation>(v, alpha, beta);
    if (after) RT_EACH v.at[i] += LoadFirst(after + at(i, y_stride), count);
    RT_EACH StoreFirst(y + at(i, y_stride), v.at[i], count);
#undef RT_EACH
  };
  const Index wide = columns - columns % (kSeveral * kLanes), tall = rows - rows % kSeveral;
  for (Index row = 0; row < rows && wide > 0; row++) {
    for (Index column = 0; column < wide; column += kSeveral * kLanes)
      finish(Several<kSeveral>{}, row, 0, column, kLanes, kLanes);
  }
  ForVectors(columns - wide, [&](Index column, Index count) RT_LAMBDA {
    for (Index row = 0; row < tall; row += kSeveral) finish(Several<kSeveral>{}, row, 1, wide + column, 0, count);
    for (Index row = tall; row < rows; row++) finish(Several<1>{}, row, 0, wide + column, 0, count);
  });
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
