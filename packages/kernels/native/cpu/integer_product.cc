// Products and convolutions of bytes. The tiles multiply the bytes as they are, and the zero points are made up for
// after.
#include "cpu/quantize.h"
#include "cpu/staged_tiles.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr uint32_t kEachByte = 0x01010101;

// What stands before the lines of each panel.
struct PanelHead {
  float scales[kPanel];
  int32_t zeros[kPanel];
  // Of the column's weights, each less its zero point.
  int32_t sums[kPanel];
};

// Writes the window of each pixel of the result as a row of bytes.
class Gatherer {
 public:
  // `flip` changes between signed and unsigned bytes, and `zero` is the zero point after that.
  Gatherer(const uint8_t* x, const Window& window, uint8_t flip, uint8_t zero)
      : x_(x), end_(x + window.Offset(window.batch, 0, 0)), window_(window), flip_(flip), zero_(zero) {}

  // It may write to the vector that follows a row.
  void Gather(Range pixels, uint8_t* to, Index stride) const {
    const Window window = window_;
    const Axis &down = window.down, &across = window.across;
    const Index channels = window.channels, line = across.taps * channels;
    Index column = pixels.first % across.out_size, row = pixels.first / across.out_size % down.out_size;
    Index image = pixels.first / across.out_size / down.out_size;
    Range rows = down.TapsInside(row);
    for (Index left = pixels.size(); left > 0; left--, to += stride) {
      const Range taps = across.TapsInside(column);
      const Index run = across.dilation == 1 ? taps.size() : 1;
      Index done = 0;
      for (Index i = rows.first; i < rows.end; i++) {
        for (Index j = taps.first; j < taps.end; j += run) {
          const Index k = i * line + j * channels;
          Fill(to + done, k - done, zero_);
          Copy(x_ + window.Offset(image, down.Place(row, i), across.Place(column, j)), run * channels, to + k);
          done = k + run * channels;
        }
      }
      const Index depth = down.taps * line;
      Fill(to + done, depth - done, zero_);
      Fill(to + depth, -depth & 63, 0);
      if (++column < across.out_size) continue;
      column = 0;
      if (++row == down.out_size) row = 0, image++;
      rows = down.TapsInside(row);
    }
  }

 private:
  RT_INLINE static void Fill(uint8_t* to, Index length, uint8_t byte) {
    for (Index i = 0; i < length; i += kVectorBytes) {
      // Or the loop becomes a call of memset.
      asm("" : "+r"(i));
      StoreBits(to + i, Bits{} + byte * kEachByte);
    }
  }

  RT_INLINE void Copy(const uint8_t* from, Index length, uint8_t* to) const {
    const Index by_vectors = Min(length, end_ - from - kVectorBytes + 1);
    const uint8_t flip = flip_;
    Index i = 0;
    for (; i < by_vectors; i += kVectorBytes) StoreBits(to + i, LoadBits(from + i) ^ flip * kEachByte);
    for (; i < length; i++) to[i] = from[i] ^ flip;
  }

  const uint8_t *const x_, *const end_;
  const Window& window_;
  const uint8_t flip_, zero_;
};

uint32_t SumBytes(const uint8_t* row, Index length, bool is_signed) {
  Bits sums = {};
  for (Index i = 0; i < length; i += kVectorBytes) {
    const Bits quads = LoadBits(row + i) ^ (is_signed ? 128 * kEachByte : 0);
    const Bits pairs = (quads & 0x00ff00ff) + (quads >> 8 & 0x00ff00ff);
    sums += (pairs & 0xffff) + (pairs >> 16);
  }
  const float bits = Reduce(Vec(sums), [](Vec a, Vec b) RT_LAMBDA { return Vec(Bits(a) + Bits(b)); });
  return __builtin_bit_cast(uint32_t, bits) - (is_signed ? 128 * length : 0);
}

