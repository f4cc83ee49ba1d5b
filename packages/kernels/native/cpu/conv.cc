// A convolution as a product for each group, with a row for each pixel of the result.
#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/window.h"
#include "cpu/winograd.h"

namespace rt::kernels::RT_SET {
namespace {

// Not inlined, so that the frames of the forms do not add up.
template <typename Form>
[[gnu::noinline]] void RunAsProduct(const ConvParameters& p, const Window& window, const Ending& ending, Share share) {
  Form product(p.x.data(), window);
  product.batches = p.groups;
  product.rows = window.out_pixels();
  product.columns = product.y_batch_stride = product.bias_batch_stride = p.out_channels / p.groups;
  product.depth = window.taps() * (window.channels / p.groups);
  product.y = p.y.data();
  product.y_row_stride = p.out_channels;
  product.weights = p.weights.data();
  product.ending = ending;
  product.Run(share);
}

// The pixels are the rows already.
class PointwiseConv final : public Product {
 public:
  PointwiseConv(const float* x, const Window& window) : x_(x), channels_(window.channels) {}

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
    const Axis &down = window_.down, &across = window_.across;
    const bool is_plain = batches == 1 && across.dilation == 1 && depths.size() == depth;
    const Range inner = is_plain ? across.OutputsInside() : Range{};
    for (Index pixel = pixels.first; pixel < pixels.end;) {
      const Index line = pixel / across.out_size, image = line / down.out_size, row = line % down.out_size;
      const Index first = pixel % across.out_size, end = Min(across.out_size, first + pixels.end - pixel);
      const bool is_inner_row = down.TapsInside(row).size() == down.taps;
      for (Index column = first, count; column < end; column += count, to += count * stride) {
        if (is_inner_row && column >= inner.first && column < inner.end) {
          count = Min(inner.end, end) - column;
          GatherInner(x_ + window_.Offset(image, down.Place(row, 0), across.Place(column, 0)), count, to, stride);
        } else {
          count = 1;
          GatherAny(group, image, row, column, depths, to);
        }
      }
      pixel += end - first;
    }
  }

  // For neighbours whose windows have no padding, and rows of taps that are each one run of the input.
  void GatherInner(const float* from, Index pixels, float* to, Index stride) const {
    const Index run = window_.across.taps * window_.channels, step = window_.across.stride * window_.channels;
    const Index line = window_.down.dilation * window_.across.size * window_.channels;
    for (Index i = 0; i < window_.down.taps; i++, from += line, to += run) {
      if (run > 2 * kPanel) {
        for (Index pixel = 0; pixel < pixels; pixel++) Copy(from + pixel * step, run, to + pixel * stride);
        continue;
      }
      ForVectors(run, [&](Index k, Index count) RT_LAMBDA {
        for (Index pixel = 0; pixel < pixels; pixel++)
          Store(to + pixel * stride + k, LoadFirst(from + pixel * step + k, count));
      });
    }
  }

  void GatherAny(Index group, Index image, Index row, Index column, Range depths, float* to) const {
    const Axis &down = window_.down, &across = window_.across;
    const Index inputs = window_.channels / batches;
    const Range rows_inside = down.TapsInside(row), taps = across.TapsInside(column);
    const Index run = batches == 1 && across.dilation == 1 ? taps.size() : 1;
    Index done = depths.first;
    const auto pad_to = [&](Index end) RT_LAMBDA {
      for (; done < end; done += kLanes) Store(to + done - depths.first, Vec{});
    };
    for (Index i = rows_inside.first; i < rows_inside.end; i++) {
      for (Index j = taps.first; j < taps.end; j += run) {
        const Index k = (i * across.taps + j) * inputs;
        const Range part = {Max(k, depths.first), Min(k + run * inputs, depths.end)};
        if (part.size() <= 0) continue;
        const float* from = x_ + window_.Offset(image, down.Place(row, i), across.Place(column, j)) + group * inputs;
        pad_to(part.first);
        Copy(from + part.first - k, part.size(), to + part.first - depths.first);
        done = part.end;
      }
    }
    pad_to(depths.end);
  }

  // Writes whole vectors. What lies beyond `length` is written again by the next copy.
  RT_INLINE static void Copy(const float* from, Index length, float* to) {
    ForVectors(length, [&](Index k, Index count) RT_LAMBDA { Store(to + k, LoadFirst(from + k, count)); });
  }

  const float* const x_;
  const Window& window_;
};

}  // namespace

bool Conv(const ConvParameters& p, Share share) {
  const Window window(p.window);
  Ending ending;
  if (!window.is_valid() || !HasValidGroups(p) || !ReadEnding(p, &ending)) return false;
  if (window.down.is_pointwise() && window.across.is_pointwise()) {
    RunAsProduct<PointwiseConv>(p, window, ending, share);
  } else if (SuitsWinograd(p, window)) {
    RunWinograd(p, window, ending, share);
  } else {
    RunAsProduct<GatheringConv>(p, window, ending, share);
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
