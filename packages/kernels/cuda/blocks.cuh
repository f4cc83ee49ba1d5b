// The kernel `linearBlocks` of ../src/quantized.ts. Weights become f32 as they load, and x is never rounded to
// integers.
#pragma once

#include "ending.cuh"
#include "operands.cuh"

// What turns the codes of one block of one column into weights.
struct Scaling {
  float scale, zero, offset;

  // `bits` has the code in its lowest `kBits`.
  template <int kBits>
  RT_DEVICE float Apply(unsigned bits) const {
    // Or-ing it into 2^23 is faster than a conversion.
    return (FromBits((bits & ((1 << kBits) - 1)) | 0x4b000000) - zero) * scale + offset;
  }
};

// The panel that holds a column, as ../src/pack-blocks.ts lays it out.
template <int kBits, typename Arguments>
class BlockPanel {
 public:
  // Of the depth, in one word.
  static constexpr int kCodes = 32 / kBits;

  RT_DEVICE BlockPanel(const Arguments& a, int column) : a_(a), lane_(column % kPanelColumns) {
    const int blocks = CeilDiv(a.depth, a.block_size), code_bytes = blocks * a.block_size * 2 * kBits;
    const Offset panel_bytes = code_bytes + CeilDiv(blocks * HeadBytes(), 64) * 64;
    codes_ = reinterpret_cast<const unsigned char*>(a.weights) + column / kPanelColumns * panel_bytes;
    heads_ = codes_ + code_bytes;
  }

  // The column's word for the codes from `k`, which those of the next columns follow.
  RT_DEVICE const unsigned* WordAt(int k) const {
    return reinterpret_cast<const unsigned*>(codes_) + k / kCodes * kPanelColumns + lane_;
  }
  static RT_DEVICE int ShiftOf(int code) { return code % 4 * 8 + code / 4 * 4; }

  RT_DEVICE Scaling ScalingAt(int k, int next_column = 0) const {
    const unsigned char* head = heads_ + unsigned(k) / a_.block_size * HeadBytes();
    const int lane = lane_ + next_column;
    const auto number = [&](int at) -> float {
      return a_.has_half_scales ? reinterpret_cast<const F16*>(head)[at] : reinterpret_cast<const float*>(head)[at];
    };
    const unsigned zero = a_.has_zeros ? head[HeadBytes() - kPanelColumns + lane] : 1 << (kBits - 1);
    return {number(lane), FromBits(zero | 0x4b000000), a_.has_offsets ? number(kPanelColumns + lane) : 0};
  }

 private:
  RT_DEVICE int HeadBytes() const {
    return kPanelColumns * ((a_.has_half_scales ? 2 : 4) * (1 + a_.has_offsets) + a_.has_zeros);
  }

  const Arguments& a_;
  int lane_;
  const unsigned char *codes_, *heads_;
};

// A right operand for `MultiplyTile`. It holds the next stage's codes in registers, so that their loads overlap the
// work.
template <typename Tile, int kBits, typename Arguments>
class WidenedBlocks {
  using Panel = BlockPanel<kBits, Arguments>;
  using Own = Share<Tile::kThreads, Tile::kDepth / Panel::kCodes, Tile::kColumns>;

 public:
  using Weight = float;

  RT_DEVICE WidenedBlocks(const Arguments& a, int first_column)
      : panel_(a, Min(first_column + Own::Piece(), a.columns - 1)), depth_(a.depth) {
    Fetch();
  }

  template <int kStride>
  RT_DEVICE void Copy(float* tile) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) RT_UNROLL for (int code = 0; code < Panel::kCodes; code++) {
      const int k = Own::Row(i) * Panel::kCodes + code;
      if (Own::Has(i))
        tile[k * kStride + Own::Piece()] = scalings_[i].template Apply<kBits>(words_[i] >> Panel::ShiftOf(code));
    }
    first_ += Tile::kDepth;
    Fetch();
  }

 private:
  // Past the depth x is 0, and any weight of the matrix will do.
  RT_DEVICE void Fetch() {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      const int k = Min(first_ + Own::Row(i) * Panel::kCodes, depth_ - 1);
      if (k >= 0) words_[i] = *panel_.WordAt(k), scalings_[i] = panel_.ScalingAt(k);
    }
  }

  Panel panel_;
  int depth_, first_ = 0;
  unsigned words_[Own::kCount] = {};
  Scaling scalings_[Own::kCount] = {};
};

template <typename Tile, typename Core, int kBits, typename Arguments>
RT_DEVICE void LinearBlocks(const Arguments& a) {
  const Place<Tile> at(a.rows, a.columns);
  const int rows = a.rows - at.row;
  const StridedRows<Tile> x(a.x + a.x_offset + Offset(at.row) * a.x_row_stride, rows, a.depth, a.x_row_stride, 1);
  const Target target = {Offset(at.row) * a.columns + at.column, a.columns, rows, a.columns - at.column, at.column};
  MultiplyTile<Tile, Core, Ending>(a, x, WidenedBlocks<Tile, kBits, Arguments>(a, at.column), a.depth, target);
}

// For few rows. A block has one row and one panel, and a thread takes 16 steps of the depth in four columns at a time.
template <int kThreads, int kBits, typename Arguments>
RT_DEVICE void LinearBlocksByRows(const Arguments& a) {
  using Panel = BlockPanel<kBits, Arguments>;
  const int row = BlockIndex() % a.rows, column = BlockIndex() / a.rows * kPanelColumns + ThreadIndex() % 4 * 4;
  const bool stores = ThreadIndex() < 4 && column < a.columns;
  const Offset at = Offset(row) * a.columns + column;
  const Ending<Arguments> ending(a, column, stores ? a.columns - column : 0);
  const Quad residual = ending.LoadResidual(at);
  const Panel panel(a, column);
  const float* x = a.x + a.x_offset + Offset(row) * a.x_row_stride;

  Quad sums = {};
  _Pragma("unroll 2") for (int first = ThreadIndex() / 4 * 16; first < a.depth; first += kThreads / 4 * 16) {
    QuadOf<unsigned> words[16 / Panel::kCodes];
    RT_UNROLL for (int i = 0; i < 16 / Panel::kCodes; i++) words[i] = LoadQuad(panel.WordAt(first + i * Panel::kCodes));
    Scaling scalings[4];
    Quad inputs[4];
    RT_EACH(i)
    scalings[i] = panel.ScalingAt(first, i), inputs[i] = LoadSome(x + first + 4 * i, a.depth - first - 4 * i);
    RT_UNROLL for (int k = 0; k < 16; k++) RT_EACH(n) {
      const unsigned code = words[k / Panel::kCodes].at[n] >> Panel::ShiftOf(k % Panel::kCodes);
      sums.at[n] += inputs[k / 4].at[k % 4] * scalings[n].template Apply<kBits>(code);
    }
  }
  RT_UNROLL for (int distance = 4; distance < 32; distance *= 2) RT_EACH(n) sums.at[n] +=
      Exchange(sums.at[n], distance);
  if (ThreadIndex() % 32 < 4) StoreQuad(SharedMemory() + ThreadIndex() / 32 * 16 + ThreadIndex() % 4 * 4, sums);
  SyncBlock();
  if (stores) ending.Finish(at, SumOfSlices<kThreads / 32>(SharedMemory() + 4 * ThreadIndex(), 16), residual);
}