// A tile's sums, and what turns those of one vector of its columns into numbers.
struct Sums {
  struct Columns {
    Vec scales, biases;
    Bits zeros, shifts;
  };

  template <bool kHasZeros>
  RT_INLINE Vec At(Index i, Index j, const Columns& own) const {
    Bits sum = LoadBits(raw + i * kSumsStride + j) - own.shifts;
    if (kHasZeros) sum -= own.zeros * row_sums[i];
    return ToFloats(sum) * own.scales + own.biases;
  }

  alignas(64) uint32_t raw[kMaxDotRows * kSumsStride];
  Columns columns[kSumsStride / kLanes];
  const uint32_t* row_sums;
  // The tile's size, and its place in the result.
  Index height, width, offset;
};

// Calls `end(sums)` for each tile. Its numbers are multiplied by `factor`, and have the bias where one is given.
template <typename Parameters, typename End>
RT_INLINE bool Multiply(const Parameters& p, Share share, const DotTiles<ByteTile>& tiles, const float* bias,
                        float factor, End end) {
  const Window window(p.window);
  const Index depth = window.taps() * window.channels, columns = p.out_channels, padded = RoundUp(depth, 64);
  if (!window.is_valid() || depth > kMaxDepth) return false;
  const Index row_bytes = StagedStride(padded), panel_bytes = sizeof(PanelHead) + padded * kPanel;
  const Quantization x = ReadQuantization(p.quantization.data(), p.is_range);
  const bool flips = p.is_signed != tiles.is_signed;
  const int32_t zero = x.zero + (!flips ? 0 : tiles.is_signed ? -128 : 128);
  const Gatherer gatherer(p.x.data(), window, flips ? 128 : 0, zero);
  alignas(64) uint8_t staged[kStagedBytes + 64];
  uint32_t row_sums[kMaxStagedRows];
  Sums sums;

  const auto stage = [&](Range rows) {
    gatherer.Gather(rows, staged, row_bytes);
    for (Index i = 0; p.has_zeros && i < rows.size(); i++)
      row_sums[i] = SumBytes(staged + i * row_bytes, padded, tiles.is_signed);
  };
  ForStagedTiles(share, tiles, window.out_pixels(), columns, row_bytes, stage, [&](const TileRun& run) {
    const Index column = run.panels.first * kPanel, block_bytes = run.panels.size() * panel_bytes;
    const char* const panels = p.weights.data() + run.panels.first * panel_bytes;
    sums.width = Min(run.panels.end * kPanel, columns) - column;
    ForVectors(sums.width, [&](Index j, Index count) RT_LAMBDA {
      const char* head = panels + j / kPanel * panel_bytes + j % kPanel * 4;
      sums.columns[j / kLanes] = {Load(head + offsetof(PanelHead, scales)) * (x.scale * factor),
                                  bias ? LoadFirst(bias + column + j, count) * factor : Vec{},
                                  LoadBits(head + offsetof(PanelHead, zeros)),
                                  LoadBits(head + offsetof(PanelHead, sums)) * uint32_t(zero)};
      PrefetchToL2(head, block_bytes + offsetof(PanelHead, scales));
      PrefetchToL2(head, block_bytes + offsetof(PanelHead, zeros));
      PrefetchToL2(head, block_bytes + offsetof(PanelHead, sums));
    });
    // The tiles share out the panels that come next, so that those arrive at an even pace.
    const Index quads = CeilDiv(depth, 4), step = CeilDiv(block_bytes, Max(quads, 1) * run.tiles.size());
    for (Index t = run.tiles.first; t < run.tiles.end; t++) {
      const Index row = run.row_tiles.FirstRow(t);
      sums.height = run.row_tiles.Height(t);
      sums.offset = row * columns + column;
      sums.row_sums = row_sums + (row - run.staged_row);
      tiles.multiply({staged + (row - run.staged_row) * row_bytes, row_bytes, panels + sizeof(PanelHead), panel_bytes,
                      quads, sums.raw, panels + block_bytes + (t - run.tiles.first) * quads * step, step},
                     sums.height, run.panels.size());
      end(sums);
    }
  });
  return true;
}

