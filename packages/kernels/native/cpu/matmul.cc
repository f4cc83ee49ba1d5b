// The product of two tensors with any strides. Tiles read a where it is, and b is packed into panels on the way.
#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/transpose.h"

namespace rt::kernels::RT_SET {
namespace {

const float* At(const MatmulParameters& p, const Input& tensor, const MatrixView& view, Index batch, Index row,
                Index column) {
  return tensor.data() + view.offset + batch / p.inner * view.outer_stride + batch % p.inner * view.inner_stride +
         row * view.row_stride + column * view.column_stride;
}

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
  Rows RowsOf(Index batch, Range wanted, Range depths) override {
    return {At(p_, p_.a, p_.a_view, batch, wanted.first, depths.first), p_.a_view.row_stride, p_.a_view.column_stride};
  }

  Panels PanelsOf(Index batch, Range panels, Range depths, Index) override {
    const MatrixView& view = p_.b_view;
    for (Index panel = 0; panel < panels.size(); panel++) {
      const Index column = (panels.first + panel) * kPanel;
      PackPanel(At(p_, p_.b, view, batch, depths.first, column), view.row_stride, view.column_stride, depths.size(),
                Min(kPanel, columns - column), packed_ + panel * depths.size() * kPanel);
    }
    return {tiles, packed_, depths.size() * tiles->row_bytes};
  }

  const MatmulParameters& p_;
  alignas(64) float packed_[kMaxPanels * kMaxChunk * kPanel];
};

// Up to this many rows, packing b would take longer than using it.
constexpr Index kFewRows = 2;
constexpr int kFewVectors = 4;

// One row times up to kLanes contiguous columns.
RT_INLINE void DotColumns(const float* a, const float* b, Index stride, Index depth, Index count, float* y) {
  Vec products[kLanes] = {};
  ForVectors(depth, [&](Index k, Index length) RT_LAMBDA {
    const Vec factors = LoadFirst(a + k, length);
    const float* column = b + k;
    RT_UNROLL for (int i = 0; i < kLanes; i++, column += i < count ? stride : 0) {
      products[i] += factors * LoadFirst(column, length);
      PrefetchToL2(column, kLanes * stride * sizeof(float));
    }
  });
  StoreFirst(y, SumEach(products), count);
}

// One row times contiguous rows, of kVectors whole vectors or of one with `count` floats.
template <int kVectors>
RT_INLINE void AddRows(const float* a, const float* b, Index stride, Index depth, Index count, float* y) {
  Vec sums[kVectors] = {};
  for (Index k = 0; k < depth; k++, b += stride) {
    RT_UNROLL for (int j = 0; j < kVectors; j++) {
      sums[j] += a[k] * LoadFirst(b + j * kLanes, count);
      if (j % kPanelVectors == 0) PrefetchToL2(b + j * kLanes, 16 * stride * sizeof(float));
    }
  }
  RT_UNROLL for (int j = 0; j < kVectors; j++) StoreFirst(y + j * kLanes, sums[j], count);
}

// Reads b where it is, as a decode step does with its keys and values.
void MultiplyFewRows(const MatmulParameters& p, Share share) {
  constexpr Index kWidth = kFewVectors * kLanes;
  const Index blocks = CeilDiv(p.columns, kWidth), depth = p.depth;
  const Index row_stride = p.b_view.row_stride, column_stride = p.b_view.column_stride;
  const Range units = share.Of(p.outer * p.inner * blocks);
  for (Index unit = units.first; unit < units.end; unit++) {
    const Index batch = unit / blocks, column = unit % blocks * kWidth, width = Min(kWidth, p.columns - column);
    const float* b = At(p, p.b, p.b_view, batch, 0, column);
    for (Index row = 0; row < p.rows; row++) {
      const float* a = At(p, p.a, p.a_view, batch, row, 0);
      float* y = p.y.data() + (batch * p.rows + row) * p.columns + column;
      if (column_stride == 1 && width == kWidth) {
        AddRows<kFewVectors>(a, b, row_stride, depth, kLanes, y);
        continue;
      }
      ForVectors(width, [&](Index j, Index count) RT_LAMBDA {
        column_stride == 1 ? AddRows<1>(a, b + j, row_stride, depth, count, y + j)
                           : DotColumns(a, b + j * column_stride, column_stride, depth, count, y + j);
      });
    }
  }
}

}  // namespace

bool Matmul(const MatmulParameters& p, Share share) {
  if (p.outer <= 0 || p.inner <= 0 || p.columns <= 0) return true;
  if (p.rows <= kFewRows && p.a_view.column_stride == 1 && (p.b_view.column_stride == 1 || p.b_view.row_stride == 1)) {
    MultiplyFewRows(p, share);
    return true;
  }
  StridedProduct product(p);
  product.Run(share);
  return true;
}

}  // namespace rt::kernels::RT_SET
