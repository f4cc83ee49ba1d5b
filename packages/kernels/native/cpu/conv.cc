// A convolution as a product for each group, with a row for each pixel of the result.
#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

bool RunConv(const ConvParameters& p, const Window& window, Share share, Product& product) {
  product.batches = p.groups;
  product.rows = window.out_pixels();
  product.columns = product.y_batch_stride = product.bias_batch_stride = p.out_channels / p.groups;
  product.depth = window.taps() * (window.channels / p.groups);
  product.y = p.y.data();
  product.y_row_stride = p.out_channels;
  product.weights = p.weights.data();
  if (!ReadEnding(p, &product.ending)) return false;
  product.Run(share);
  return true;
}

// The pixels are the rows already.
class PointwiseConv final : public Product {
 public:
  PointwiseConv(const float* x, Index channels) : x_(x), channels_(channels) {}

 private:
  Rows RowsOf(Index group, Range wanted, Range depths) override {
    return {x_ + wanted.first * channels_ + group * depth + depths.first, channels_};
  }

  const float* const x_;
  const Index channels_;
};

// Gathers the windows of one block of pixels at a time.
class GatheringConv final : public StagedProduct {
 public:
  GatheringConv(const float* x, const Window& window) : x_(x), window_(window) {}

 private:
  void Stage(Index group, Range pixels, Range depths, float* to, Index stride) override {
    if (depths.size() == 0) return;
    const Axis down = window_.down, across = window_.across;
    const Index inputs = window_.channels / batches, line = across.taps * inputs;
    const bool are_taps_adjacent = batches == 1 && across.dilation == 1;
    const Range lines = {depths.first / line, CeilDiv(depths.end, line)};
    Index column = pixels.first % across.out_size, row = pixels.first / across.out_size % down.out_size;
    Index image = pixels.first / across.out_size / down.out_size;
    for (Index pixel = pixels.first; pixel < pixels.end; pixel++, to += stride) {
      // Each fills the row up to `end`. They write whole vectors, which the next one mends.
      Index k = depths.first;
      const auto pad = [&](Index end) RT_LAMBDA {
        end = Min(end, depths.end);
        for (Index i = k; i < end; i += kLanes) Store(to + i - depths.first, Vec{});
        k = Max(k, end);
      };
      const auto copy = [&](Index first, Index end, const float* from) RT_LAMBDA {
        pad(first);
        end = Min(end, depths.end);
        ForVectors(end - k, [&](Index i, Index count) RT_LAMBDA {
          Store(to + k - depths.first + i, LoadFirst(from + k - first + i, count));
        });
        k = Max(k, end);
      };
      const Range rows_inside = down.TapsInside(row), taps = across.TapsInside(column);
      const Index run = are_taps_adjacent ? taps.size() : 1;
      for (Index i = Max(rows_inside.first, lines.first); i < Min(rows_inside.end, lines.end); i++) {
        for (Index j = taps.first; j < taps.end; j += run) {
          const float* from = x_ + window_.Offset(image, down.Place(row, i), across.Place(column, j)) + group * inputs;
          copy(i * line + j * inputs, i * line + (j + run) * inputs, from);
        }
      }
      pad(depths.end);
      if (++column < across.out_size) continue;
      column = 0;
      if (++row == down.out_size) row = 0, image++;
    }
  }

  const float* const x_;
  const Window& window_;
};

}  // namespace

bool Conv(const ConvParameters& p, Share share) {
  const Window window(p.window);
  if (!window.is_valid() || !HasValidGroups(p)) return false;
  if (window.down.is_pointwise() && window.across.is_pointwise()) {
    PointwiseConv conv(p.x.data(), window.channels);
    return RunConv(p, window, share, conv);
  }
  GatheringConv conv(p.x.data(), window);
  return RunConv(p, window, share, conv);
}

}  // namespace rt::kernels::RT_SET
