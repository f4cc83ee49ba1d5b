// The innermost step of every product: a few rows times a few panels, summed in registers.
#pragma once

#include "cpu/ending.h"
#include "cpu/share.h"

namespace rt::kernels::RT_SET {

// A panel is this many columns of a matrix, stored row by row.
inline constexpr Index kPanel = 16;
inline constexpr int kPanelVectors = kPanel / kLanes;

inline constexpr int kMostPanels = 4;
inline constexpr int kSumRegisters = kRegisters * 3 / 4;
inline constexpr int kTileRows = Min(6, (kRegisters - kPanelVectors - 1) / kPanelVectors);

// The most panels that a tile of so many rows has.
constexpr Index TilePanels(Index rows) { return Clamp(kSumRegisters / (rows * kPanelVectors), 1, kMostPanels); }

// c = ending(a * b), or ending(c + a * b).
struct Tile {
  const float* a;
  Index a_row_stride;
  Index a_depth_stride = 1;
  const void* b;
  Index b_panel_bytes;
  Index depth;
  float* c;
  Index c_row_stride;
  // Another stride suits only whole panels with no ending.
  Index c_panel_stride = kPanel;
  Index columns;
  bool accumulates = false;
  Ending ending = {};
  // Each step along the depth prefetches from here, and moves on by so many bytes.
  const void* upcoming = nullptr;
  Index upcoming_step = 0;
};

// The tiles for one format of b.
struct Tiles {
  // Of one row of a panel.
  Index row_bytes;
  Index most_rows;
  Index (*most_panels)(Index rows);
  void (*multiply)(const Tile& tile, Index rows);
};

extern const Tiles kF32Tiles;

// Takes any number of rows and columns, with b in f32 and no ending.
void MultiplyBlock(Tile tile, Index rows);

// Ends a tile whose sums are in memory.
void FinishTile(const Tile& tile, float* sums, Index sums_stride, Index rows);

// A format of b has `kRowBytes`, `Load(panel, k, vector)` and `MultiplyAdd(sum, a, b)`.
struct WidensToF32 {
  RT_INLINE static Vec MultiplyAdd(Vec sum, Vec a, Vec b) { return a * b + sum; }
};

template <typename Format, int kRows, int kPanels>
void MultiplyTile(const Tile& tile) {
  constexpr int kVectors = kPanels * kPanelVectors;
  // Rows that come from memory need far more time to arrive than a short tile takes for a step.
  constexpr Index kAheadBytes = kRows <= 3 ? 1024 : 512;
  const Index c_row_stride = tile.c_row_stride, c_panel_stride = tile.c_panel_stride;
  const auto offset = [&](int i, int j) RT_LAMBDA {
    return i * c_row_stride + j / kPanelVectors * c_panel_stride + j % kPanelVectors * kLanes;
  };
#define RT_FOR_SUMS RT_UNROLL for (int i = 0; i < kRows; i++) RT_UNROLL for (int j = 0; j < kVectors; j++)

  Vec sums[kRows][kVectors];
  RT_FOR_SUMS sums[i][j] = Vec{};
  {
    const float* a = tile.a;
    const auto* b = static_cast<const char*>(tile.b);
    const Index a_row_stride = tile.a_row_stride, a_depth_stride = tile.a_depth_stride;
    const Index panel_bytes = tile.b_panel_bytes, depth = tile.depth, upcoming_step = tile.upcoming_step;
    const void* upcoming = tile.upcoming ? tile.upcoming : b;
    for (Index k = 0; k < depth; k++) {
      Vec row[kVectors];
      RT_UNROLL for (int j = 0; j < kVectors; j++) {
        const char* panel = b + j / kPanelVectors * panel_bytes;
        row[j] = Format::Load(panel, k, j % kPanelVectors);
        if (j % kPanelVectors == 0) PrefetchToL1(panel, k * Format::kRowBytes + kAheadBytes);
      }
      PrefetchToL2(upcoming, k * upcoming_step);
      RT_UNROLL for (int i = 0; i < kRows; i++) {
        const Vec factor = Splat(a[i * a_row_stride + k * a_depth_stride]);
        RT_UNROLL for (int j = 0; j < kVectors; j++) sums[i][j] = Format::MultiplyAdd(sums[i][j], factor, row[j]);
      }
    }
  }

  const Ending& ending = tile.ending;
  if (tile.columns < kPanels * kPanel || ending.activation > Activation::kClamp || ending.is_residual_last) {
    alignas(64) float stored[kRows][kVectors * kLanes];
    RT_FOR_SUMS Store(&stored[i][j * kLanes], sums[i][j]);
    return FinishTile(tile, stored[0], kVectors * kLanes, kRows);
  }
  float* const c = tile.c;
  if (tile.accumulates) RT_FOR_SUMS sums[i][j] += Load(c + offset(i, j));
  if (const float* bias = ending.bias) RT_FOR_SUMS sums[i][j] += Load(bias + j * kLanes);
  if (const float* residual = ending.residual) RT_FOR_SUMS sums[i][j] += Load(residual + offset(i, j));
  if (ending.activation == Activation::kClamp) {
    RT_FOR_SUMS sums[i][j] = Min(Splat(ending.beta), Max(Splat(ending.alpha), sums[i][j]));
  }
  RT_FOR_SUMS Store(c + offset(i, j), sums[i][j]);
#undef RT_FOR_SUMS
}

template <typename Format>
void MultiplyAnyTile(const Tile& tile, Index rows) {
  struct Table {
    void (*forms[kTileRows * kMostPanels])(const Tile&);
  };
  static constexpr Table kTable = []<int... kForm>(std::integer_sequence<int, kForm...>) {
    return Table{{MultiplyTile<Format, kForm / kMostPanels + 1,
                               Min(kForm % kMostPanels + 1, TilePanels(kForm / kMostPanels + 1))>...}};
  }
  (std::make_integer_sequence<int, kTileRows * kMostPanels>{});
  kTable.forms[(rows - 1) * kMostPanels + (tile.columns - 1) / kPanel](tile);
}

template <typename Format>
inline constexpr Tiles kTilesOf = {Format::kRowBytes, kTileRows, TilePanels, MultiplyAnyTile<Format>};

// Cuts rows into the fewest tiles, of nearly equal height: a low one would waste the loads of b.
class RowTiles {
 public:
  RowTiles(Index rows, Index most_rows) : count_(CeilDiv(rows, most_rows)) {
    height_ = rows / Max(count_, 1);
    taller_ = rows - height_ * count_;
  }
  Index count() const { return count_; }
  Index FirstRow(Index tile) const { return tile * height_ + Min(tile, taller_); }
  Index Height(Index tile) const { return height_ + (tile < taller_); }

 private:
  Index count_, height_, taller_;
};

}  // namespace rt::kernels::RT_SET
