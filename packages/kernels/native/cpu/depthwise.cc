// A depthwise convolution, with channels in the lanes, for a few neighbouring pixels at once.
#include "cpu/ending.h"
#include "cpu/kernels.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr int kPixels = kRegisters == 32 ? 8 : 6;
constexpr Index kBlockChannels = 256;

// Up to kPixels pixels of one row of the result.
struct Strip {
  const Window& window;
  // At the first row of taps that is inside the image, and the strip's first channel. x is at column 0.
  const float* x;
  const float* weights;
  Index tap_rows, first_pixel, pixels, channels;
  // kBlockChannels for each of kPixels.
  float* sums;
};

// With kTaps and kStride known, each input is loaded once for all the pixels that use it. kTaps of 0 takes any window.
template <int kTaps, int kStride>
void SumStrip(const Strip& strip) {
  const Axis across = strip.window.across;
  const Index channels = strip.window.channels, first_column = across.Place(strip.first_pixel, 0);
  const Index line = strip.window.down.dilation * across.size * channels;
  const Index end_column = Min(across.size, across.Place(strip.first_pixel + strip.pixels - 1, across.taps - 1) + 1);
  const auto is_inside = [&](Index column) RT_LAMBDA { return size_t(column) < size_t(Max(end_column, 0)); };
  ForVectors(strip.channels, [&](Index channel, Index count) RT_LAMBDA {
    Vec sums[kPixels] = {};
    const float* x = strip.x + channel;
    const float* weights = strip.weights + channel;
    for (Index row = 0; row < strip.tap_rows; row++, x += line, weights += across.taps * channels) {
      if constexpr (kTaps > 0) {
        Vec taps[kTaps];
        RT_UNROLL for (int j = 0; j < kTaps; j++) taps[j] = LoadFirst(weights + j * channels, count);
        RT_UNROLL for (int at = 0; at < (kPixels - 1) * kStride + kTaps; at++) {
          if (!is_inside(first_column + at)) continue;
          const Vec input = LoadFirst(x + (first_column + at) * channels, count);
          RT_UNROLL for (int i = 0; i < kPixels; i++) {
            if (const int j = at - i * kStride; j >= 0 && j < kTaps) sums[i] += input * taps[j];
          }
        }
      } else {
        for (Index j = 0; j < across.taps; j++) {
          const Vec tap = LoadFirst(weights + j * channels, count);
          RT_UNROLL for (int i = 0; i < kPixels; i++) {
            const Index column = first_column + i * across.stride + j * across.dilation;
            if (is_inside(column)) sums[i] += tap * LoadFirst(x + column * channels, count);
          }
        }
      }
    }
    RT_UNROLL for (int i = 0; i < kPixels; i++) Store(strip.sums + i * kBlockChannels + channel, sums[i]);
  });
}

auto ChooseForm(const Axis& across) {
  const auto is = [&](Index taps, Index stride) {
    return across.dilation == 1 && across.taps == taps && across.stride == stride;
  };
  if (is(3, 1)) return SumStrip<3, 1>;
  if (is(3, 2)) return SumStrip<3, 2>;
  if (is(5, 1)) return SumStrip<5, 1>;
  if (is(5, 2)) return SumStrip<5, 2>;
  if (is(7, 1)) return SumStrip<7, 1>;
  return SumStrip<0, 0>;
}

}  // namespace

bool Depthwise(const DepthwiseParameters& p, Share share) {
  const Window window(p.window);
  Ending ending;
  if (!window.is_valid() || !ReadEnding(p, &ending)) return false;
  const Axis &down = window.down, &across = window.across;
  const Index channels = window.channels, strips = CeilDiv(across.out_size, kPixels);
  const Range units = share.Of(window.batch * down.out_size * strips);
  if (units.size() == 0) return true;
  const auto sum_strip = ChooseForm(across);
  alignas(64) float sums[kPixels * kBlockChannels];
  Index line = units.first / strips, pixel = units.first % strips * kPixels;
  for (Index unit = units.first; unit < units.end; unit++) {
    const Index image = line / down.out_size, row = line % down.out_size;
    const Range taps = down.TapsInside(row);
    const float* x = p.x.data() + window.Offset(image, down.Place(row, taps.first), 0);
    const float* weights = p.weights.data() + taps.first * across.taps * channels;
    const Index pixels = Min(kPixels, across.out_size - pixel);
    for (Index channel = 0; channel < channels; channel += kBlockChannels) {
      const Index count = Min(kBlockChannels, channels - channel),
                  offset = (line * across.out_size + pixel) * channels + channel;
      sum_strip({window, x + channel, weights + channel, taps.size(), pixel, pixels, count, sums});
      Finish(ending.At(offset, channel), sums, kBlockChannels, p.y.data() + offset, channels, pixels, count);
    }
    pixel += kPixels;
    if (pixel >= across.out_size) pixel = 0, line++;
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