template <bool kHasZeros>
void ToNumbers(const Sums& sums, float* to, Index stride) {
  ForVectors(sums.width, [&](Index j, Index count) RT_LAMBDA {
    const Sums::Columns own = sums.columns[j / kLanes];
    for (Index i = 0, height = sums.height; i < height; i++)
      StoreFirst(to + i * stride + j, sums.At<kHasZeros>(i, j, own), count);
  });
}

// The sums count steps of the result, or with a residual those of their own rounding.
template <bool kHasZeros, bool kHasResidual>
void ToBytes(const IntegerToI8Parameters& p, const Sums& sums) {
  const Index stride = p.out_channels, height = sums.height;
  const uint32_t zero = p.y_zero, flip = p.is_residual_signed ? 128 : 0;
  const Vec low = Splat(p.y_low - p.y_zero), high = Splat(p.y_high - p.y_zero);
  const Vec sum_low = Splat(p.sum_low), sum_high = Splat(p.sum_high);
  const float sum_step = p.sum_scale / p.y_scale, residual_step = p.residual_scale / p.y_scale;
  const float residual_start = -(p.residual_zero + Index{flip}) * residual_step;
  uint8_t* const y = p.y.data() + sums.offset;
  const uint8_t* const residual = p.residual.data() + sums.offset;
  ForVectors(sums.width, [&](Index j, Index count) RT_LAMBDA {
    const Sums::Columns own = sums.columns[j / kLanes];
    for (Index i = 0, at = j; i < height; i++, at += stride) {
      Vec steps = sums.At<kHasZeros>(i, j, own);
      if (kHasResidual) {
        const Vec other = ToFloats(LoadFirstBytes(residual + at, count) ^ flip) * residual_step + residual_start;
        steps = Round(Clamp(steps, sum_low, sum_high)) * sum_step + other;
        if (j == 0) PrefetchToL1(residual, at + height * stride);
      }
      if (j == 0) PrefetchToL1(y, at + height * stride);
      StoreFirstBytes(y + at, RoundToLowBits(Clamp(steps, low, high)) + zero, count);
    }
  });
}

}  // namespace

bool IntegerProductToF32(const IntegerToF32Parameters& p, Share share, const DotTiles<ByteTile>& tiles) {
  Ending ending;
  if (!ReadEnding(p, &ending)) return false;
  const float* const bias = std::exchange(ending.bias, nullptr);
  const auto convert = p.has_zeros ? ToNumbers<true> : ToNumbers<false>;
  return Multiply(p, share, tiles, bias, 1, [&](const Sums& sums) RT_LAMBDA {
    float* const y = p.y.data() + sums.offset;
    if (ending.activation == Activation::kNone && !ending.residual) return convert(sums, y, p.out_channels);
    alignas(64) float numbers[kMaxDotRows * kSumsStride];
    convert(sums, numbers, kSumsStride);
    Finish(ending.At(sums.offset, 0), numbers, kSumsStride, y, p.out_channels, sums.height, sums.width);
  });
}

bool IntegerProductToI8(const IntegerToI8Parameters& p, Share share, const DotTiles<ByteTile>& tiles) {
  const auto convert = p.has_zeros ? (p.has_residual ? ToBytes<true, true> : ToBytes<true, false>)
                                   : (p.has_residual ? ToBytes<false, true> : ToBytes<false, false>);
  return Multiply(p, share, tiles, p.has_bias ? p.bias.data() : nullptr, 1 / (p.has_residual ? p.sum_scale : p.y_scale),
                  [&](const Sums& sums) RT_LAMBDA { convert(p, sums); });
}

}  // namespace rt::kernels::RT_SET
