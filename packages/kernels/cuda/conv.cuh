// The kernels `conv` and `convTranspose` of ../src/images.ts, as products with a row for each pixel of y.
#pragma once

#include "ending.cuh"
#include "operands.cuh"

// A place along the depth, which is [kernel_height][kernel_width][a group's channels].
struct Tap {
  int row, column, channel;

  RT_DEVICE Tap(unsigned k, unsigned width, unsigned channels)
      : row(k / channels / width), column(k / channels % width), channel(k % channels) {}

  RT_DEVICE void Advance(const Tap& step, int width, int channels) {
    row += step.row, column += step.column, channel += step.channel;
    if (channel >= channels) channel -= channels, column++;
    if (column >= width) column -= width, row++;
  }
};

// For bytes: a word of what stands for padding, and of what stands past the end of the depth. For floats both are 0.
struct Fillers {
  unsigned padding, tail;
};

// Gathers the windows as it copies, so that they never lie in the device's memory.
template <typename Tile, typename Element, bool kIsTransposed, typename Arguments>
class Windows {
  using Own = Share<Tile::kThreads, Tile::kRows, Tile::kDepth / 4>;
  static constexpr int kPiece = 16 / sizeof(Element);

 public:
  // `x` is the group's first channel.
  RT_DEVICE Windows(const Arguments& a, const Element* x, int channels, int first_row, int rows, Fillers fillers = {})
      : a_(a),
        x_(x),
        channels_(channels),
        tap_(kPiece * Own::Piece(), a.kernel_width, Max(channels, 1)),
        step_(Tile::kDepth / 4 * kPiece, a.kernel_width, Max(channels, 1)),
        is_whole_(IsAligned(x, channels)),
        fillers_(fillers) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      const unsigned pixel = Min(first_row + Own::Row(i), rows - 1), line = pixel / a.out_width;
      const int row = line % a.out_height, column = pixel % a.out_width;
      pixels_[i] = {int(line / a.out_height) * a.height,
                    kIsTransposed ? row + a.pad_top : row * a.stride_height - a.pad_top,
                    kIsTransposed ? column + a.pad_left : column * a.stride_width - a.pad_left};
    }
  }

  RT_DEVICE bool IsWhole() const { return is_whole_; }

  RT_DEVICE void Copy(float* words, bool is_whole) {
    Element* const tile = reinterpret_cast<Element*>(words + 4 * Own::Piece());
    if (is_whole) {
      CopyColumn<16>(tile, tap_);
    } else {
      Tap tap = tap_;
      RT_NO_UNROLL for (int i = 0; i < kPiece; i++, tap.Advance(Tap(1, 1, 2), a_.kernel_width, channels_))
          CopyColumn<sizeof(Element)>(tile + i, tap);
    }
    tap_.Advance(step_, a_.kernel_width, channels_);
  }

 private:
  // The place in x, along one axis, that a tap reads. It is negative where there is none.
  static RT_DEVICE int Locate(int origin, int reach, int stride) {
    if (!kIsTransposed) return origin + reach;
    return (origin - reach) % stride == 0 ? (origin - reach) / stride : -1;
  }

  template <int kBytes>
  RT_DEVICE void CopyColumn(Element* first, const Tap& tap) const {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      if (!Own::Has(i)) continue;
      const unsigned row = Locate(pixels_[i].top, tap.row * a_.dilation_height, a_.stride_height);
      const unsigned column = Locate(pixels_[i].left, tap.column * a_.dilation_width, a_.stride_width);
      const unsigned pixel = (pixels_[i].first_line + row) * a_.width + column;
      Element* const to = first + Own::Row(i) * (Tile::kLeftStride / 4 * kPiece);
      const Element* const from = x_ + tap.channel + Offset(pixel) * unsigned(a_.channels);
      const bool is_there = tap.row < a_.kernel_height && row < unsigned(a_.height) && column < unsigned(a_.width);
      const unsigned filler = tap.row < a_.kernel_height ? fillers_.padding : fillers_.tail;
      if constexpr (kBytes == 1) {
        *to = is_there ? *from : Element(filler);
      } else if (sizeof(Element) == 1 && !is_there) {
        StoreQuad(reinterpret_cast<unsigned*>(to), {filler, filler, filler, filler});
      } else {
        StartCopy<kBytes>(to, from, is_there);
      }
    }
  }

  const Arguments& a_;
  const Element* x_;
  int channels_;
  Tap tap_, step_;
  bool is_whole_;
  Fillers fillers_;
  struct {
    int first_line, top, left;
  } pixels_[Own::kCount];
};

template <typename Tile, typename Core, bool kIsTransposed, typename Arguments>
RT_DEVICE void Conv(const Arguments& a) {
  const int rows = a.batch * a.out_height * a.out_width, channels = a.channels / a.groups,
            columns = a.out_channels / a.groups;
  const int depth = a.kernel_height * a.kernel_width * channels;
  const Place<Tile> at(rows, columns);
  const Windows<Tile, float, kIsTransposed, Arguments> x(a, a.x + at.matrix * channels, channels, at.row, rows);
  const Offset group_length = Offset(CeilDiv(columns, kPanelColumns)) * kPanelColumns * depth;
  const Panels<Tile, float> weights(a.weights + at.matrix * group_length, at.column, columns, depth, depth);
  const int first = at.matrix * columns + at.column;
  const Target target = {Offset(at.row) * a.out_channels + first, a.out_channels, rows - at.row, columns - at.column,
                         first};
  MultiplyTile<Tile, Core, Ending>(a, x, weights, depth, target);
}
