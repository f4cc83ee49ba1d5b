// A vector of floats, for the instruction set that this file is compiled for. RT_SET names that set's namespace.
//
// Arithmetic and comparisons are the compiler's own vector operators. Each set's header adds what those lack:
//   Max, Min      give NaN where the second operand is NaN, and either operand where only the first is
//   LoadF16       widens f16
//   LoadHalves    widens 16-bit integers with zeros
//   MaskedLoad, MaskedStore    where RT_HAS_MASKS
#pragma once

#include <utility>

#include "parameters.h"

#if defined(RT_PORTABLE)
#define RT_SET_HEADER "simd/portable.h"
#define RT_LANES 4
#define RT_REGISTERS 16
#elif defined(__AVX512F__)
#define RT_SET_HEADER "simd/avx512.h"
#define RT_LANES 16
#define RT_REGISTERS 32
#define RT_HAS_MASKS
#elif defined(__AVX2__)
#define RT_SET_HEADER "simd/avx2.h"
#define RT_LANES 8
#define RT_REGISTERS 16
#define RT_HAS_MASKS
#else
#define RT_SET_HEADER "simd/neon.h"
#define RT_LANES 4
#define RT_REGISTERS 32
#endif

// AddressSanitizer does not see masked accesses.
#if defined(__SANITIZE_ADDRESS__)
#undef RT_HAS_MASKS
#endif

// Arrays of vectors stay in registers only where every loop over them is unrolled.
#define RT_UNROLL _Pragma("GCC unroll 64")

namespace rt::kernels::RT_SET {

inline constexpr int kLanes = RT_LANES;
inline constexpr int kRegisters = RT_REGISTERS;
// Whether part of a vector is loaded and stored as fast as a whole one.
inline constexpr bool kHasFreeMasks = kLanes == 16;
inline constexpr float kInfinity = __builtin_inff();

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

}  // namespace rt::kernels::RT_SET

#include RT_SET_HEADER

namespace rt::kernels::RT_SET {

RT_INLINE constexpr Index Min(Index a, Index b) { return a < b ? a : b; }
RT_INLINE constexpr Index Max(Index a, Index b) { return a > b ? a : b; }
RT_INLINE constexpr Index Clamp(Index value, Index low, Index high) { return Min(Max(value, low), high); }
RT_INLINE constexpr Index CeilDiv(Index a, Index b) { return (a + b - 1) / b; }
RT_INLINE constexpr Index RoundUp(Index a, Index step) { return CeilDiv(a, step) * step; }

using UnalignedVec = float __attribute__((vector_size(4 * kLanes), aligned(1), may_alias));

RT_INLINE Vec Splat(float value) { return value - Vec{}; }
RT_INLINE Vec Load(const void* from) { return *static_cast<const UnalignedVec*>(from); }
RT_INLINE void Store(void* to, Vec v) { *static_cast<UnalignedVec*>(to) = v; }
RT_INLINE Vec Abs(Vec v) { return Vec(Bits(v) & 0x7fffffff); }

// These two touch only `count` floats, from 0 to kLanes. The other lanes load as 0.
#if defined(RT_HAS_MASKS)
RT_INLINE bool SkipsMask(Index count) { return (!kHasFreeMasks || __builtin_constant_p(count)) && count == kLanes; }
RT_INLINE Vec LoadFirst(const float* from, Index count) {
  return SkipsMask(count) ? Load(from) : MaskedLoad(from, count);
}
RT_INLINE void StoreFirst(float* to, Vec v, Index count) {
  SkipsMask(count) ? Store(to, v) : MaskedStore(to, v, count);
}
#else
[[gnu::noinline]] inline Vec LoadLanes(const float* from, Index count) {
  Vec v = {};
  for (int i = 0; i < kLanes; i++) v[i] = i < count ? from[i] : 0;
  return v;
}
[[gnu::noinline]] inline void StoreLanes(float* to, Vec v, Index count) {
  for (int i = 0; i < kLanes && i < count; i++) to[i] = v[i];
}
RT_INLINE Vec LoadFirst(const float* from, Index count) {
  return count == kLanes ? Load(from) : LoadLanes(from, count);
}
RT_INLINE void StoreFirst(float* to, Vec v, Index count) { count == kLanes ? Store(to, v) : StoreLanes(to, v, count); }
#endif

// Calls `step(i, count)` for each vector of `length` floats. Only the last has a count that is no constant.
template <typename Step>
RT_INLINE void ForVectors(Index length, Step step) {
  Index i = 0;
  for (; i + kLanes <= length; i += kLanes) step(i, kLanes);
  if (i < length) step(i, (length - i) & (kLanes - 1));
}
#define RT_LAMBDA __attribute__((always_inline))

template <int... kNumbers>
constexpr Ints MakeInts(std::integer_sequence<int, kNumbers...>) {
  return Ints{kNumbers...};
}
// 0, 1, 2 and so on.
inline constexpr Ints kLaneNumbers = MakeInts(std::make_integer_sequence<int, kLanes>{});

// Replaces the lanes from `count` on.
RT_INLINE Vec FillFrom(Vec v, Index count, float filler) {
  return count == kLanes ? v : kLaneNumbers < int32_t(count) ? v : Splat(filler);
}

template <typename Combine>
RT_INLINE float Reduce(Vec v, Combine combine) {
  RT_UNROLL for (int step = kLanes / 2; step > 0; step /= 2) v = combine(v, __builtin_shuffle(v, kLaneNumbers ^ step));
  return v[0];
}
RT_INLINE float Sum(Vec v) {
  return Reduce(v, [](Vec a, Vec b) RT_LAMBDA { return a + b; });
}
RT_INLINE float Largest(Vec v) {
  return Reduce(v, [](Vec a, Vec b) RT_LAMBDA { return Max(a, b); });
}

// Lane i of the result is the sum of `vectors[i]`. The vectors are used up.
RT_INLINE Vec SumEach(Vec (&vectors)[kLanes]) {
  RT_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    RT_UNROLL for (int i = 0; i < kLanes / 2; i++) {
      if (i >= count) break;
      const Vec a = vectors[2 * i], b = vectors[2 * i + 1];
      vectors[i] = __builtin_shuffle(a, b, 2 * kLaneNumbers) + __builtin_shuffle(a, b, 2 * kLaneNumbers + 1);
    }
  }
  return vectors[0];
}

// Each round exchanges one bit of the row's number with that bit of the lane's.
RT_INLINE void Transpose(Vec (&rows)[kLanes]) {
  RT_UNROLL for (int bit = 1; bit < kLanes; bit *= 2) {
    const Ints low = (kLaneNumbers & bit) != 0 ? kLaneNumbers - bit + kLanes : kLaneNumbers;
    RT_UNROLL for (int i = 0; i < kLanes; i++) {
      if (i & bit) continue;
      const Vec a = rows[i], b = rows[i + bit];
      rows[i] = __builtin_shuffle(a, b, low);
      rows[i + bit] = __builtin_shuffle(a, b, low + bit);
    }
  }
}

// Neither faults, wherever the address points.
RT_INLINE void PrefetchToL1(const void* base, Index bytes = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes), 0, 3);
}
RT_INLINE void PrefetchToL2(const void* base, Index bytes = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes), 0, 2);
}

}  // namespace rt::kernels::RT_SET
