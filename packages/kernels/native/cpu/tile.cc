#include "cpu/tile.h"

namespace rt::kernels::RT_SET {
namespace {

struct F32 : WidensToF32 {
  static constexpr Index kRowBytes = kPanel * sizeof(float);
  RT_INLINE static Vec Load(const char* panel, Index at, int vector) {
    return RT_SET::Load(panel + at + vector * sizeof(Vec));
  }
};

}  // namespace

constinit const Tiles kF32Tiles = kTilesOf<F32>;

void MultiplyBlock(const Tile& block, Index rows) {
  constexpr Index kWidth = TilePanels(kTileRows) * kPanel;
  const RowTiles tiles(rows, kTileRows);
  Tile tile = block;
  for (Index column = 0; column < block.columns; column += kWidth) {
    tile.b = static_cast<const char*>(block.b) + column / kPanel * block.b_panel_bytes;
    tile.columns = Min(kWidth, block.columns - column);
    for (Index t = 0; t < tiles.count(); t = tiles.EndOfLike(t)) {
      const Index row = tiles.FirstRow(t);
      tile.a = block.a + row * block.a_row_stride;
      tile.c = block.c + row * block.c_row_stride + column / kPanel * block.c_panel_stride;
      if (block.upcoming)
        tile.upcoming = static_cast<const char*>(block.upcoming) + t * block.depth * block.upcoming_step;
      (block.upcoming ? MultiplyAnyTiles<F32, true> : MultiplyAnyTiles<F32, false>)(tile, tiles.Height(t),
                                                                                    tiles.EndOfLike(t) - t);
    }
  }
}

void FinishTile(const Tile& tile, Index first_row, Index rows, float* sums, Index sums_stride) {
  const Index offset = first_row * tile.c_row_stride;
  for (Index row = 0; tile.accumulates && row < rows; row++) {
    float* to = sums + row * sums_stride;
    ForVectors(tile.columns, [&](Index i, Index count) RT_LAMBDA {
      Store(to + i, Load(to + i) + LoadFirst(tile.c + offset + row * tile.c_row_stride + i, count));
    });
  }
  Finish(tile.ending.At(offset, 0), sums, sums_stride, tile.c + offset, tile.c_row_stride, rows, tile.columns);
}

}  // namespace rt::kernels::RT_SET
