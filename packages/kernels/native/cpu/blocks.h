// Weights of 4 or 8 bits in blocks along the depth, as src/pack-blocks.ts lays them out.
#pragma once

#include "cpu/tile.h"
#include "simd/bytes.h"

namespace rt::kernels::RT_SET {

// A line of a panel has a quad for each column.
inline constexpr Index kLineBytes = 4 * kPanel;

struct BlockLayout {
  explicit BlockLayout(const BlocksParameters& p)
      : bits(p.bits),
        size(p.block_size),
        count(CeilDiv(p.depth, size)),
        lines(size * bits / 32),
        has_half_scales(p.has_half_scales),
        has_zeros(p.has_zeros),
        has_offsets(p.has_offsets),
        scale_bytes(kPanel * (has_half_scales ? 2 : 4)),
        head_bytes(scale_bytes * (1 + has_offsets) + kPanel * has_zeros),
        heads_at(count * lines * kLineBytes),
        panel_bytes(heads_at + RoundUp(count * head_bytes, kLineBytes)) {}

  RT_INLINE bool is_centered() const { return !has_zeros && !has_offsets; }
  RT_INLINE int middle() const { return 1 << (bits - 1); }

  // A weight is `scale * (code - middle) + shift`. These give one vector of a panel's columns.
  RT_INLINE Vec Scales(const char* head, int vector) const {
    return has_half_scales ? LoadF16(reinterpret_cast<const uint16_t*>(head) + vector * kLanes)
                           : Load(head + vector * kVectorBytes);
  }
  RT_INLINE Vec Shifts(const char* head, int vector, Vec scales) const {
    const Vec offsets = has_offsets ? Scales(head + scale_bytes, vector) : Vec{};
    if (!has_zeros) return offsets;
    const auto* zeros = reinterpret_cast<const uint8_t*>(head) + head_bytes - kPanel + vector * kLanes;
    return scales * ToFloats(middle() - LoadBytes(zeros)) + offsets;
  }

  Index bits, size, count, lines;
  bool has_half_scales, has_zeros, has_offsets;
  Index scale_bytes, head_bytes, heads_at, panel_bytes;
};

// What goes with each block of a row of x. Where x stays in f32, only `sum` counts.
struct RowBlock {
  float scale;
  // Of the values.
  float sum;
  // The sum of the codes, times minus the weights' middle.
  int32_t start;
};

// The sums of a few rows and panels. They go to rows of kMaxPanels panels.
struct BlockTile {
  const BlockLayout& layout;
  // Each row of x is followed by its blocks, from `blocks_at` on.
  const char* a;
  Index a_row_bytes, blocks_at;
  const char* b;
  float* sums;
  // Whether to ask for the panels that follow.
  bool prefetches;

  RT_INLINE const RowBlock& BlockOf(int row, Index block) const {
    return reinterpret_cast<const RowBlock*>(a + row * a_row_bytes + blocks_at)[block];
  }
};

}  // namespace rt::kernels::RT_SET
