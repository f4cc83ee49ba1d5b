// The innermost step of every product: a few rows times a few panels, summed in registers.
#pragma once

#include "cpu/ending.h"
#include "cpu/share.h"

namespace rt::kernels::RT_SET {

// A panel is this many columns of a matrix, stored row by row.
inline constexpr Index kPanel = 16;
inline constexpr int kPanelVectors = kPanel / kLanes;

inline constexpr int kMaxPanels = 4;
inline constexpr int kSumRegisters = kRegisters * 3 / 4;
inline constexpr int kTileRows = Min(6, (kRegisters - kPanelVectors - 1) / kPanelVectors);

// The most panels that a tile of so many rows has.
constexpr Index TilePanels(Index rows) { return Clamp(kSumRegisters / (rows * kPanelVectors), 1, kMaxPanels); }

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
  Index max_rows;
  Index (*max_panels)(Index rows);
  // Does `count` tiles of so many rows, each below the last.
  void (*multiply)(const Tile& tile, Index rows, Index count);
};

extern const Tiles kF32Tiles;

// Takes any number of rows and columns, with b in f32 and no ending. Without `upcoming`, it prefetches nothing.
void MultiplyBlock(const Tile& block, Index rows);

// Ends the rows from `first_row` on, whose sums are in memory.
void FinishTile(const Tile& tile, Index first_row, Index rows, float* sums, Index sums_stride);

// A format of b has `kRowBytes`, `Load(panel, row_offset_in_bytes, vector)` and `MultiplyAdd(sum, a, b)`.
struct WidensToF32 {
  RT_INLINE static Vec MultiplyAdd(Vec sum, Vec a, Vec b) { return a * b + sum; }
};

#define RT_FOR_SUMS RT_UNROLL for (int i = 0; i < kRows; i++) RT_UNROLL for (int j = 0; j < kVectors; j++)

template <typename Format, bool kPrefetches, int kRows, int kVectors>
RT_INLINE void SumTile(const Tile& tile, Index index, Vec (&sums)[kRows][kVectors]) {
  const Index a_row_stride = tile.a_row_stride, a_depth_stride = tile.a_depth_stride;
  const Index panel_bytes = tile.b_panel_bytes, depth = tile.depth, upcoming_step = tile.upcoming_step;
  const float* a = tile.a + index * kRows * a_row_stride;
  const auto* b = static_cast<const char*>(tile.b);
  uintptr_t upcoming = reinterpret_cast<uintptr_t>(tile.upcoming) + index * depth * upcoming_step;
  RT_FOR_SUMS sums[i][j] = Vec{};
  for (Index at = 0, end = depth * Format::kRowBytes; at < end;
       at += Format::kRowBytes, a += a_depth_stride, upcoming += upcoming_step) {
    // One offset serves all panels. Left alone, the optimizer steps a pointer for each, in slots that the sums need.
    asm("" : "+r"(at), "+r"(a));
    Vec row[kVectors];
    RT_UNROLL for (int j = 0; j < kVectors; j++) {
      const char* panel = b + j / kPanelVectors * panel_bytes;
      row[j] = Format::Load(panel, at, j % kPanelVectors);
      // A low tile is bound by memory. For a tall one b is in L2 already, and this would slow it down.
      if (kPrefetches && kRows <= 3 && j % kPanelVectors == 0) PrefetchToL2(panel, at + 1024);
    }
    if (kPrefetches) PrefetchToL2(reinterpret_cast<const void*>(upcoming));
    RT_UNROLL for (int i = 0; i < kRows; i++) {
      const Vec factor = Splat(a[i * a_row_stride]);
      RT_UNROLL for (int j = 0; j < kVectors; j++) sums[i][j] = Format::MultiplyAdd(sums[i][j], factor, row[j]);
    }
  }
}

// Makes the optimizer read the tile's fields again, rather than hold them in registers that the inner loop needs.
RT_INLINE const Tile& Reread(const Tile* tile) {
  asm volatile("" : "+r"(tile));
  return *tile;
}

