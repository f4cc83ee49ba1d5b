// A few vectors that go through the same steps side by side. A long chain of dependent steps on one vector leaves the
// processor waiting, and it does not look far enough ahead to find the next vector's.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET {

// As many as the registers hold through an activation.
inline constexpr int kSeveral = kRegisters / 8;

template <int kCount>
struct Several {
  // The vectors are `make(i)`.
  template <typename Make>
  RT_INLINE static Several Of(Make make) {
    Several made;
    RT_UNROLL for (int i = 0; i < kCount; i++) made.at[i] = make(i);
    return made;
  }

  Vec at[kCount];
};

RT_INLINE Vec Nth(float value, int) { return Splat(value); }
RT_INLINE Vec Nth(Vec v, int) { return v; }
template <int kCount>
RT_INLINE Vec Nth(const Several<kCount>& several, int i) {
  return several.at[i];
}

// Applies `step` to each vector of `first`, and the matching ones of the rest. A float or a Vec matches all.
template <int kCount, typename Step, typename... Rest>
RT_INLINE Several<kCount> Map(Step step, const Several<kCount>& first, const Rest&... rest) {
  Several<kCount> mapped;
  RT_UNROLL for (int i = 0; i < kCount; i++) mapped.at[i] = step(first.at[i], Nth(rest, i)...);
  return mapped;
}

}  // namespace rt::kernels::RT_SET
