// Cuts a product into tiles that each take the whole depth, where blocks of rows are first written out in another form.
#pragma once

#include "cpu/dots.h"

namespace rt::kernels::RT_SET {

// The most that any product of integers takes.
inline constexpr Index kMaxDepth = 1 << 16;
inline constexpr Index kStagedBytes = 3 << 20;

// An odd number of cache lines keeps the rows in different sets of the cache.
constexpr Index StagedStride(Index bytes) { return (CeilDiv(bytes, 64) | 1) * 64; }

// The tiles that share some panels.
struct TileRun {
  const RowTiles& row_tiles;
  Range tiles, panels;
  // The row that is staged first.
  Index staged_row;
};

// Calls `stage(rows)` for at most kMaxStagedRows at a time, and `multiply(run)` for the tiles of those.
inline constexpr Index kMaxStagedRows = 384;
template <typename Tile, typename Stage, typename Multiply>
RT_INLINE void ForStagedTiles(Share share, const DotTiles<Tile>& form, Index rows, Index columns, Index row_bytes,
                              Stage stage, Multiply multiply) {
  // A block meets every column before the next one starts, and should stay in L2 meanwhile.
  constexpr Index kBlockBytes = 256 << 10, kMinRows = 64;
  if (rows <= 0 || columns <= 0) return;
  const RowTiles row_tiles(rows, form.max_rows);
  const Index max_rows = Min(Clamp(kBlockBytes / row_bytes, kMinRows, kMaxStagedRows), kStagedBytes / row_bytes);
  Index blocks = CeilDiv(row_tiles.count(), max_rows / form.max_rows);
  // A thread reads least where its part of the result is square. Staging a row costs more than reading a column.
  while (2 * blocks <= Min(share.threads, row_tiles.count()) && blocks * blocks * columns <= 2 * share.threads * rows)
    blocks *= 2;
  // Workgroups that meet in a block both stage it.
  const bool is_kept = row_tiles.count() == 1 ? share.KeepForWork(2.f * columns * row_bytes)
                                              : share.KeepAtMost(share.threads * Max(blocks / share.threads, 1));
  if (!is_kept) return;

  const Index panels = CeilDiv(columns, kPanel), column_blocks = CeilDiv(panels, form.max_panels);
  const Index block_tiles = CeilDiv(row_tiles.count(), blocks);
  const Range units = share.Of(row_tiles.count() * column_blocks);
  for (Index unit = units.first; unit < units.end;) {
    const Index first_tile = unit / (block_tiles * column_blocks) * block_tiles, start = first_tile * column_blocks;
    const Index height = Min(block_tiles, row_tiles.count() - first_tile);
    const Index end = Min(units.end, start + height * column_blocks);
    Index column_block = (unit - start) / height, skipped = (unit - start) % height;
    const Range staged = skipped + end - unit <= height ? Range{first_tile + skipped, first_tile + skipped + end - unit}
                                                        : Range{first_tile, first_tile + height};
    const Index staged_row = row_tiles.FirstRow(staged.first);
    stage(Range{staged_row, row_tiles.FirstRow(staged.end)});
    for (Index count; unit < end; unit += count, skipped = 0, column_block++) {
      count = Min(height - skipped, end - unit);
      const Index panel = column_block * form.max_panels;
      multiply(TileRun{row_tiles,
                       {first_tile + skipped, first_tile + skipped + count},
                       {panel, Min(panel + form.max_panels, panels)},
                       staged_row});
    }
  }
}

}  // namespace rt::kernels::RT_SET
