// The kernel `linearOfHalves` of ../src/cuda/halves.ts. Its depth is counted in pairs of elements.
#pragma once

#include "ending.cuh"
#include "operands.cuh"

// A stage has no padding. Instead its pieces of 16 bytes change places, which puts eight rows on different banks.
RT_DEVICE int PieceOfRow(int piece, int row) { return piece ^ (row & 7); }
RT_DEVICE int PieceOfPanel(int piece) { return piece ^ (piece >> 3 & 1); }

template <typename Tile>
struct Unpadded : Tile {
  static constexpr int kLeftStride = Tile::kDepth;
  static_assert(kLeftStride % 32 == 0);
};

template <typename Tile>
class RowsOfPairs {
  static constexpr int kPieces = Tile::kDepth / 4;
  using Own = Share<Tile::kThreads, Tile::kRows, kPieces>;

 public:
  RT_DEVICE RowsOfPairs(const void* x, int first_row, int rows, int pairs)
      : from_(static_cast<const unsigned*>(x) + Offset(first_row + Own::Row(0)) * pairs + 4 * Own::Piece()),
        rows_(rows - first_row),
        pairs_(pairs),
        left_(pairs - 4 * Own::Piece()) {}

  RT_DEVICE bool IsWhole() const { return true; }

  // Rows past the end keep whatever was there, since each row of the sums comes from one of x alone.
  RT_DEVICE void Copy(float* tile, bool) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
      const int row = Own::Row(i);
      if (!Own::Has(i) || row >= rows_) continue;
      StartCopy<16>(tile + row * Tile::kDepth + 4 * PieceOfRow(Own::Piece(), row),
                    from_ + Offset(i * Own::kRowStep) * pairs_, left_ > 0);
    }
    from_ += Tile::kDepth, left_ -= Tile::kDepth;
  }

 private:
  const unsigned* from_;
  int rows_, pairs_, left_;
};

// A stage of weights keeps the layout of ../src/pack.ts, so a copy reads whole lines.
template <typename Tile>
class PanelsOfPairs {
  static constexpr int kOfPanel = 4 * Tile::kDepth, kPieces = kOfPanel * Tile::kColumns / kPanelColumns;
  static_assert(kPieces % Tile::kThreads == 0 && (kOfPanel % Tile::kThreads == 0 || Tile::kThreads % kOfPanel == 0));

 public:
  using Weight = unsigned;

  RT_DEVICE PanelsOfPairs(const void* weights, int first_column, int columns, int pairs)
      : from_(static_cast<const Quad*>(weights) + Offset(first_column / kPanelColumns + OwnPanel()) * pairs * 4 +
              OwnPiece()),
        panels_(CeilDiv(columns - first_column, kPanelColumns) - OwnPanel()),
        pairs_(pairs),
        left_(pairs - OwnPiece() / 4) {}

  template <int>
  RT_DEVICE void Copy(unsigned* tile) {
    Quad* const to = reinterpret_cast<Quad*>(tile) + PieceOfPanel(ThreadIndex());
    RT_UNROLL for (int first = 0; first < kPieces; first += Tile::kThreads) {
      const int panel = first / kOfPanel, piece = first % kOfPanel;
      StartCopy<16>(to + first, from_ + 4 * Offset(panel) * pairs_ + piece, panel < panels_ && piece / 4 < left_);
    }
    from_ += kOfPanel, left_ -= Tile::kDepth;
  }

 private:
  static RT_DEVICE int OwnPanel() { return ThreadIndex() / kOfPanel; }
  static RT_DEVICE int OwnPiece() { return ThreadIndex() % kOfPanel; }

  const Quad* from_;
  int panels_, pairs_, left_;
};

