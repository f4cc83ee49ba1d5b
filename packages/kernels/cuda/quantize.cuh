// The kernels `range` and `quantize` of ../src/quantized.ts.
#pragma once

#include "ending.cuh"

constexpr int kRangeParts = 48;

// The least and the greatest of some values and 0. A NaN takes the place of both.
struct Extremes {
  float low = 0, high = 0;

  RT_DEVICE void Include(float least, float most) {
    if (least != least) most = least;
    if (most != most) least = most;
    low = least < low || least != least ? least : low;
    high = most > high || most != most ? most : high;
  }

  RT_DEVICE void IncludeWarp() {
    RT_UNROLL for (int distance = 16; distance > 0; distance /= 2)
        Include(Exchange(low, distance), Exchange(high, distance));
  }
};

// It takes `kRangeParts` blocks.
template <int kThreads, typename Arguments>
RT_DEVICE void Range(const Arguments& a) {
  Extremes found;
  for (Offset at = 4 * (BlockIndex() * kThreads + ThreadIndex()); at < a.length; at += 4 * kRangeParts * kThreads) {
    const Quad x = LoadSome(a.x + at, a.length - at);
    RT_EACH(i) found.Include(x.at[i], x.at[i]);
  }
  found.IncludeWarp();
  auto* const of_warps = reinterpret_cast<Extremes*>(SharedMemory());
  if (ThreadIndex() % 32 == 0) of_warps[ThreadIndex() / 32] = found;
  SyncBlock();
  if (ThreadIndex() >= 32) return;
  found = of_warps[ThreadIndex() % (kThreads / 32)];
  found.IncludeWarp();
  if (ThreadIndex() == 0) a.y[2 * BlockIndex()] = found.low, a.y[2 * BlockIndex() + 1] = found.high;
}

struct Quantization {
  float scale, zero;

  // The whole warp must construct it.
  template <typename Arguments>
  RT_DEVICE explicit Quantization(const Arguments& a) : scale(a.quantization[0]), zero(a.quantization[1]) {
    if (!a.is_range) return;
    Extremes found;
    for (int part = ThreadIndex() % 32; part < kRangeParts; part += 32)
      found.Include(a.quantization[2 * part], a.quantization[2 * part + 1]);
    found.IncludeWarp();
    scale = found.low == found.high ? 1 : (found.high - found.low) / 255;
    zero = fminf(fmaxf(rintf(-found.low / scale), 0), 255);
  }
};

// Stores up to four of `count` whole numbers, each as the low byte of one from `low` to `high`.
RT_DEVICE void StoreBytes(signed char* to, int count, const Quad& x, float low, float high) {
  QuadOf<signed char> bytes;
  RT_EACH(i) bytes.at[i] = int(fminf(fmaxf(x.at[i], low), high));
  if (count >= 4 && reinterpret_cast<Offset>(to) % 4 == 0) {
    *reinterpret_cast<QuadOf<signed char>*>(to) = bytes;
  } else {
    RT_EACH(i) if (i < count) to[i] = bytes.at[i];
  }
}

template <int kThreads, typename Arguments>
RT_DEVICE void Quantize(const Arguments& a) {
  const Offset at = 4 * (Offset(BlockIndex()) * kThreads + ThreadIndex());
  Quad x = LoadSome(a.x + at, a.length - at);
  const Quantization to(a);
  RT_EACH(i) x.at[i] = rintf(x.at[i] / to.scale) + to.zero;
  StoreBytes(a.y + at, a.length - at, x, a.low, a.high);
}
