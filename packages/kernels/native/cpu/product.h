// Cuts a matrix product into tiles, for the threads and the caches.
#pragma once

#include "cpu/tile.h"

namespace rt::kernels::RT_SET {

// The longest run along the depth that a tile takes at once, so that its panels and the next ones stay in L2.
inline constexpr Index kMaxChunk = 768;

struct Rows {
  const float* data;
  Index row_stride;
  Index depth_stride = 1;
};

struct Panels {
  const Tiles* tiles;
  const void* data;
  Index panel_bytes;
};

// `y = ending(a * b)` for each batch. A subclass says where a and b come from.
class Product {
 public:
  Index batches = 1, rows, columns, depth;
  float* y;
  Index y_row_stride, y_batch_stride = 0, bias_batch_stride = 0;
  Ending ending;
  // Of b. Unless `PanelsOf` is replaced, b is these packed weights.
  const Tiles* tiles = &kF32Tiles;
  const void* weights = nullptr;
  // How many rows each of their panels has, where that is more than the depth.
  Index panel_depth = 0;

  // Does a workgroup's share.
  void Run(Share share);

 protected:
  // What both return starts at the first of each range, and lasts until the next call.
  virtual Rows RowsOf(Index batch, Range rows, Range depths) = 0;
  virtual Panels PanelsOf(Index batch, Range panels, Range depths, Index rows);

 private:
  struct Plan;
  Index panel_bytes() const { return Max(depth, panel_depth) * tiles->row_bytes; }
  const char* WeightsAt(Index batch, Index panel, Index k) const;
  void RunBlock(const Plan& plan, Index batch, Range row_tiles, Range panels, const char* next_weights);
};

// A product whose a has to be written out first. Rows are kept for all the columns that a workgroup does in a run.
class StagedProduct : public Product {
 protected:
  // Tiles may read this many rows from any staged one.
  static constexpr Index kSlackRows = 32;

  // Writes the rows, `stride` floats apart. It may write anything to the vector that follows each.
  virtual void Stage(Index batch, Range rows, Range depths, float* to, Index stride) = 0;

 private:
  static constexpr Index kCapacity = 640 << 10;

  Rows RowsOf(Index batch, Range rows, Range depths) final;

  Index batch_ = -1, stride_ = 0;
  Range rows_ = {}, depths_ = {};
  alignas(64) float staged_[kCapacity];
};

}  // namespace rt::kernels::RT_SET
