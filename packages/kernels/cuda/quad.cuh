// Four neighbouring elements, which is what one thread loads or stores at a time.
#pragma once

#include <device.cuh>

using Offset = long long;

RT_DEVICE float Infinity() { return FromBits(0x7f800000); }
RT_DEVICE int Min(int a, int b) { return a < b ? a : b; }
RT_DEVICE int Max(int a, int b) { return a > b ? a : b; }
// For an `a` from 0 up to the largest int.
RT_DEVICE int CeilDiv(int a, int b) { return (unsigned(a) + b - 1) / b; }

struct F16 {
  unsigned short bits;
  RT_DEVICE operator float() const { return WidenF16(bits); }
};

struct Bf16 {
  unsigned short bits;
  RT_DEVICE operator float() const { return FromBits(unsigned(bits) << 16); }
};

template <typename Element>
struct alignas(4 * sizeof(Element)) QuadOf {
  Element at[4];
};
using Quad = QuadOf<float>;

#define RT_EACH(i) RT_UNROLL for (int i = 0; i < 4; i++)

template <typename Element>
RT_DEVICE QuadOf<Element> LoadQuad(const Element* from) {
  return *reinterpret_cast<const QuadOf<Element>*>(from);
}

template <typename Element>
RT_DEVICE void StoreQuad(Element* to, const QuadOf<Element>& quad) {
  *reinterpret_cast<QuadOf<Element>*>(to) = quad;
}

// The sum of `kSlices` quads that lie `stride` elements apart.
template <int kSlices, typename Element>
RT_DEVICE QuadOf<Element> SumOfSlices(const Element* from, int stride) {
  QuadOf<Element> sums = LoadQuad(from);
  RT_UNROLL for (int slice = 1; slice < kSlices; slice++) {
    const QuadOf<Element> part = LoadQuad(from + slice * stride);
    RT_EACH(i) sums.at[i] += part.at[i];
  }
  return sums;
}

// Whether 16 bytes may be moved at once at `start`, and at any multiples of `steps` from there.
template <typename Element, typename... Steps>
RT_DEVICE bool IsAligned(const Element* start, Steps... steps) {
  return (reinterpret_cast<Offset>(start) & 15) == 0 && ((steps | ... | 0) & (16 / sizeof(Element) - 1)) == 0;
}

// Up to four of `count` floats, and zeros after those.
RT_DEVICE Quad LoadSome(const float* from, int count) {
  if (count >= 4 && IsAligned(from)) return LoadQuad(from);
  Quad quad;
  RT_EACH(i) quad.at[i] = i < count ? from[i] : 0;
  return quad;
}

RT_DEVICE void Store(float* to, float x) { *to = x; }
RT_DEVICE void Store(F16* to, float x) { to->bits = PackF16(x, 0); }
RT_DEVICE void Store(Bf16* to, float x) { to->bits = PackBf16(x, 0); }

template <typename Element>
RT_DEVICE void StoreSome(Element* to, int count, const Quad& quad) {
  QuadOf<Element> stored;
  RT_EACH(i) Store(stored.at + i, quad.at[i]);
  if (count >= 4 && reinterpret_cast<Offset>(to) % sizeof stored == 0) return StoreQuad(to, stored);
  RT_EACH(i) if (i < count) to[i] = stored.at[i];
}

// As `LoadSome`, to shared memory, of floats that lie `step` apart. With `is_whole`, `count` is a multiple of 4.
RT_DEVICE void StartCopyOfSome(float* to, const float* from, int count, bool is_whole, int step = 1) {
  if (is_whole) return StartCopy<16>(to, from, count > 0);
  RT_NO_UNROLL for (int i = 0; i < 4; i++) StartCopy<4>(to + i, from + Offset(i) * step, i < count);
}

// These two combine the values of each `kLanes` neighbouring lanes. The maximum ignores NaN.
template <int kLanes>
RT_DEVICE float SumOfLanes(float value) {
  RT_UNROLL for (int distance = kLanes / 2; distance > 0; distance /= 2) value += Exchange(value, distance);
  return value;
}

template <int kLanes>
RT_DEVICE float MaxOfLanes(float value) {
  RT_UNROLL for (int distance = kLanes / 2; distance > 0; distance /= 2) value =
      fmaxf(value, Exchange(value, distance));
  return value;
}
