#pragma once

#include "cpu/tile.h"

namespace rt::kernels::RT_SET {

// Calls `use(k, j, vector)` for each k below `depth` and each vector of a panel, whose lanes are element k of the
// contiguous lines that `line(n)` gives. The lines from `count` on are zeros.
template <typename Line, typename Use>
RT_INLINE void TransposePanel(Index count, Index depth, Line line, Use use) {
  for (Index j = 0; j < kPanel; j += kLanes) {
    ForVectors(depth, [&](Index k, Index length) RT_LAMBDA {
      Vec square[kLanes];
      RT_UNROLL for (int i = 0; i < kLanes; i++) square[i] = j + i < count ? LoadFirst(line(j + i) + k, length) : Vec{};
      Transpose(square);
      RT_UNROLL for (int i = 0; i < kLanes; i++) {
        if (i < length) use(k + i, j, square[i]);
      }
    });
  }
}

}  // namespace rt::kernels::RT_SET
