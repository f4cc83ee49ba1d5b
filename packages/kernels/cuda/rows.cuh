// The kernels of ../src/rows.ts.
#pragma once

#include "quad.cuh"

// A row of x, which a warp or a whole block shares. Its start stays in registers, and the rest is read on each pass.
template <int kThreads, int kLanes>
class Row {
  static constexpr int kHeld = 4;

 public:
  template <typename Arguments>
  RT_DEVICE explicit Row(const Arguments& a) {
    const Offset row = Offset(BlockIndex()) * (kThreads / kLanes) + ThreadIndex() / kLanes;
    start_ = row * a.columns, x_ = a.x + start_;
    columns_ = row < a.rows ? a.columns : 0;
    RT_UNROLL for (int i = 0; i < kHeld; i++) held_[i] = LoadSome(x_ + ColumnOf(i), columns_ - ColumnOf(i));
  }

  // Calls `visit` with each of this thread's quads, its column, and the number of columns from there.
  template <typename Visit>
  RT_DEVICE void ForQuads(Visit visit) const {
    RT_UNROLL for (int i = 0; i < kHeld; i++) {
      if (ColumnOf(i) < columns_) visit(held_[i], ColumnOf(i), columns_ - ColumnOf(i));
    }
    for (unsigned column = ColumnOf(kHeld); column < unsigned(columns_); column += 4 * kLanes) {
      visit(LoadSome(x_ + column, columns_ - column), column, columns_ - column);
    }
  }

  template <typename Term>
  RT_DEVICE float Sum(Term term) const {
    float sum = 0;
    ForQuads([&](const Quad& x, int, int count) { RT_EACH(i) sum += i < count ? term(x.at[i]) : 0; });
    return AcrossWarps(sum, 0, [](float value) { return SumOfLanes<32>(value); });
  }

  RT_DEVICE float Largest() const {
    float largest = -Infinity();
    ForQuads([&](const Quad& x, int, int count) {
      RT_EACH(i) largest = i < count ? fmaxf(largest, x.at[i]) : largest;
    });
    return AcrossWarps(largest, -Infinity(), [](float value) { return MaxOfLanes<32>(value); });
  }

  template <typename Element>
  RT_DEVICE void Store(Element* y, int column, const Quad& quad) const {
    StoreSome(y + start_ + column, columns_ - column, quad);
  }

 private:
  static RT_DEVICE int ColumnOf(int i) { return 4 * (ThreadIndex() % kLanes + i * kLanes); }

  template <typename OfLanes>
  static RT_DEVICE float AcrossWarps(float value, float neutral, OfLanes of_lanes) {
    value = of_lanes(value);
    if (kLanes == 32) return value;
    const int lane = ThreadIndex() % 32;
    SyncBlock();
    if (lane == 0) SharedMemory()[ThreadIndex() / 32] = value;
    SyncBlock();
    return of_lanes(lane < kLanes / 32 ? SharedMemory()[lane] : neutral);
  }

  const float* x_;
  Offset start_;
  int columns_;
  Quad held_[kHeld];
};

template <int kThreads, int kLanes, typename Arguments>
RT_DEVICE void Norm(const Arguments& a) {
  const Row<kThreads, kLanes> row(a);
  const float mean = a.is_rms ? 0 : row.Sum([](float x) { return x; }) / a.columns;
  const float factor = 1 / sqrtf(row.Sum([&](float x) { return (x - mean) * (x - mean); }) / a.columns + a.epsilon);
  row.ForQuads([&](Quad x, int column, int count) {
    const Quad scale = a.has_scale ? LoadSome(a.scale + column, count) : Quad{1, 1, 1, 1};
    const Quad shift = a.has_shift ? LoadSome(a.shift + column, count) : Quad{};
    RT_EACH(i) x.at[i] = (x.at[i] - mean) * factor * scale.at[i] + shift.at[i];
    row.Store(a.y, column, x);
  });
}

template <int kThreads, int kLanes, typename Arguments>
RT_DEVICE void Softmax(const Arguments& a) {
  const Row<kThreads, kLanes> row(a);
  const float largest = row.Largest();
  const float factor = 1 / row.Sum([&](float x) { return expf(x - largest); });
  row.ForQuads([&](Quad x, int column, int) {
    RT_EACH(i) x.at[i] = expf(x.at[i] - largest) * factor;
    row.Store(a.y, column, x);
  });
}

// A thread for each pair of elements that turn together.
template <int kThreads, typename Arguments>
RT_DEVICE void Rotary(const Arguments& a) {
  const Offset index = Offset(BlockIndex()) * kThreads + ThreadIndex();
  const int half = a.size / 2;
  const Offset line = index / half, row = line % a.rows, head = line / a.rows % a.heads,
               batch = line / a.rows / a.heads;
  if (batch >= a.batch) return;
  const float* x = a.x + a.x_offset + batch * a.x_batch_stride + head * a.x_head_stride + row * a.x_row_stride;
  const float* cos =
      a.cos + a.cos_offset + batch * a.cos_batch_stride + head * a.cos_head_stride + row * a.cos_row_stride;
  const float* sin =
      a.sin + a.sin_offset + batch * a.sin_batch_stride + head * a.sin_head_stride + row * a.sin_row_stride;
  const int pair = index % half, i = a.is_interleaved ? 2 * pair : pair, j = i + (a.is_interleaved ? 1 : half);
  const float first = x[i] * cos[i] - x[j] * sin[i], second = x[j] * cos[j] + x[i] * sin[j];
  a.y[line * a.size + i] = first;
  a.y[line * a.size + j] = second;
}
