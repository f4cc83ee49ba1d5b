// The kernels `depthwise` and `pool` of ../src/images.ts, which keep each channel to itself.
#pragma once

#include "ending.cuh"

// Four channels of one pixel of y. `count` is how many of them exist, and is 0 past the end of y.
struct Spot {
  int channel, count, top, left;
  Offset image, at;

  template <typename Arguments>
  RT_DEVICE Spot(const Arguments& a, Offset index) {
    const int quads = CeilDiv(a.channels, 4);
    const unsigned pixel = index / quads, line = pixel / a.out_width, batch = line / a.out_height;
    channel = 4 * int(index - Offset(pixel) * quads);
    count = batch < unsigned(a.batch) ? a.channels - channel : 0;
    top = int(line % a.out_height) * a.stride_height - a.pad_top;
    left = int(pixel % a.out_width) * a.stride_width - a.pad_left;
    image = Offset(batch) * a.height * a.width * a.channels + channel;
    at = Offset(pixel) * a.channels + channel;
  }
};

// The taps along one axis whose places lie from `low` up to `high`.
struct Taps {
  int first, count;

  RT_DEVICE Taps(int origin, int taps, int dilation, int low, int high)
      : first(CeilDiv(Max(low - origin, 0), dilation)),
        count(Max(Min(CeilDiv(Max(high - origin, 0), dilation), taps) - first, 0)) {}
};

// Calls `visit` with a tap's index and its quad of x, for each `step`th of those that lie in x. Gives their number.
template <typename Arguments, typename Visit>
RT_DEVICE int ForTaps(const Arguments& a, const Spot& spot, int first, int step, Visit visit) {
  const Taps down(spot.top, a.kernel_height, a.dilation_height, 0, a.height);
  const Taps across(spot.left, a.kernel_width, a.dilation_width, 0, a.width);
  const int count = spot.count > 0 ? down.count * across.count : 0;
  _Pragma("unroll 3") for (unsigned tap = first; tap < unsigned(count); tap += step) {
    const int i = down.first + tap / across.count, j = across.first + tap % across.count;
    const Offset pixel = (spot.top + i * a.dilation_height) * a.width + spot.left + j * a.dilation_width;
    visit(i * a.kernel_width + j, LoadSome(a.x + spot.image + pixel * a.channels, spot.count));
  }
  return count;
}

template <int kThreads, typename Arguments>
RT_DEVICE void Depthwise(const Arguments& a) {
  const Spot spot(a, Offset(BlockIndex()) * kThreads + ThreadIndex());
  if (spot.count == 0) return;
  const Ending<Arguments> ending(a, spot.channel, spot.count);
  const Quad residual = ending.LoadResidual(spot.at);
  Quad sums = {};
  ForTaps(a, spot, 0, 1, [&](int tap, const Quad& x) {
    const Quad weights = LoadSome(a.weights + Offset(tap) * a.channels + spot.channel, spot.count);
    RT_EACH(i) sums.at[i] += x.at[i] * weights.at[i];
  });
  ending.Finish(spot.at, sums, residual);
}

enum PoolMode { kMax, kAverage, kAverageWithPadding };

// `kSlices` threads share each window.
template <int kThreads, int kSlices, typename Arguments>
RT_DEVICE void Pool(const Arguments& a) {
  constexpr int kSpots = kThreads / kSlices;
  const int slice = ThreadIndex() / kSpots;
  const Spot spot(a, Offset(BlockIndex()) * kSpots + ThreadIndex() % kSpots);
  Quad result;
  RT_EACH(i) result.at[i] = a.mode == kMax ? -Infinity() : 0;
  const auto combine = [&](int, const Quad& x) {
    RT_EACH(i) {
      float& sofar = result.at[i];
      sofar = a.mode != kMax ? sofar + x.at[i] : x.at[i] > sofar || x.at[i] != x.at[i] ? x.at[i] : sofar;
    }
  };
  int divisor = ForTaps(a, spot, slice, kSlices, combine);
  for (int half = kSlices / 2; half > 0; half /= 2) {
    if (slice >= half && slice < 2 * half) StoreQuad(SharedMemory() + 4 * ThreadIndex(), result);
    SyncBlock();
    if (slice < half) combine(0, LoadQuad(SharedMemory() + 4 * (ThreadIndex() + half * kSpots)));
  }
  if (a.mode == kAverageWithPadding) {
    divisor = Taps(spot.top, a.kernel_height, a.dilation_height, -a.pad_top, a.height + a.pad_bottom).count *
              Taps(spot.left, a.kernel_width, a.dilation_width, -a.pad_left, a.width + a.pad_right).count;
  }
  if (a.mode != kMax) RT_EACH(i) result.at[i] /= divisor;
  if (slice == 0) StoreSome(a.y + spot.at, spot.count, result);
}
