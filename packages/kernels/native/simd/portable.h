#pragma once

namespace rt::kernels::RT_SET {

RT_INLINE Vec Max(Vec a, Vec b) { return a > b ? a : b; }
RT_INLINE Vec Min(Vec a, Vec b) { return a < b ? a : b; }

RT_INLINE Bits LoadHalves(const uint16_t* from) { return Bits{from[0], from[1], from[2], from[3]}; }

// No step makes a denormal f32, which the processor may be set to flush.
RT_INLINE Vec LoadF16(const uint16_t* from) {
  const Bits half = LoadHalves(from);
  const Ints size = Ints(half & 0x7fff);
  const Vec normal = Vec((size << 13) + (size >= 0x7c00 ? (255 - 31) << 23 : (127 - 15) << 23));
  const Vec tiny = __builtin_convertvector(size, Vec) * 0x1p-24f;
  return Vec(Bits(size < 0x400 ? tiny : normal) | (half & 0x8000) << 16);
}

}  // namespace rt::kernels::RT_SET
