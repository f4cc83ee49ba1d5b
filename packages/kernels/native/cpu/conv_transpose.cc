// A transposed convolution. The pixels of a row that lie a stride apart get the same taps from adjacent pixels of the
// input, so each tap is a small product, and no zero is multiplied.
#include "cpu/kernels.h"
#include "cpu/tile.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kBlockPixels = 96, kBlockChannels = kMaxPanels * kPanel;

struct Block {
  Index group, channel, image, row, column;
};

void RunBlock(const ConvParameters& p, const Window& window, const Ending& ending, const Block& block) {
  const Axis &down = window.down, &across = window.across;
  const Index inputs = window.channels / p.groups, outputs = p.out_channels / p.groups;
  const Index pixels = Min(kBlockPixels, CeilDiv(across.out_size - block.column, across.stride));
  const Index channels = Min(kBlockChannels, outputs - block.channel), panel_floats = window.taps() * inputs * kPanel;
  const float* weights =
      p.weights.data() + (block.group * CeilDiv(outputs, kPanel) + block.channel / kPanel) * panel_floats;
  alignas(64) float sums[kBlockPixels * kBlockChannels];
  for (Index i = 0; i < pixels * kBlockChannels; i += kLanes) Store(sums + i, Vec{});

  for (Index i = 0; i < down.taps; i++) {
    const Index above = block.row - down.Place(0, i), row = above / down.stride;
    if (above % down.stride != 0 || row < 0 || row >= down.size) continue;
    for (Index j = 0; j < across.taps; j++) {
      const Index before = block.column - across.Place(0, j), column = before / across.stride;
      const Range inside = {Max(-column, 0), Min(pixels, across.size - column)};
      if (before % across.stride != 0 || inside.size() <= 0) continue;
      MultiplyBlock({.a = p.x.data() + window.Offset(block.image, row, column + inside.first) + block.group * inputs,
                     .a_row_stride = window.channels,
                     .b = weights + (i * across.taps + j) * inputs * kPanel,
                     .b_panel_bytes = panel_floats * Index{sizeof(float)},
                     .depth = inputs,
                     .c = sums + inside.first * kBlockChannels,
                     .c_row_stride = kBlockChannels,
                     .columns = RoundUp(channels, kPanel),
                     .accumulates = true},
                    inside.size());
    }
  }
  const Index channel = block.group * outputs + block.channel;
  const Index offset =
      ((block.image * down.out_size + block.row) * across.out_size + block.column) * p.out_channels + channel;
  Finish(ending.At(offset, channel), sums, kBlockChannels, p.y.data() + offset, across.stride * p.out_channels, pixels,
         channels);
}

}  // namespace

bool ConvTranspose(const ConvParameters& p, Share share) {
  const Window window(p.window);
  Ending ending;
  if (!window.is_valid() || !HasValidGroups(p) || !ReadEnding(p, &ending)) return false;
  const Axis& across = window.across;
  const Index phases = Min(across.stride, across.out_size),
              spans = CeilDiv(across.out_size, kBlockPixels * across.stride);
  const Index channel_blocks = CeilDiv(p.out_channels / p.groups, kBlockChannels);
  const Range units = share.Of(p.groups * channel_blocks * window.batch * window.down.out_size * spans * phases);
  for (Index unit = units.first; unit < units.end; unit++) {
    Index rest = unit;
    const auto take = [&](Index count) {
      const Index digit = rest % count;
      rest /= count;
      return digit;
    };
    Block block;
    block.column = take(phases);
    block.column += take(spans) * kBlockPixels * across.stride;
    block.row = take(window.down.out_size);
    block.image = take(window.batch);
    block.channel = take(channel_blocks) * kBlockChannels;
    block.group = rest;
    if (block.column < across.out_size) RunBlock(p, window, ending, block);
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