template <int kRows, int kVectors>
RT_INLINE void EndTile(const Tile& tile, Index index, Vec (&sums)[kRows][kVectors]) {
  using enum Activation;
  const Ending& ending = tile.ending;
  const Index last_count = kHasFreeMasks ? tile.columns - (kVectors - 1) * kLanes : kLanes;
  const bool is_simple = (ending.activation <= kClamp || ending.activation == kHardSwish) && !ending.is_residual_last;
  if (!is_simple || (!kHasFreeMasks && tile.columns < kVectors * kLanes)) {
    alignas(64) float stored[kRows][kVectors * kLanes];
    RT_FOR_SUMS Store(&stored[i][j * kLanes], sums[i][j]);
    return FinishTile(tile, index * kRows, kRows, stored[0], kVectors * kLanes);
  }
  const Index row_stride = tile.c_row_stride, panel_stride = tile.c_panel_stride, first = index * kRows * row_stride;
  const auto count = [&](int j) RT_LAMBDA { return j == kVectors - 1 ? last_count : kLanes; };
  const auto for_each = [&](auto* at, auto use) RT_LAMBDA {
    RT_UNROLL for (int i = 0; i < kRows; i++, at += row_stride) {
      // Or every address is worked out first, and spilled.
      asm volatile("" : "+r"(at));
      RT_UNROLL for (int j = 0; j < kVectors; j++) {
        use(sums[i][j], at + j / kPanelVectors * panel_stride + j % kPanelVectors * kLanes, count(j));
      }
    }
  };
  const auto add = [](Vec& sum, const float* at, Index count) RT_LAMBDA { sum += LoadFirst(at, count); };
  if (tile.accumulates) for_each(tile.c + first, add);
  if (const float* bias = ending.bias) RT_FOR_SUMS add(sums[i][j], bias + j * kLanes, count(j));
  if (ending.residual) for_each(ending.residual + first, add);
  const Vec alpha = Splat(ending.alpha), beta = Splat(ending.beta);
  if (ending.activation == kClamp) RT_FOR_SUMS sums[i][j] = Clamp(sums[i][j], alpha, beta);
  if (ending.activation == kHardSwish) RT_FOR_SUMS sums[i][j] *= HardSigmoid(sums[i][j], alpha, beta);
  for_each(tile.c + first, [](Vec sum, float* at, Index count) RT_LAMBDA { StoreFirst(at, sum, count); });
}

#undef RT_FOR_SUMS

// Asks for the lines that the end of a tile touches, which then arrive while it sums.
template <int kRows, int kPanels>
RT_INLINE void PrefetchResult(const float* c, Index row_stride) {
  RT_UNROLL for (int i = 0; i < kRows; i++, c += row_stride) {
    RT_UNROLL for (int j = 0; j < kPanels; j++) PrefetchToL1(c + j * kPanel);
  }
}

template <typename Format, bool kPrefetches, int kRows, int kPanels>
void MultiplyTiles(const Tile& first, Index count) {
  for (Index index = 0; index < count; index++) {
    const Tile& tile = Reread(&first);
    if (kPrefetches) {
      const Index offset = index * kRows * tile.c_row_stride;
      PrefetchResult<kRows, kPanels>(tile.c + offset, tile.c_row_stride);
      if (tile.ending.residual) PrefetchResult<kRows, kPanels>(tile.ending.residual + offset, tile.c_row_stride);
    }
    Vec sums[kRows][kPanels * kPanelVectors];
    SumTile<Format, kPrefetches>(tile, index, sums);
    EndTile(Reread(&first), index, sums);
  }
}

template <typename Format, bool kPrefetches, int... kForm>
RT_INLINE auto ChooseTile(Index rows, Index panels, std::integer_sequence<int, kForm...>) {
  static constexpr void (*kForms[])(
      const Tile&, Index) = {MultiplyTiles<Format, kPrefetches, kForm / kMaxPanels + 1,
                                           Min(kForm % kMaxPanels + 1, TilePanels(kForm / kMaxPanels + 1))>...};
  return kForms[(rows - 1) * kMaxPanels + panels - 1];
}

template <typename Format, bool kPrefetches = true>
void MultiplyAnyTiles(const Tile& tile, Index rows, Index count) {
  constexpr auto kAllForms = std::make_integer_sequence<int, kTileRows * kMaxPanels>{};
  ChooseTile<Format, kPrefetches>(rows, CeilDiv(tile.columns, kPanel), kAllForms)(tile, count);
}

template <typename Format>
inline constexpr Tiles kTilesOf = {Format::kRowBytes, kTileRows, TilePanels, MultiplyAnyTiles<Format>};

// Cuts rows into the fewest tiles, of nearly equal height: a low one would waste the loads of b.
class RowTiles {
 public:
  RowTiles(Index rows, Index max_rows) : count_(CeilDiv(rows, max_rows)) {
    height_ = rows / Max(count_, 1);
    taller_ = rows - height_ * count_;
  }
  Index count() const { return count_; }
  Index FirstRow(Index tile) const { return tile * height_ + Min(tile, taller_); }
  Index Height(Index tile) const { return height_ + (tile < taller_); }
  // The end of the tiles that have the height of this one.
  Index EndOfLike(Index tile) const { return tile < taller_ ? taller_ : count_; }

 private:
  Index count_, height_, taller_;
};

}  // namespace rt::kernels::RT_SET
