// Dot products of the four bytes in each lane, which are exact on every instruction set.
#pragma once

#include "simd/bytes.h"

namespace rt::kernels::RT_SET {

// Static, because several sets compile it in one namespace.
namespace {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
constexpr bool kHasDots = true;
#else
constexpr bool kHasDots = false;
#endif

#if defined(__aarch64__) && !defined(RT_PORTABLE)
constexpr bool kDotsAreSigned = true;
#else
constexpr bool kDotsAreSigned = false;
#endif

using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(kVectorBytes)));

// Each lane is the sum of the products of its two halves, each of which fits in 16 bits.
RT_INLINE Bits DotPairs(Shorts a, Shorts b) {
#if RT_LANES == 16
  return Bits(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif RT_LANES == 8
  return Bits(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  const Bits products = Bits(a * b);
  return Bits((Ints(products << 16) >> 16) + (Ints(products) >> 16));
#endif
}

// The bytes of b are signed, and those of a are where kDotsAreSigned.
RT_INLINE Bits DotQuads(Bits sum, Bits a, Bits b) {
#if defined(__AVX512VNNI__)
  // With the intrinsic, GCC 12 copies each sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#elif defined(__ARM_FEATURE_DOTPROD) && !defined(RT_PORTABLE)
  return Bits(vdotq_s32(int32x4_t(sum), int8x16_t(a), int8x16_t(b)));
#elif defined(__aarch64__) && !defined(RT_PORTABLE)
  const int16x8_t low = vmull_s8(vget_low_s8(int8x16_t(a)), vget_low_s8(int8x16_t(b)));
  return sum + Bits(vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(vmull_high_s8(int8x16_t(a), int8x16_t(b)))));
#else
  // The instruction that multiplies bytes saturates, so even and odd ones are widened first.
  const Bits even = DotPairs(Shorts(a) & 255, Shorts(UnsignedShorts(b) << 8) >> 8);
  return sum + (even + DotPairs(Shorts(UnsignedShorts(a) >> 8), Shorts(b) >> 8));
#endif
}

// The same where the bytes of a are below 16, so that nothing can saturate.
RT_INLINE Bits DotSmallQuads(Bits sum, Bits a, Bits b) {
#if RT_LANES == 16
  if (!kHasDots) return sum + DotPairs(Shorts(_mm512_maddubs_epi16(__m512i(a), __m512i(b))), Shorts{} + 1);
#elif RT_LANES == 8
  if (!kHasDots) return sum + DotPairs(Shorts(_mm256_maddubs_epi16(__m256i(a), __m256i(b))), Shorts{} + 1);
#endif
  return DotQuads(sum, a, b);
}

}  // namespace
}  // namespace rt::kernels::RT_SET
