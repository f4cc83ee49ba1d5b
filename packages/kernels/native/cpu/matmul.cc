// The product of two tensors with any strides. Tiles read a where it is, and b is packed into panels on the way.
#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/transpose.h"

namespace rt::kernels::RT_SET {
namespace {

void PackPanel(const float* b, Index row_stride, Index column_stride, Index depth, Index columns, float* to) {
  if (column_stride == 1) {
    for (Index k = 0; k < depth; k++) {
      RT_UNROLL for (Index j = 0; j < kPanel; j += kLanes) {
        Store(to + k * kPanel + j, LoadFirst(b + k * row_stride + j, Clamp(columns - j, 0, kLanes)));
      }
    }
  } else if (row_stride == 1) {
    TransposePanel(
        columns, depth, [&](Index n) RT_LAMBDA { return b + n * column_stride; },
        [&](Index k, Index j, Vec v) RT_LAMBDA { Store(to + k * kPanel + j, v); });
  } else {
    for (Index k = 0; k < depth; k++) {
      for (Index n = 0; n < kPanel; n++) to[k * kPanel + n] = n < columns ? b[k * row_stride + n * column_stride] : 0;
    }
  }
}

class StridedProduct final : public Product {
 public:
  explicit StridedProduct(const MatmulParameters& p) : p_(p) {
    batches = p.outer * p.inner;
    rows = p.rows;
    columns = y_row_stride = p.columns;
    depth = p.depth;
    y = p.y.data();
    y_batch_stride = rows * columns;
  }

 private:
  const float* At(const Input& tensor, const MatrixView& view, Index batch, Index row, Index column) const {
    return tensor.data() + view.offset + batch / p_.inner * view.outer_stride + batch % p_.inner * view.inner_stride +
           row * view.row_stride + column * view.column_stride;
  }

  Rows RowsOf(Index batch, Range wanted, Range depths) override {
    return {At(p_.a, p_.a_view, batch, wanted.first, depths.first), p_.a_view.row_stride, p_.a_view.column_stride};
  }

  Panels PanelsOf(Index batch, Range panels, Range depths, Index) override {
    const MatrixView& view = p_.b_view;
    for (Index panel = 0; panel < panels.size(); panel++) {
      const Index column = (panels.first + panel) * kPanel;
      PackPanel(At(p_.b, view, batch, depths.first, column), view.row_stride, view.column_stride, depths.size(),
                Min(kPanel, columns - column), packed_ + panel * depths.size() * kPanel);
    }
    return {tiles, packed_, depths.size() * tiles->row_bytes};
  }

  const MatmulParameters& p_;
  alignas(64) float packed_[kMostPanels * kMostChunk * kPanel];
};

}  // namespace

bool Matmul(const MatmulParameters& p, Share share) {
  StridedProduct product(p);
  product.Run(share);
  return true;
}

}  // namespace rt::kernels::RT_SET
