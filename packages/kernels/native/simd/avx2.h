#pragma once

#include <immintrin.h>

namespace rt::kernels::RT_SET {

RT_INLINE __m256i FirstLanes(Index count) { return __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count)); }
RT_INLINE Vec MaskedLoad(const float* from, Index count) { return _mm256_maskload_ps(from, FirstLanes(count)); }
RT_INLINE void MaskedStore(float* to, Vec v, Index count) { _mm256_maskstore_ps(to, FirstLanes(count), v); }

RT_INLINE Vec Max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
RT_INLINE Vec Min(Vec a, Vec b) { return _mm256_min_ps(a, b); }

RT_INLINE __m128i LoadEight(const uint16_t* from) { return _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from)); }
RT_INLINE Vec LoadF16(const uint16_t* from) { return _mm256_cvtph_ps(LoadEight(from)); }
RT_INLINE Bits LoadHalves(const uint16_t* from) { return Bits(_mm256_cvtepu16_epi32(LoadEight(from))); }

}  // namespace rt::kernels::RT_SET
