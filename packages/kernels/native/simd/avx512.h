#pragma once

#include <immintrin.h>

namespace rt::kernels::RT_SET {

RT_INLINE Vec MaskedLoad(const float* from, Index count) { return _mm512_maskz_loadu_ps((1u << count) - 1, from); }
RT_INLINE void MaskedStore(float* to, Vec v, Index count) { _mm512_mask_storeu_ps(to, (1u << count) - 1, v); }

// The forms without a mask make GCC 12 warn of their own undefined operand.
RT_INLINE Vec Max(Vec a, Vec b) { return _mm512_maskz_max_ps(-1, a, b); }
RT_INLINE Vec Min(Vec a, Vec b) { return _mm512_maskz_min_ps(-1, a, b); }

RT_INLINE Vec LoadF16(const uint16_t* from) { return _mm512_maskz_cvtph_ps(-1, _mm256_loadu_epi16(from)); }
RT_INLINE Bits LoadHalves(const uint16_t* from) {
  return Bits(_mm512_maskz_cvtepu16_epi32(-1, _mm256_loadu_epi16(from)));
}

}  // namespace rt::kernels::RT_SET
