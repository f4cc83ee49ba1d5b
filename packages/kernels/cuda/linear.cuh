// The kernels `linear` and `matmul` of ../src/products.ts.
#pragma once

#include "ending.cuh"
#include "operands.cuh"

template <typename Tile, typename Core, typename Weight, typename Arguments>
RT_DEVICE void Linear(const Arguments& a) {
  const Place<Tile> at(a.rows, a.columns);
  const int rows = a.rows - at.row;
  const StridedRows<Tile> x(a.x + a.x_offset + Offset(at.row) * a.x_row_stride, rows, a.depth, a.x_row_stride, 1);
  const Panels<Tile, Weight> weights(a.weights, at.column, a.columns, a.depth, a.depth);
  const Target target = {Offset(at.row) * a.columns + at.column, a.columns, rows, a.columns - at.column, at.column};
  MultiplyTile<Tile, Core, Ending>(a, x, weights, a.depth, target);
}

template <typename Tile, typename Core, typename Arguments>
RT_DEVICE void Matmul(const Arguments& a) {
  const Place<Tile> at(a.rows, a.columns);
  const Offset outer = at.matrix / a.inner, inner = at.matrix % a.inner;
  const int rows = a.rows - at.row, columns = a.columns - at.column;
  const float* first_row =
      a.a + a.a_offset + outer * a.a_outer_stride + inner * a.a_inner_stride + Offset(at.row) * a.a_row_stride;
  const float* first_column =
      a.b + a.b_offset + outer * a.b_outer_stride + inner * a.b_inner_stride + Offset(at.column) * a.b_column_stride;
  const StridedRows<Tile> left(first_row, rows, a.depth, a.a_row_stride, a.a_column_stride);
  const StridedColumns<Tile> right(first_column, columns, a.depth, a.b_row_stride, a.b_column_stride);
  const Target target = {(Offset(at.matrix) * a.rows + at.row) * a.columns + at.column, a.columns, rows, columns, 0};
  MultiplyTile<Tile, Core, NoEnding>(a, left, right, a.depth, target);
}
