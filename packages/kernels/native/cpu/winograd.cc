// A convolution of 3 by 3 with a quarter of the multiplications. A patch of 6 by 6 pixels gives 4 by 4 of the result,
// through 36 products over the channels. The weights are transformed as they are needed, so that they take no more
// memory, and need no layout of their own.
#include "cpu/winograd.h"

#include "cpu/tile.h"
#include "cpu/winograd_transforms.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kTaps = 3, kSide = 4, kPatchSide = 6, kPoints = kPatchSide * kPatchSide;
// A block's transformed weights and its sums stay in L2.
constexpr Index kBlockPanels = 2, kBlockColumns = kBlockPanels * kPanel, kChunk = 64, kMaxPatches = 54;
// The most patches times channels that are transformed at once.
constexpr Index kCapacity = 16 << 10;

// The floats from one point's matrix to the next. An odd number of cache lines spreads them over the cache's sets.
constexpr Index PointStride(Index floats) { return (CeilDiv(floats, 16) | 1) * 16; }

class Winograd {
 public:
  Winograd(const ConvParameters& p, const Window& window, const Ending& ending)
      : p_(p), window_(window), ending_(ending), chunks_(CeilDiv(window.channels, kChunk)) {}

  void Run(Share share) {
    const Index patches = window_.batch * PatchesAlong(window_.down) * PatchesAlong(window_.across);
    const Index column_blocks = CeilDiv(p_.out_channels, kBlockColumns), threads = share.threads;
    Index blocks = CeilDiv(patches, Min(kMaxPatches, kCapacity / (chunks_ * kChunk)));
    while (patches > 4 * blocks && blocks * column_blocks < 4 * threads && blocks * column_blocks % threads != 0)
      blocks++;
    // Workgroups that share patches each transform them.
    if (!share.KeepAtMost(threads * Max(blocks / threads, 1))) return;
    const Range units = share.Of(blocks * column_blocks);
    for (Index unit = units.first; unit < units.end; unit++) {
      const Index column = unit % column_blocks * kBlockColumns;
      if (unit == units.first || column == 0) TransformInputs(EvenPart(patches, unit / column_blocks, blocks));
      const Index columns = Min(kBlockColumns, p_.out_channels - column);
      for (Index chunk = 0; chunk < chunks_; chunk++) {
        TransformWeights(column, columns, chunk);
        const bool is_last = chunk + 1 == chunks_;
        Multiply(columns, chunk,
                 WeightsAt(is_last ? (unit + 1) % column_blocks * kBlockColumns : column, is_last ? 0 : chunk + 1));
      }
      for (Index i = 0; i < count_; i++) WriteResults(i, column, columns);
    }
  }

  static Index PatchesAlong(const Axis& axis) { return CeilDiv(axis.out_size, kSide); }

 private:
  // Where its pixels start in the result.
  struct Patch {
    Index image, row, column;
  };

  static constexpr Index kWeightsStride = PointStride(kChunk * kBlockColumns);

  Index inputs_stride() const { return PointStride(count_ * kChunk); }
  Index sums_stride() const { return PointStride(count_ * kBlockColumns); }
  Index DepthOf(Index chunk) const { return Min(kChunk, window_.channels - chunk * kChunk); }
  Index tap_stride() const { return window_.channels * kPanel; }
  const float* WeightsAt(Index column, Index chunk) const {
    return p_.weights.data() + column / kPanel * kTaps * kTaps * tap_stride() + chunk * kChunk * kPanel;
  }

  // Fills `inputs_`, as [chunk][point][patch][channel].
  void TransformInputs(Range numbers) {
    const Axis &down = window_.down, &across = window_.across;
    const Index rows = PatchesAlong(down), columns = PatchesAlong(across), channels = window_.channels;
    count_ = numbers.size();
    const Index stride = inputs_stride();
    for (Index i = 0; i < count_; i++) {
      const Index line = (numbers.first + i) / columns;
      const Patch patch = patches_[i] = {line / rows, line % rows * kSide, (numbers.first + i) % columns * kSide};
      const float* pixels[kPatchSide][kPatchSide];
      for (Index r = 0; r < kPatchSide; r++) {
        for (Index c = 0; c < kPatchSide; c++) {
          const Index row = down.Place(patch.row, r), column = across.Place(patch.column, c);
          const bool is_inside = row >= 0 && row < down.size && column >= 0 && column < across.size;
          pixels[r][c] = is_inside ? p_.x.data() + window_.Offset(patch.image, row, column) : nullptr;
        }
      }
      ForVectors(channels, [&](Index channel, Index count) RT_LAMBDA {
        float* to = inputs_ + channel / kChunk * kPoints * stride + i * kChunk + channel % kChunk;
        winograd::TransformSquare<winograd::Inputs>(
            [&](int r, int c) RT_LAMBDA { return pixels[r][c] ? LoadFirst(pixels[r][c] + channel, count) : Vec{}; },
            [&](int, int, Vec v) RT_LAMBDA { Store(to, v), to += stride; });
      });
    }
  }

  // Fills `weights_`, as [point][panel][channel][column].
  void TransformWeights(Index column, Index columns, Index chunk) {
    const Index stride = tap_stride(), length = DepthOf(chunk) * kPanel;
    for (Index first = 0; first < columns; first += kPanel) {
      const float* from = WeightsAt(column + first, chunk);
      float* to = weights_ + first * kChunk;
      for (Index i = 0; i < length; i += kLanes) {
        winograd::TransformSquare<winograd::Filter>(
            [&](int r, int c) RT_LAMBDA { return Load(from + (r * kTaps + c) * stride + i); },
            [&](int r, int c, Vec v) RT_LAMBDA { Store(to + (r * kPatchSide + c) * kWeightsStride + i, v); });
      }
    }
  }

