// The geometry of a window that slides over an image.
#pragma once

#include "cpu/share.h"

namespace rt::kernels::RT_SET {

struct Axis {
  Index size, out_size, taps, stride, dilation, pad;

  // The place in the input that a tap of an output meets.
  Index Place(Index out, Index tap) const { return out * stride + tap * dilation - pad; }

  // The taps of an output whose places are from `low` up to `high`.
  Range TapsBetween(Index out, Index low, Index high) const {
    const auto reach = [&](Index bound) RT_LAMBDA {
      const Index distance = Max(bound - Place(out, 0), 0);
      return Min(dilation == 1 ? distance : CeilDiv(distance, dilation), taps);
    };
    return {reach(low), reach(Max(low, high))};
  }
  Range TapsInside(Index out) const { return TapsBetween(out, 0, size); }

  // The outputs that meet no padding.
  Range OutputsInside() const {
    const Index room = size - Place(0, taps - 1);
    return {CeilDiv(Max(pad, 0), stride), Min(CeilDiv(Max(room, 0), stride), out_size)};
  }

  bool is_valid() const { return size >= 0 && out_size >= 0 && taps >= 0 && stride > 0 && dilation > 0; }
  // Each output meets the input of the same number, and no other.
  bool is_pointwise() const { return taps == 1 && stride == 1 && pad == 0 && out_size == size; }
};

struct Window {
  explicit Window(const WindowScalars& s)
      : batch(s.batch),
        channels(s.channels),
        down{s.height, s.out_height, s.kernel_height, s.stride_height, s.dilation_height, s.pad_top},
        across{s.width, s.out_width, s.kernel_width, s.stride_width, s.dilation_width, s.pad_left} {}

  bool is_valid() const { return batch >= 0 && channels >= 0 && down.is_valid() && across.is_valid(); }
  Index taps() const { return down.taps * across.taps; }
  Index out_pixels() const { return batch * down.out_size * across.out_size; }
  // In floats from the start of the input.
  Index Offset(Index image, Index row, Index column) const {
    return ((image * down.size + row) * across.size + column) * channels;
  }

  Index batch, channels;
  Axis down, across;
};

inline bool HasValidGroups(const ConvParameters& p) {
  return p.groups > 0 && p.out_channels >= 0 && p.window.channels % p.groups == 0 && p.out_channels % p.groups == 0;
}

}  // namespace rt::kernels::RT_SET
