// The kernels that take each row by itself.
#include "cpu/kernels.h"
#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

// Adds up `term(i, count)` for each vector of a row. Blocks keep the error of a long row small, and overlap in time.
template <typename Term>
RT_INLINE float SumRow(Index length, Term term) {
  constexpr Index kBlock = 8 * kLanes;
  Vec total = {};
  for (Index first = 0; first < length; first += kBlock) {
    Vec block = {};
    ForVectors(Min(kBlock, length - first),
               [&](Index i, Index count) RT_LAMBDA { block += FillFrom(term(first + i, count), count, 0); });
    total += block;
  }
  return Sum(total);
}

const float* RowOf(const Input& tensor, const HeadView& view, Index batch, Index head, Index row) {
  return tensor.data() + view.offset + batch * view.batch_stride + head * view.head_stride + row * view.row_stride;
}

}  // namespace

bool Norm(const NormParameters& p, Share share) {
  const Index columns = p.columns;
  const float* const scale = p.has_scale ? p.scale.data() : nullptr;
  const float* const shift = p.has_shift ? p.shift.data() : nullptr;
  const Range rows = share.Of(Max(p.rows, 0));
  for (Index row = rows.first; row < rows.end; row++) {
    const float* x = p.x.data() + row * columns;
    float* y = p.y.data() + row * columns;
    const auto load = [&](Index i, Index count) RT_LAMBDA { return LoadFirst(x + i, count); };
    const float mean = p.is_rms ? 0 : SumRow(columns, load) / columns;
    const float squares = SumRow(columns, [&](Index i, Index count) RT_LAMBDA {
      const Vec centered = load(i, count) - mean;
      return centered * centered;
    });
    const float factor = 1 / __builtin_sqrtf(squares / columns + p.epsilon);
    ForVectors(columns, [&](Index i, Index count) RT_LAMBDA {
      Vec v = (load(i, count) - mean) * factor;
      if (scale) v *= LoadFirst(scale + i, count);
      if (shift) v += LoadFirst(shift + i, count);
      StoreFirst(y + i, v, count);
    });
  }
  return true;
}

bool Softmax(const SoftmaxParameters& p, Share share) {
  const Index columns = p.columns;
  const Range rows = share.Of(Max(p.rows, 0));
  for (Index row = rows.first; row < rows.end; row++) {
    const float* x = p.x.data() + row * columns;
    float* y = p.y.data() + row * columns;
    Vec top = Splat(-kInfinity);
    ForVectors(columns, [&](Index i, Index count)
                            RT_LAMBDA { top = Max(top, FillFrom(LoadFirst(x + i, count), count, -kInfinity)); });
    const float largest = Largest(top);
    const float inverse = 1 / SumRow(columns, [&](Index i, Index count) RT_LAMBDA {
                            const Vec weight = ExpOfNegative(LoadFirst(x + i, count) - largest);
                            StoreFirst(y + i, weight, count);
                            return weight;
                          });
    ForVectors(columns,
               [&](Index i, Index count) RT_LAMBDA { StoreFirst(y + i, LoadFirst(y + i, count) * inverse, count); });
  }
  return true;
}

bool Rotary(const RotaryParameters& p, Share share) {
  const Index size = p.size, half = size / 2;
  if (size % 2 != 0) return false;
  const Range rows = share.Of(Max(p.batch * p.heads * p.rows, 0));
  for (Index index = rows.first; index < rows.end; index++) {
    const Index row = index % p.rows, head = index / p.rows % p.heads, batch = index / p.rows / p.heads;
    const float* x = RowOf(p.x, p.x_view, batch, head, row);
    const float* cos = RowOf(p.cos, p.cos_view, batch, head, row);
    const float* sin = RowOf(p.sin, p.sin_view, batch, head, row);
    float* y = p.y.data() + index * size;
    const auto write = [&](Index i, Index count, Vec own, Vec rotated) RT_LAMBDA {
      StoreFirst(y + i, own * LoadFirst(cos + i, count) + rotated * LoadFirst(sin + i, count), count);
    };
    if (p.is_interleaved) {
      ForVectors(size, [&](Index i, Index count) RT_LAMBDA {
        const Vec own = LoadFirst(x + i, count), other = __builtin_shuffle(own, kLaneNumbers ^ 1);
        write(i, count, own, (kLaneNumbers & 1) != 0 ? other : -other);
      });
    } else {
      ForVectors(half, [&](Index i, Index count) RT_LAMBDA {
        const Vec first = LoadFirst(x + i, count), second = LoadFirst(x + half + i, count);
        write(i, count, first, -second);
        write(half + i, count, second, first);
      });
    }
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
