// One tile of a matrix product, for each block. Copies to shared memory run several stages ahead of the arithmetic.
#pragma once

#include "cores.cuh"

template <int kRowCount, int kColumnCount, int kStageDepth, int kStageCount, int kThreadCount>
struct TileOf {
  static constexpr int kRows = kRowCount, kColumns = kColumnCount, kDepth = kStageDepth;
  static constexpr int kStages = kStageCount, kThreads = kThreadCount;
  static constexpr int kLeftStride = kDepth + 4, kSumsStride = kColumns + 4;
};

// How a block's threads share `kRows` rows of `kPieces` pieces each. A thread keeps to one column.
template <int kThreads, int kRows, int kPieces>
struct Share {
  static_assert(kThreads % kPieces == 0);
  static constexpr int kRowStep = kThreads / kPieces, kCount = (kRows + kRowStep - 1) / kRowStep;

  static RT_DEVICE int Piece() { return ThreadIndex() % kPieces; }
  static RT_DEVICE int Row(int i) { return ThreadIndex() / kPieces + i * kRowStep; }
  static RT_DEVICE bool Has(int i) { return (i + 1) * kRowStep <= kRows || Row(i) < kRows; }
};

// Where a block's tile lies. Neighbouring blocks share their rows.
template <typename Tile>
struct Place {
  int matrix, row, column;

  RT_DEVICE Place(int rows, int columns) {
    const unsigned across = CeilDiv(columns, Tile::kColumns), down = CeilDiv(rows, Tile::kRows), block = BlockIndex();
    column = block % across * Tile::kColumns;
    row = block / across % down * Tile::kRows;
    matrix = block / across / down;
  }
};

// The part of y that a tile fills: `rows` by `columns` elements at most, from `start`.
struct Target {
  Offset start;
  int stride, rows, columns;
  // Of the bias.
  int first_column;
};

// Each `Copy` of `left` and `right` starts on the next stage of its operand, with zeros past the end of the depth.
// Where `left.IsWhole()`, it may copy 16 bytes at a time.
template <typename Tile, typename Core, template <typename> typename End, typename Arguments, typename Left,
          typename Right>
RT_DEVICE void MultiplyTile(const Arguments& a, Left left, Right right, int depth, const Target& target) {
  using Weight = typename Right::Weight;
  constexpr int kRightStride = Tile::kColumns + Core::kPadBytes / sizeof(Weight);
  constexpr int kLeftLength = Tile::kRows * Tile::kLeftStride;
  constexpr int kStageLength = kLeftLength + Tile::kDepth * kRightStride * sizeof(Weight) / 4;
  float* const shared = SharedMemory();
  const auto right_of = [&](int stage) {
    return reinterpret_cast<Weight*>(shared + stage * kStageLength + kLeftLength);
  };

  using Results = Share<Tile::kThreads, Tile::kRows, Tile::kColumns / 4>;
  const int column = 4 * Results::Piece();
  const auto has_result = [&](int i) {
    return Results::Has(i) && Results::Row(i) < target.rows && column < target.columns;
  };
  const auto place_of = [&](int i) { return target.start + Offset(Results::Row(i)) * target.stride + column; };
  const End<Arguments> ending = {a, target.first_column + column, target.columns - column};
  constexpr int kAtOnce = Results::kCount < 4 ? Results::kCount : 4;
  Quad residuals[kAtOnce] = {};
  const auto load_residuals = [&](int first) {
    RT_UNROLL for (int i = 0; i < kAtOnce; i++) {
      if (has_result(first + i)) residuals[i] = ending.LoadResidual(place_of(first + i));
    }
  };
  // A small tile takes little longer than a load does, and has registers to spare.
  constexpr bool kLoadsEarly = Results::kCount <= 2;
  if (kLoadsEarly) load_residuals(0);

  Core core(a, target.first_column + column);
  const int steps = CeilDiv(depth, Tile::kDepth);
  int filled = 0, used = 0;
  const auto fill = [&](bool is_whole) {
    left.Copy(shared + filled * kStageLength, is_whole);
    right.template Copy<kRightStride>(right_of(filled));
    filled = filled + 1 == Tile::kStages ? 0 : filled + 1;
  };
  const auto multiply = [&](auto meanwhile) {
    AwaitCopies<Tile::kStages - 2>();
    SyncBlock();
    core.template Accumulate<kRightStride>(shared + used * kStageLength, right_of(used), meanwhile);
    EndCopyGroup();
    used = used + 1 == Tile::kStages ? 0 : used + 1;
  };
  RT_NO_UNROLL for (int step = 0; step < Tile::kStages - 1; step++) {
    if (step < steps) fill(left.IsWhole());
    EndCopyGroup();
  }
  int step = 0;
  // With no branch in this loop, the compiler starts the copies between the multiplications.
  if (left.IsWhole()) {
    RT_NO_UNROLL for (; step + Tile::kStages - 1 < steps; step++) multiply([&] { fill(true); });
  }
  RT_NO_UNROLL for (; step < steps; step++) {
    multiply([&] {
      if (step + Tile::kStages - 1 < steps) fill(false);
    });
  }
  if (!kLoadsEarly) load_residuals(0);
  SyncBlock();
  core.Spill(shared);
  SyncBlock();

  RT_NO_UNROLL for (int first = 0; first < Results::kCount; first += kAtOnce) {
    Quad sums[kAtOnce] = {}, loaded[kAtOnce];
    RT_UNROLL for (int i = 0; i < kAtOnce; i++) {
      loaded[i] = residuals[i];
      if (Results::Has(first + i)) sums[i] = core.Collect(shared + Results::Row(first + i) * Tile::kSumsStride, column);
    }
    if (first + kAtOnce < Results::kCount) load_residuals(first + kAtOnce);
    ending.Apply(sums, loaded);
    RT_UNROLL for (int i = 0; i < kAtOnce; i++) {
      if (has_result(first + i)) ending.Store(place_of(first + i), sums[i]);
    }
  }
}
