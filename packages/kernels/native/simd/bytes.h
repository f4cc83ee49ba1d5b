// Vectors of bytes. A quad is the four bytes of one lane.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET {

inline constexpr Index kVectorBytes = sizeof(Vec);

using LaneBytes = uint8_t __attribute__((vector_size(kLanes), aligned(1), may_alias));
using UnalignedWord = uint32_t __attribute__((aligned(1), may_alias));

RT_INLINE Bits LoadBits(const void* from) { return Bits(Load(from)); }
RT_INLINE void StoreBits(void* to, Bits bits) { Store(to, Vec(bits)); }
RT_INLINE Bits SplatQuad(const void* from) { return *static_cast<const UnalignedWord*>(from) + Bits{}; }
RT_INLINE Vec ToFloats(Bits whole) { return __builtin_convertvector(Ints(whole), Vec); }

// A byte for each lane, widened with zeros.
RT_INLINE Bits LoadBytes(const uint8_t* from) {
#if RT_LANES == 16
  return Bits(_mm512_maskz_cvtepu8_epi32(-1, _mm_loadu_epi8(from)));
#elif RT_LANES == 8
  return Bits(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#else
  return SplatQuad(from) >> Bits{0, 8, 16, 24} & 255;
#endif
}

// The low byte of each lane.
RT_INLINE void StoreBytes(uint8_t* to, Bits bits) {
#if RT_LANES == 16
  _mm_storeu_epi8(to, _mm512_maskz_cvtepi32_epi8(-1, __m512i(bits)));
#elif RT_LANES == 8
  const __m256i halves = _mm256_shuffle_epi8(__m256i(bits), _mm256_set1_epi32(0x0c080400));
  _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
#else
  *reinterpret_cast<LaneBytes*>(to) = __builtin_convertvector(bits, LaneBytes);
#endif
}

// These two touch only `count` bytes, from 0 to kLanes.
RT_INLINE Bits LoadFirstBytes(const uint8_t* from, Index count) {
  if (count == kLanes) return LoadBytes(from);
  uint8_t bytes[kLanes] = {};
  __builtin_memcpy(bytes, from, count & (kLanes - 1));
  return LoadBytes(bytes);
}
RT_INLINE void StoreFirstBytes(uint8_t* to, Bits bits, Index count) {
  if (count == kLanes) return StoreBytes(to, bits);
  uint8_t bytes[kLanes];
  StoreBytes(bytes, bits);
  __builtin_memcpy(to, bytes, count & (kLanes - 1));
}

// Adding it rounds a float below 2^22 to a whole number, halves to even, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23f;
RT_INLINE Vec Round(Vec v) { return v + kRounder - kRounder; }
RT_INLINE Bits RoundToLowBits(Vec v) { return Bits(v + kRounder); }

}  // namespace rt::kernels::RT_SET