  // Adds to `sums_`, as [point][patch][column]. Each point prefetches half a tap of a panel of the next weights.
  void Multiply(Index columns, Index chunk, const float* next_weights) {
    static_assert(kPoints == 2 * kBlockPanels * kTaps * kTaps);
    const Index step = CeilDiv(kF32Tiles.row_bytes / 2, CeilDiv(count_, kTileRows));
    for (Index point = 0; point < kPoints; point++) {
      MultiplyBlock({.a = inputs_ + (chunk * kPoints + point) * inputs_stride(),
                     .a_row_stride = kChunk,
                     .b = weights_ + point * kWeightsStride,
                     .b_panel_bytes = kChunk * kF32Tiles.row_bytes,
                     .depth = DepthOf(chunk),
                     .c = sums_ + point * sums_stride(),
                     .c_row_stride = kBlockColumns,
                     .columns = RoundUp(columns, kPanel),
                     .accumulates = chunk > 0,
                     .upcoming = next_weights + point / 2 * tap_stride() + point % 2 * kChunk / 2 * kPanel,
                     .upcoming_step = step},
                    count_);
    }
  }

  void WriteResults(Index index, Index column, Index columns) {
    const Patch& patch = patches_[index];
    const Index stride = sums_stride();
    alignas(64) float pixels[kSide][kSide][kBlockColumns];
    Vec zero_if_finite = {};
    for (Index i = 0; i < columns; i += kLanes) {
      const float* from = sums_ + index * kBlockColumns + i;
      Vec total = {};
      winograd::TransformSquare<winograd::Outputs>(
          [&](int r, int c) RT_LAMBDA { return Load(from + (r * kPatchSide + c) * stride); },
          [&](int r, int c, Vec v) RT_LAMBDA { Store(&pixels[r][c][i], v), total += v; });
      zero_if_finite += total * 0;
    }
    const Axis &down = window_.down, &across = window_.across;
    const Index height = Min(kSide, down.out_size - patch.row), width = Min(kSide, across.out_size - patch.column);
    // The transforms spread NaN over a patch, and turn infinities into it.
    const bool is_finite = Sum(zero_if_finite) == 0;
    for (Index r = 0; r < height; r++) {
      for (Index c = 0; c < width && !is_finite; c++) {
        SumPlainly({patch.image, patch.row + r, patch.column + c}, column, columns, pixels[r][c]);
      }
      const Index offset =
          ((patch.image * down.out_size + patch.row + r) * across.out_size + patch.column) * p_.out_channels + column;
      Finish(ending_.At(offset, column), pixels[r][0], kBlockColumns, p_.y.data() + offset, p_.out_channels, width,
             columns);
    }
  }

  void SumPlainly(const Patch& pixel, Index column, Index columns, float* sums) const {
    const Axis &down = window_.down, &across = window_.across;
    const Range rows = down.TapsInside(pixel.row), taps = across.TapsInside(pixel.column);
    for (Index i = 0; i < kBlockColumns; i++) sums[i] = 0;
    for (Index r = rows.first; r < rows.end; r++) {
      MultiplyBlock({.a = p_.x.data() +
                          window_.Offset(pixel.image, down.Place(pixel.row, r), across.Place(pixel.column, taps.first)),
                     .a_row_stride = 0,
                     .b = WeightsAt(column, 0) + (r * kTaps + taps.first) * tap_stride(),
                     .b_panel_bytes = kTaps * kTaps * tap_stride() * Index{sizeof(float)},
                     .depth = taps.size() * window_.channels,
                     .c = sums,
                     .c_row_stride = 0,
                     .columns = RoundUp(columns, kPanel),
                     .accumulates = true},
                    1);
    }
  }

  const ConvParameters& p_;
  const Window& window_;
  const Ending& ending_;
  const Index chunks_;
  Index count_ = 0;
  Patch patches_[kMaxPatches];
  alignas(64) float weights_[kPoints * kWeightsStride];
  alignas(64) float sums_[kPoints * PointStride(kMaxPatches * kBlockColumns)];
  alignas(64) float inputs_[kPoints * (kCapacity + kCapacity / kChunk * 16)];
};

}  // namespace

bool SuitsWinograd(const ConvParameters& p, const Window& window) {
  constexpr Index kMinChannels = 32, kMaxChannels = kCapacity / 4;
  // Both in multiply-adds: the first for each pair of channels, and the second for those of each patch.
  constexpr Index kWeightsCost = 180, kPatchCost = 48;
  const auto fits = [](const Axis& axis) { return axis.taps == kTaps && axis.stride == 1 && axis.dilation == 1; };
  const Index patches = Winograd::PatchesAlong(window.down) * Winograd::PatchesAlong(window.across);
  return p.groups == 1 && fits(window.down) && fits(window.across) && window.batch > 0 &&
         Min(window.channels, p.out_channels) >= kMinChannels && window.channels <= kMaxChannels &&
         (kWeightsCost + kPatchCost * patches) / window.taps() < window.down.out_size * window.across.out_size;
}

void RunWinograd(const ConvParameters& p, const Window& window, const Ending& ending, Share share) {
  Winograd winograd(p, window, ending);
  winograd.Run(share);
}

}  // namespace rt::kernels::RT_SET
