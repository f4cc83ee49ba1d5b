#include "cpu/product.h"

namespace rt::kernels::RT_SET {
namespace {

// A block of rows meets every column before the next one starts, and should stay in L2 meanwhile.
constexpr Index kRowBlockFloats = 80 << 10;
// With fewer rows, fetching the weights again for each block would take longer than using them.
constexpr Index kMinBlockRows = 128;
constexpr Index kMaxBlockRows = 384;

}  // namespace

// The work is a sequence of tiles: by batch, by block of rows, by block of columns, and then down the block.
struct Product::Plan {
  Plan(const Product& product, Index threads) : row_tiles(product.rows, product.tiles->max_rows) {
    const Index rows = product.rows, panels = CeilDiv(product.columns, kPanel);
    const Index batch_threads = CeilDiv(threads, product.batches);
    Index row_blocks = CeilDiv(rows, Clamp(kRowBlockFloats / Max(product.depth, 1), kMinBlockRows, kMaxBlockRows));
    // A thread reads least where its part of the result is square.
    while (2 * row_blocks <= batch_threads && 2 * row_blocks * row_blocks * product.columns <= batch_threads * rows) {
      row_blocks *= 2;
    }
    block_tiles = CeilDiv(row_tiles.count(), row_blocks);

    Index width = product.tiles->max_panels(row_tiles.Height(0));
    // Narrower tiles are slower, but less so than threads that fetch the same weights.
    if (width > 2 && CeilDiv(panels, width) * row_blocks < batch_threads) width = 2;
    column_blocks = CeilDiv(panels, width);
    chunk = RoundUp(CeilDiv(product.depth, Max(CeilDiv(product.depth, kMaxChunk), 1)), kPanel);
  }

  RowTiles row_tiles;
  Index block_tiles, column_blocks, chunk;
};

const char* Product::WeightsAt(Index batch, Index panel, Index k) const {
  const Index panels = CeilDiv(columns, kPanel);
  return static_cast<const char*>(weights) + (batch * panels + panel) * panel_bytes() + k * tiles->row_bytes;
}

Panels Product::PanelsOf(Index batch, Range panels, Range depths, Index) {
  return {tiles, WeightsAt(batch, panels.first, depths.first), panel_bytes()};
}

void Product::Run(Share share) {
  if (batches <= 0 || rows <= 0 || columns <= 0 || depth < 0) return;
  // Few rows take as long as the weights take to arrive.
  if (!share.KeepForWork(float(batches) * Max(rows, 8) * columns * depth)) return;
  const Plan plan(*this, share.threads);
  const Index tile_count = plan.row_tiles.count(), panels = CeilDiv(columns, kPanel);
  const Index batch_units = tile_count * plan.column_blocks;
  const Range units = share.Of(batches * batch_units);
  for (Index unit = units.first; unit < units.end;) {
    const Index batch = unit / batch_units, in_batch = unit % batch_units;
    const Index first_tile = in_batch / (plan.block_tiles * plan.column_blocks) * plan.block_tiles;
    const Index height = Min(plan.block_tiles, tile_count - first_tile);
    const Index in_rows = in_batch - first_tile * plan.column_blocks;
    const Index column_block = in_rows / height, skipped = in_rows % height;
    const Index count = Min(height - skipped, units.end - unit);
    const Range block = EvenPart(panels, column_block, plan.column_blocks);

    // The thread most likely does the next workgroup too.
    const char* next_weights = nullptr;
    if (weights && block.end < panels) {
      next_weights = WeightsAt(batch, block.end, 0);
    } else if (weights && first_tile + height < tile_count) {
      next_weights = WeightsAt(batch, 0, 0);
    }
    RunBlock(plan, batch, {first_tile + skipped, first_tile + skipped + count}, block, next_weights);
    unit += count;
  }
}

void Product::RunBlock(const Plan& plan, Index batch, Range row_tiles, Range panels, const char* next_weights) {
  const Range block_rows = {plan.row_tiles.FirstRow(row_tiles.first), plan.row_tiles.FirstRow(row_tiles.end)};
  const Index column = panels.first * kPanel;
  // A single tile streams its own weights.
  const bool prefetches = weights && row_tiles.size() > 1;
  const Index tiles_per_panel = Max(row_tiles.size() / panels.size(), 1);

  Index k = 0;
  do {
    const Range depths = {k, Min(k + plan.chunk, depth)};
    const Rows a = RowsOf(batch, block_rows, depths);
    const Panels b = PanelsOf(batch, panels, depths, block_rows.size());
    const bool is_last = depths.end == depth;
    const char* upcoming = !prefetches ? nullptr : is_last ? next_weights : WeightsAt(batch, panels.first, depths.end);
    Tile tile = {
        .a = a.data,
        .a_row_stride = a.row_stride,
        .a_depth_stride = a.depth_stride,
        .b = b.data,
        .b_panel_bytes = b.panel_bytes,
        .depth = depths.size(),
        .c = nullptr,
        .c_row_stride = y_row_stride,
        .columns = Min(panels.end * kPanel, columns) - column,
        .accumulates = k > 0,
    };
    // The tiles share out the weights that come next, a panel to each run of them, so that those arrive at an even
    // pace.
    const Index step = CeilDiv(tiles->row_bytes, tiles_per_panel);
    Index upcoming_panel = 0, in_run = 0;
    for (Index t = row_tiles.first, count; t < row_tiles.end; t += count) {
      const Index row = plan.row_tiles.FirstRow(t), offset = batch * y_batch_stride + row * y_row_stride + column;
      tile.a = a.data + (row - block_rows.first) * a.row_stride;
      tile.c = y + offset;
      if (is_last) tile.ending = ending.At(offset, batch * bias_batch_stride + column);
      count = Min(row_tiles.end, plan.row_tiles.EndOfLike(t)) - t;
      tile.upcoming = b.data;
      tile.upcoming_step = 0;
      if (upcoming && upcoming_panel < panels.size()) {
        count = Min(count, tiles_per_panel - in_run);
        tile.upcoming = upcoming + upcoming_panel * panel_bytes() + in_run * step * tile.depth;
        tile.upcoming_step = step;
        in_run += count;
        if (in_run == tiles_per_panel) in_run = 0, upcoming_panel++;
      }
      b.tiles->multiply(tile, plan.row_tiles.Height(t), count);
    }
    k = depths.end;
  } while (k < depth);
}

Rows StagedProduct::RowsOf(Index batch, Range wanted, Range depths) {
  // An odd number of cache lines keeps the rows in different sets of the cache.
  constexpr auto StrideFor = [](Index length) { return ((CeilDiv(length, 16) + 1) | 1) * 16; };
  static_assert((kMaxBlockRows + 2 * kSlackRows) * StrideFor(kMaxChunk) <= kCapacity);
  if (batch != batch_ || wanted.first < rows_.first || wanted.end > rows_.end || depths.first < depths_.first ||
      depths.end > depths_.end) {
    batch_ = batch;
    rows_ = wanted;
    depths_ = (wanted.size() + kSlackRows) * StrideFor(depth) <= kCapacity ? Range{0, depth} : depths;
    stride_ = StrideFor(depths_.size());
    Stage(batch, rows_, depths_, staged_, stride_);
  }
  return {staged_ + (wanted.first - rows_.first) * stride_ + depths.first - depths_.first, stride_};
}

}  // namespace rt::kernels::RT_SET
