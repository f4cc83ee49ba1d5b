// What the forms of `linear` share.
#pragma once

#include "cpu/product.h"

namespace rt::kernels::RT_SET {

// The format bf16Pairs fills the depth with zeros up to a multiple of this.
inline constexpr Index kPairsDepthStep = 32;

template <typename Weight>
bool ReadLinear(const LinearParameters<Weight>& p, const Tiles& tiles, Product* product) {
  product->rows = p.rows;
  product->columns = product->y_row_stride = p.columns;
  product->depth = p.depth;
  product->y = p.y.data();
  product->tiles = &tiles;
  product->weights = p.weights.data();
  return ReadEnding(p, &product->ending);
}

}  // namespace rt::kernels::RT_SET
