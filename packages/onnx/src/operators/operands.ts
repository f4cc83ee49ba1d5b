// Small steps that many operators take with their operands.
import * as ops from "@rt/graph/internal";
import { type DType, type Graph, size, type Size, type Value } from "@rt/graph/internal";

/** Checks the rank of x, and each size that is given. */
export function shaped(x: Value, shape: readonly (Size | undefined)[], name: string): Value {
  if (x.rank !== shape.length) throw ops.invalid(`its ${name} must have rank ${shape.length}, but has rank ${x.rank}`);
  shape.forEach((each, axis) => {
    if (each !== undefined)
      ops.checkEqual(x.graph, x.shape[axis], each, `dimension ${axis} of its ${name} and the size that it needs`);
  });
  return x;
}

export const ranked = (x: Value, rank: number, name: string): Value =>
  shaped(x, Array<undefined>(rank).fill(undefined), name);

export function checkLeastRank(x: Value, rank: number, name: string): Value {
  if (x.rank >= rank) return x;
  throw ops.invalid(`its ${name} must have rank ${rank} or more, but has rank ${x.rank}`);
}

/** The slice at an index that lies within an axis, without that axis. */
export const sliceAt = (x: Value, axis: number, index: Size): Value =>
  ops.squeeze(ops.sliceAxis(x, axis, index, 1), [axis]);

/** Cuts an axis into parts of equal length. */
export function chunksOf(x: Value, axis: number, count: number): Value[] {
  const length = divided(x.graph, x.shape[ops.checkAxis(axis, x.rank)], count);
  return ops.axesOf(count).map((index) => ops.sliceAxis(x, axis, size.mul(length, index), length));
}

/** A size divided by another, which is checked to leave no remainder. */
export function divided(graph: Graph, whole: Size, parts: Size): Size {
  const quotient = size.exactQuotient(whole, parts) ?? size.div(whole, parts);
  const isWhole = size.and(size.less(0, parts), size.equal(size.mul(quotient, parts), whole));
  ops.check(graph, isWhole, () => `${size.describe(whole)} cannot be divided into ${size.describe(parts)} equal parts`);
  return quotient;
}

export const flattened = (x: Value): Value => ops.reshape(x, [size.product(x.shape)]);
export const swapLastAxes = (x: Value): Value => ops.moveAxis(x, -1, -2);
/** Puts axes of size 1 at the end, up to a rank. */
export const leading = (x: Value, rank: number): Value =>
  ops.reshape(x, [...x.shape, ...Array<Size>(rank - x.rank).fill(1)]);
export const sumOf = (terms: readonly Value[]): Value => terms.reduce((a, b) => ops.add(a, b));
export const allOf = (conditions: readonly Value[]): Value => conditions.reduce((a, b) => ops.and(a, b));
export const isWithin = (x: Value, length: ops.Operand): Value => ops.and(ops.lessOrEqual(0, x), ops.less(x, length));
export const vector = (graph: Graph, dtype: DType, values: readonly ops.Scalar[]): Value =>
  ops.constant(graph, dtype, [values.length], values);

/** Repeats each element of an axis. */
export function repeatEach(x: Value, axis: number, times: Size): Value {
  const spread = ops.repeatTo(ops.unsqueeze(x, axis + 1), x.shape.toSpliced(axis + 1, 0, times));
  return ops.reshape(spread, x.shape.with(axis, size.mul(x.shape[axis], times)));
}

/** Pads or cuts the end of an axis. */
export function resizedAxis(x: Value, axis: number, length: Size, filler: ops.Scalar = 0): Value {
  const none = x.shape.map((): Size => 0);
  const kept = ops.sliceAxis(x, axis, 0, size.min(length, x.shape[axis]));
  return ops.insert(ops.full(x.graph, x.dtype, x.shape.with(axis, length), filler), kept, none);
}

/** As `ops.checkedIndices`, where a negative index is wrong too. */
export function checkedNaturals(given: Value, length: Size, what: string): Value {
  const indices = ops.cast(given, ops.isFloat(given.dtype) ? given.dtype : "i64");
  return ops.checkedIndices(ops.select(ops.less(indices, 0), length, indices), length, what);
}

/** Gathers along one axis, with valid indices that broadcast to the rest of x. */
export function takeAlong(x: Value, axis: number, indices: Value): Value {
  const coordinates = ops.axesOf(x.rank).map((each) => (each === axis ? indices : each));
  return ops.gather(x, coordinates, x.shape.with(axis, indices.shape[axis]));
}
