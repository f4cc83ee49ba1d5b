// A depthwise convolution, with channels in the lanes, for a few neighbouring pixels at once.
#include "cpu/ending.h"
#include "cpu/kernels.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

// The sides of most images are multiples of 7.
constexpr int kPixels = kRegisters == 32 ? 7 : 6;

// Some of the pixels in one row of the result.
struct Row {
  const Window& window;
  // At the first row of taps that is inside the image. x and y are at column 0, and so is the ending.
  const float* x;
  const float* weights;
  float* y;
  Ending ending;
  Index tap_rows;
  Range pixels;
};

// The endings that cost less than a pass of their own.
bool IsSimple(const Ending& ending) {
  using enum Activation;
  return !ending.residual &&
         (ending.activation == kNone || ending.activation == kClamp || ending.activation == kHardSwish);
}

// With kTaps and kStride known, each input is loaded once for all the pixels that use it. kTaps of 0 takes any window.
// kIsInside says that the strip is whole, and meets no padding.
template <int kTaps, int kStride, bool kIsInside>
RT_INLINE void SumStrip(const Row& row, Index first_pixel, Index pixels) {
  const Axis across = row.window.across;
  const Index channels = row.window.channels, first_column = across.Place(first_pixel, 0);
  const Index line = row.window.down.dilation * across.size * channels, tap_rows = row.tap_rows;
  const Index end_column = Max(Min(across.size, across.Place(first_pixel + pixels - 1, across.taps - 1) + 1), 0);
  const auto is_inside = [&](Index column) RT_LAMBDA { return kIsInside || size_t(column) < size_t(end_column); };
  const bool is_simple = IsSimple(row.ending);
  const float* const bias = is_simple ? row.ending.bias : nullptr;
  const Activation activation = is_simple ? row.ending.activation : Activation::kNone;
  const Vec alpha = Splat(row.ending.alpha), beta = Splat(row.ending.beta);
  float* const y = row.y + first_pixel * channels;
  ForVectors(channels, [&](Index channel, Index count) RT_LAMBDA {
    Vec sums[kPixels];
    const Vec start = bias ? LoadFirst(bias + channel, count) : Vec{};
    RT_UNROLL for (int i = 0; i < kPixels; i++) sums[i] = start;
    const float* x = row.x + first_column * channels + channel;
    const float* weights = row.weights + channel;
    for (Index tap_row = 0; tap_row < tap_rows; tap_row++, x += line, weights += across.taps * channels) {
      if constexpr (kTaps > 0) {
        Vec taps[kTaps];
        RT_UNROLL for (int j = 0; j < kTaps; j++) taps[j] = LoadFirst(weights + j * channels, count);
        const float* next = x;
        RT_UNROLL for (int at = 0; at < (kPixels - 1) * kStride + kTaps; at++, next += channels) {
          if (!is_inside(first_column + at)) continue;
          const Vec input = LoadFirst(next, count);
          RT_UNROLL for (int i = 0; i < kPixels; i++) {
            if (const int j = at - i * kStride; j >= 0 && j < kTaps) sums[i] += input * taps[j];
          }
        }
      } else {
        for (Index j = 0; j < across.taps; j++) {
          const Vec tap = LoadFirst(weights + j * channels, count);
          RT_UNROLL for (int i = 0; i < kPixels; i++) {
            const Index at = i * across.stride + j * across.dilation;
            if (is_inside(first_column + at)) sums[i] += tap * LoadFirst(x + at * channels, count);
          }
        }
      }
    }
    if (activation == Activation::kClamp) {
      RT_UNROLL for (int i = 0; i < kPixels; i++) sums[i] = Clamp(sums[i], alpha, beta);
    } else if (activation == Activation::kHardSwish) {
      RT_UNROLL for (int i = 0; i < kPixels; i++) sums[i] *= HardSigmoid(sums[i], alpha, beta);
    }
    RT_UNROLL for (int i = 0; i < kPixels; i++) {
      if (kIsInside || i < pixels) StoreFirst(y + i * channels + channel, sums[i], count);
    }
  });
  if (!is_simple) Finish(row.ending.At(first_pixel * channels, 0), y, channels, y, channels, pixels, channels);
}

template <int kTaps, int kStride>
void SumRow(const Row& row) {
  const Range inside = row.window.across.OutputsInside();
  for (Index pixel = row.pixels.first; pixel < row.pixels.end; pixel += kPixels) {
    if (pixel >= inside.first && pixel + kPixels <= inside.end) {
      SumStrip<kTaps, kStride, true>(row, pixel, kPixels);
    } else {
      SumStrip<kTaps, kStride, false>(row, pixel, Min(kPixels, row.pixels.end - pixel));
    }
  }
}

auto ChooseForm(const Axis& across) {
  const auto is = [&](Index taps, Index stride) {
    return across.dilation == 1 && across.taps == taps && across.stride == stride;
  };
  if (is(3, 1)) return SumRow<3, 1>;
  if (is(3, 2)) return SumRow<3, 2>;
  if (is(5, 1)) return SumRow<5, 1>;
  if (is(5, 2)) return SumRow<5, 2>;
  if (is(7, 1)) return SumRow<7, 1>;
  return SumRow<0, 0>;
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
  const auto sum_row = ChooseForm(across);
  for (Index line = units.first / strips; line * strips < units.end; line++) {
    const Index image = line / down.out_size, row = line % down.out_size, offset = line * across.out_size * channels;
    const Range taps = down.TapsInside(row);
    const Range pixels{Max(units.first - line * strips, 0) * kPixels,
                       Min((units.end - line * strips) * kPixels, across.out_size)};
    sum_row({window, p.x.data() + window.Offset(image, down.Place(row, taps.first), 0),
             p.weights.data() + taps.first * across.taps * channels, p.y.data() + offset, ending.At(offset, 0),
             taps.size(), pixels});
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
