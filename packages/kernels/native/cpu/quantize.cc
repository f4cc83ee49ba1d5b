#include "cpu/quantize.h"

#include "cpu/ending.h"
#include "cpu/kernels.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kParts = 48;

// As integers, the floats with no sign come last, in the order of their sizes, and then NaN.
RT_INLINE Vec Above(Vec top, Vec x) { return Ints(top) > Ints(x) ? top : x; }
// As integers with no sign, the floats with one do.
RT_INLINE Vec Below(Vec bottom, Vec x) { return Bits(bottom) > Bits(x) ? bottom : x; }

}  // namespace

bool FindRange(const RangeParameters& p, Share share) {
  const Index length = Max(p.length, 0), vectors = CeilDiv(length, kLanes);
  const Range parts = share.Of(kParts);
  for (Index part = parts.first; part < parts.end; part++) {
    const Range own = EvenPart(vectors, part, kParts);
    const float* x = p.x.data() + own.first * kLanes;
    Vec top = {}, bottom = Splat(-0.f);
    ForVectors(Min(own.end * kLanes, length) - Min(own.first * kLanes, length), [&](Index i, Index count) RT_LAMBDA {
      const Vec v = LoadFirst(x + i, count);
      top = Above(top, v);
      bottom = Below(bottom, v);
    });
    p.y.data()[2 * part] = Reduce(bottom, Below);
    p.y.data()[2 * part + 1] = Reduce(top, Above);
  }
  return true;
}

Quantization ReadQuantization(const float* from, bool is_range) {
  float scale = from[0], zero = from[1];
  if (is_range) {
    Vec top = {}, bottom = Splat(-0.f);
    for (Index i = 0; i < 2 * kParts; i += kLanes) {
      top = Above(top, Load(from + i));
      bottom = Below(bottom, Load(from + i));
    }
    const float low = Reduce(bottom, Below), high = Reduce(top, Above);
    scale = low == high ? 1 : (high - low) / 255;
    zero = Round(Clamp(Splat(-low / scale), Vec{}, Splat(255)))[0];
  }
  return {scale, zero >= -128 && zero <= 255 ? int32_t(zero) : 0};
}

bool Quantize(const QuantizeParameters& p, Share share) {
  // Whole cache lines of the result.
  constexpr Index kUnit = 64;
  const Index length = Max(p.length, 0);
  if (!share.KeepAtMost(share.threads)) return true;
  const Range units = share.Of(CeilDiv(length, kUnit));
  if (units.size() == 0) return true;
  const auto [scale, zero] = ReadQuantization(p.quantization.data(), p.is_range);
  const Vec low = Splat(p.low - zero), high = Splat(p.high - zero), divisor = Splat(scale);
  const float* x = p.x.data() + units.first * kUnit;
  uint8_t* y = p.y.data() + units.first * kUnit;
  ForVectors(Min(units.end * kUnit, length) - units.first * kUnit, [&, zero = zero](Index i, Index count) RT_LAMBDA {
    StoreFirstBytes(y + i, RoundToLowBits(Clamp(LoadFirst(x + i, count) / divisor, low, high)) + zero, count);
  });
  return true;
}

}  // namespace rt::kernels::RT_SET
