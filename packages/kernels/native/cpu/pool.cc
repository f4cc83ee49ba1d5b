// Pooling, with channels in the lanes. Blocks of channels are shared out too, for a window that is the whole image.
#include "cpu/kernels.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr int kBlockVectors = 4;
constexpr Index kBlockChannels = kBlockVectors * kLanes;

// The part of a window that is inside the image.
struct Patch {
  Index rows, columns, row_stride, column_stride;
  float divisor;
};

template <bool kIsMax>
RT_INLINE Vec Combine(Vec result, Vec v) {
  return !kIsMax ? result + v : result == result ? Max(result, v) : result;
}

template <bool kIsMax, int kVectors>
RT_INLINE void PoolVectors(const Patch& patch, const float* x, float* y, Index count) {
  const Vec start = Splat(kIsMax ? -kInfinity : 0);
  Vec results[kVectors], line[kVectors];
  RT_UNROLL for (int j = 0; j < kVectors; j++) results[j] = start;
  for (Index row = 0; row < patch.rows; row++) {
    RT_UNROLL for (int j = 0; j < kVectors; j++) line[j] = start;
    for (Index column = 0; column < patch.columns; column++) {
      const float* from = x + row * patch.row_stride + column * patch.column_stride;
      RT_UNROLL for (int j = 0; j < kVectors; j++) line[j] =
          Combine<kIsMax>(line[j], LoadFirst(from + j * kLanes, count));
    }
    RT_UNROLL for (int j = 0; j < kVectors; j++) results[j] = Combine<kIsMax>(results[j], line[j]);
  }
  RT_UNROLL for (int j = 0; j < kVectors; j++)
      StoreFirst(y + j * kLanes, kIsMax ? results[j] : results[j] / patch.divisor, count);
}

template <bool kIsMax>
void PoolChannels(const Patch& patch, const float* x, float* y, Index channels) {
  Index i = 0;
  for (; i + kBlockChannels <= channels; i += kBlockChannels)
    PoolVectors<kIsMax, kBlockVectors>(patch, x + i, y + i, kLanes);
  ForVectors(channels - i,
             [&](Index j, Index count) RT_LAMBDA { PoolVectors<kIsMax, 1>(patch, x + i + j, y + i + j, count); });
}

}  // namespace

bool Pool(const PoolParameters& p, Share share) {
  const Window window(p.window);
  const PoolMode mode = p.mode;
  if (!window.is_valid() || uint32_t(mode) > uint32_t(PoolMode::kAverageWithPadding)) return false;
  const Axis &down = window.down, &across = window.across;
  const Index channels = window.channels, blocks = CeilDiv(channels, kBlockChannels);
  const Range units = share.Of(window.out_pixels() * blocks);
  if (units.size() == 0) return true;
  Index pixel = units.first / blocks, block = units.first % blocks;
  Index column = pixel % across.out_size, row = pixel / across.out_size % down.out_size;
  Index image = pixel / across.out_size / down.out_size;
  for (Index left = units.size(); left > 0; left -= blocks - block, block = 0, pixel++) {
    const Range rows = down.TapsInside(row), columns = across.TapsInside(column);
    Index places = rows.size() * columns.size();
    if (mode == PoolMode::kAverageWithPadding) {
      places = down.TapsBetween(row, -down.pad, down.size + p.pad_bottom).size() *
               across.TapsBetween(column, -across.pad, across.size + p.pad_right).size();
    }
    const Patch patch = {rows.size(), columns.size(), down.dilation * across.size * channels,
                         across.dilation * channels, float(places)};
    const Index first = block * kBlockChannels, count = Min(left * kBlockChannels, channels - first);
    const float* x =
        p.x.data() + window.Offset(image, down.Place(row, rows.first), across.Place(column, columns.first));
    (mode == PoolMode::kMax ? PoolChannels<true> : PoolChannels<false>)(patch, x + first,
                                                                        p.y.data() + pixel * channels + first, count);
    if (++column < across.out_size) continue;
    column = 0;
    if (++row == down.out_size) row = 0, image++;
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
