// The operands of products, as `MultiplyTile` copies them. What lies past a matrix's last row or column is never
// stored.
#pragma once

#include "product.cuh"

// A left operand with any strides. `first` is the tile's first row, and `rows` counts from there.
template <typename Tile>
class StridedRows {
  using Own = Share<Tile::kThreads, Tile::kRows, Tile::kDepth / 4>;

 public:
  RT_DEVICE StridedRows(const float* first, int rows, int depth, int row_stride, int depth_stride)
      : from_(first + Offset(Own::Row(0)) * row_stride + Offset(4 * Own::Piece()) * depth_stride),
        rows_(rows),
        left_(depth - 4 * Own::Piece()),
        row_stride_(row_stride),
        depth_stride_(depth_stride),
        is_whole_(depth_stride == 1 && IsAligned(first, row_stride, depth)) {}

  RT_DEVICE bool IsWhole() const { return is_whole_; }

  RT_DEVICE void Copy(float* tile, bool is_whole) {
    const auto copy = [&](int i) {
      if (!Own::Has(i)) return;
      StartCopyOfSome(tile + Own::Row(i) * Tile::kLeftStride + 4 * Own::Piece(),
                      from_ + Offset(i * Own::kRowStep) * row_stride_, Own::Row(i) < rows_ ? left_ : 0, is_whole,
                      depth_stride_);
    };
    if (is_whole) {
      RT_UNROLL for (int i = 0; i < Own::kCount; i++) copy(i);
    } else {
      RT_NO_UNROLL for (int i = 0; i < Own::kCount; i++) copy(i);
    }
    from_ += Offset(Tile::kDepth) * depth_stride_;
    left_ -= Tile::kDepth;
  }

 private:
  const float* from_;
  int rows_, left_, row_stride_, depth_stride_;
  bool is_whole_;
};

// A right operand with any strides. `first` is the tile's first column, and `columns` counts from there.
template <typename Tile>
class StridedColumns {
  using Own = Share<Tile::kThreads, Tile::kDepth, Tile::kColumns / 4>;

 public:
  using Weight = float;

  RT_DEVICE StridedColumns(const float* first, int columns, int depth, int depth_stride, int column_stride)
      : from_(first + Offset(4 * Own::Piece()) * column_stride),
        count_(columns - 4 * Own::Piece()),
        left_(depth),
        depth_stride_(depth_stride),
        column_stride_(column_stride),
        is_whole_(column_stride == 1 && IsAligned(first, depth_stride, columns)) {}

  template <int kStride>
  RT_DEVICE void Copy(float* tile) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      if (!Own::Has(i)) continue;
      StartCopyOfSome(tile + Own::Row(i) * kStride + 4 * Own::Piece(), from_ + Offset(Own::Row(i)) * depth_stride_,
                      Own::Row(i) < left_ ? count_ : 0, is_whole_, column_stride_);
    }
    from_ += Offset(Tile::kDepth) * depth_stride_;
    left_ -= Tile::kDepth;
  }

 private:
  const float* from_;
  int count_, left_, depth_stride_, column_stride_;
  bool is_whole_;
};

constexpr int kPanelColumns = 16;

// Weights as ../src/pack.ts lays them out, in [panel][depth][16]. They start at a multiple of 16 bytes.
template <typename Tile, typename Element>
class Panels {
  static constexpr int kPiece = 16 / sizeof(Element);
  using Own = Share<Tile::kThreads, Tile::kDepth, Tile::kColumns / kPiece>;

 public:
  using Weight = Element;

  // One panel starts `panel_rows` rows after another.
  RT_DEVICE Panels(const void* weights, int first_column, int columns, int depth, int panel_rows) {
    const unsigned column = first_column + kPiece * Own::Piece();
    from_ = static_cast<const Element*>(weights) +
            (Offset(column / kPanelColumns) * panel_rows + Own::Row(0)) * kPanelColumns + column % kPanelColumns;
    left_ = column < unsigned(columns) ? depth - Own::Row(0) : 0;
  }

  template <int kStride>
  RT_DEVICE void Copy(Element* tile) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      if (!Own::Has(i)) continue;
      StartCopy<16>(tile + Own::Row(i) * kStride + kPiece * Own::Piece(), from_ + i * Own::kRowStep * kPanelColumns,
                    i * Own::kRowStep < left_);
    }
    from_ += Tile::kDepth * kPanelColumns;
    left_ -= Tile::kDepth;
  }

 private:
  const Element* from_;
  int left_;
};