// A warp has `kOwnRows` by `kOwnColumns` sums, in multiples of 16. Its operands go to the tensor cores as they are.
template <typename Tile, int kOwnRows, int kOwnColumns, typename Precision>
class PairsCore {
  static constexpr int kDown = Tile::kRows / kOwnRows, kAcross = Tile::kColumns / kOwnColumns;
  static constexpr int kTall = kOwnRows / 16, kPanels = kOwnColumns / kPanelColumns;

 public:
  static constexpr int kSlices = Tile::kThreads / (32 * kDown * kAcross), kPadBytes = 0;

  template <typename Arguments>
  RT_DEVICE PairsCore(const Arguments&, int) {}

  template <int, typename Meanwhile>
  RT_DEVICE void Accumulate(const float* left, const unsigned* right, Meanwhile meanwhile) {
    constexpr int kOwnDepth = Tile::kDepth / kSlices;
    static_assert(kOwnDepth > 0 && kOwnDepth % 8 == 0);
    left += (row_ + lane_ % 16) * Tile::kDepth;
    right += column_ * Tile::kDepth + slice_ * kOwnDepth * kPanelColumns;
    right += 4 * PieceOfPanel(lane_ % 16 * 2 + lane_ / 16);
    RT_UNROLL for (int k = 0; k < kOwnDepth; k += 8) {
      unsigned b[kPanels][4];
      RT_UNROLL for (int j = 0; j < kPanels; j++) LoadTransposed(right + (j * Tile::kDepth + k) * kPanelColumns, b[j]);
      RT_UNROLL for (int i = 0; i < kTall; i++) {
        float x[4];
        LoadMatrices(left + 16 * i * Tile::kDepth + 4 * PieceOfRow((slice_ * kOwnDepth + k) / 4 + lane_ / 16, lane_),
                     x);
        const unsigned a[4] = {BitsOf(x[0]), BitsOf(x[1]), BitsOf(x[2]), BitsOf(x[3])};
        RT_UNROLL for (int j = 0; j < 2 * kPanels; j++) {
          Precision::Multiply(sums_[i][j], a, {b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]});
        }
      }
      if (k == 0) meanwhile();
    }
  }

  RT_DEVICE void Spill(float* to) const {
    to += (slice_ * Tile::kRows + row_ + lane_ / 4) * Tile::kSumsStride + column_ + lane_ % 4 * 2;
    RT_UNROLL for (int i = 0; i < kTall; i++) RT_UNROLL for (int j = 0; j < 2 * kPanels; j++) RT_EACH(part) {
      to[(16 * i + part / 2 * 8) * Tile::kSumsStride + 8 * j + part % 2] = sums_[i][j][part];
    }
  }

  RT_DEVICE Quad Collect(const float* row, int column) const {
    return SumOfSlices<kSlices>(row + column, Tile::kRows * Tile::kSumsStride);
  }

 private:
  const int lane_ = ThreadIndex() % 32, warp_ = ThreadIndex() / 32;
  const int column_ = warp_ % kAcross * kOwnColumns, row_ = warp_ / kAcross % kDown * kOwnRows;
  const int slice_ = kSlices == 1 ? 0 : warp_ / (kAcross * kDown);
  float sums_[kTall][2 * kPanels][4] = {};
};

// Neighbouring blocks share their weights, which are then read from memory once, even where no cache holds them all.
template <typename Tile, typename Core, typename Arguments>
RT_DEVICE void LinearOfHalves(const Arguments& a) {
  const unsigned down = CeilDiv(a.rows, Tile::kRows), block = BlockIndex();
  const int row = block % down * Tile::kRows, column = block / down * Tile::kColumns, pairs = a.depth / 2;
  const RowsOfPairs<Tile> x(a.x, row, a.rows, pairs);
  const PanelsOfPairs<Tile> weights(a.weights, column, a.columns, pairs);
  const Target target = {Offset(row) * a.columns + column, a.columns, a.rows - row, a.columns - column, column};
  MultiplyTile<Unpadded<Tile>, Core, Ending>(a, x, weights, pairs, target);
}
