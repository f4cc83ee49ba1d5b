// Operations that move elements to other places.
import type { Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { check, checkAxis, checkEqual, invalid } from "./checks.ts";
import { emit } from "./emit.ts";

export const MAX_RANK = 64;

export const axesOf = (rank: number): number[] => Array.from({ length: rank }, (_, axis) => axis);

export function checkSameType(values: readonly Value[]): void {
  const other = values.find(({ dtype }) => dtype !== values[0].dtype);
  if (other) throw invalid(`the operands must have one element type, but have ${values[0].dtype} and ${other.dtype}`);
}

/** The sizes must be known not to be negative. */
export function reshape(x: Value, shape: readonly Size[]): Value {
  const { graph, dtype } = x;
  if (shape.length > MAX_RANK)
    throw invalid(`a tensor would have ${shape.length} dimensions, but the limit is ${MAX_RANK}`);
  const [before, after] = [x.shape, shape.map((each) => graph.resolve(each))];
  if (!size.same(size.product(before), size.product(after))) {
    const problem = (): string => `the shape ${size.formatShape(before)} cannot become ${size.formatShape(after)}`;
    check(graph, size.equal(size.product(before), size.product(after)), problem);
  }
  return emit(graph, { kind: "reshape" }, [x], { dtype, shape: after });
}

/** Puts axes of size 1 in front, up to a rank. */
export function withRank(x: Value, rank: number): Value {
  if (x.rank > rank) throw invalid(`a tensor of rank ${x.rank} cannot be broadcast to rank ${rank}`);
  return reshape(x, [...Array<Size>(rank - x.rank).fill(1), ...x.shape]);
}

/** Lays a vector along one axis of a tensor of some rank. */
export function alongAxis(vector: Value, axis: number, rank: number): Value {
  return reshape(vector, Array<Size>(rank).fill(1).with(axis, size.product(vector.shape)));
}

export function unsqueeze(x: Value, axis: number): Value {
  return reshape(x, x.shape.toSpliced(checkAxis(axis, x.rank + 1), 0, 1));
}

export function squeeze(x: Value, axes: readonly number[]): Value {
  const dropped = axes.map((axis) => checkAxis(axis, x.rank));
  for (const axis of dropped) checkEqual(x.graph, x.shape[axis], 1, `dimension ${axis} and 1`);
  return reshape(
    x,
    x.shape.filter((_, axis) => !dropped.includes(axis)),
  );
}

/** Axis i of the result is axis `permutation[i]` of x. */
export function transpose(x: Value, permutation: readonly number[]): Value {
  if (permutation.length !== x.rank || !axesOf(x.rank).every((axis) => permutation.includes(axis))) {
    throw invalid(`[${permutation.join(", ")}] is no order of the axes of a tensor of rank ${x.rank}`);
  }
  const { shape } = x;
  return emit(x.graph, { kind: "transpose", permutation }, [x], {
    dtype: x.dtype,
    shape: permutation.map((axis) => shape[axis]),
  });
}

export const inverseOf = (permutation: readonly number[]): number[] =>
  permutation.map((_, axis) => permutation.indexOf(axis));

export function moveAxis(x: Value, from: number, to: number): Value {
  const [source, target] = [checkAxis(from, x.rank), checkAxis(to, x.rank)];
  return transpose(x, axesOf(x.rank).toSpliced(source, 1).toSpliced(target, 0, source));
}

/** For a shape that x is already known to fit. */
export function repeatTo(x: Value, shape: readonly Size[]): Value {
  return emit(x.graph, { kind: "broadcast" }, [withRank(x, shape.length)], { dtype: x.dtype, shape });
}

/** Each size of x must be 1 or that of `shape`, aligned at the last axis. */
export function broadcastTo(x: Value, shape: readonly Size[]): Value {
  const padded = withRank(x, shape.length);
  padded.shape.forEach((own, axis) => {
    const wanted = x.graph.resolve(shape[axis]);
    if (size.equal(own, 1) === 0) checkEqual(x.graph, own, wanted, `the sizes in dimension ${axis}`);
    const problem = (): string =>
      `dimension ${axis} must be 1 or ${size.describe(wanted)}, but is ${size.describe(own)}`;
    check(x.graph, size.or(size.equal(own, 1), size.equal(own, wanted)), problem);
  });
  return repeatTo(padded, shape);
}

/** The caller makes sure that the slice lies within x. */
export function slice(x: Value, starts: readonly Size[], shape: readonly Size[], steps?: readonly Size[]): Value {
  return emit(x.graph, { kind: "slice", starts, steps: steps ?? starts.map(() => 1) }, [x], { dtype: x.dtype, shape });
}

/** As `slice`, on one axis. */
export function sliceAxis(x: Value, axis: number, start: Size, length: Size, step: Size = 1): Value {
  const at = checkAxis(axis, x.rank);
  const all = (rest: Size, own: Size): Size[] => Array<Size>(x.rank).fill(rest).with(at, own);
  return slice(x, all(0, start), x.shape.with(at, length), all(1, step));
}

export function reverse(x: Value, axis: number): Value {
  const length = x.shape[checkAxis(axis, x.rank)];
  return length === 1 ? x : sliceAxis(x, axis, size.sub(length, 1), length, -1);
}

/** `target` with `part` in place of a slice. The caller makes sure that the slice lies within it. */
export function insert(target: Value, part: Value, starts: readonly Size[], steps?: readonly number[]): Value {
  checkSameType([target, part]);
  return emit(target.graph, { kind: "insert", starts, steps: steps ?? starts.map(() => 1) }, [target, part], target);
}

export function concat(parts: readonly Value[], along: number): Value {
  if (parts.length === 0) throw invalid("there is nothing to concatenate");
  checkSameType(parts);
  const [{ graph, rank, dtype }] = parts;
  const axis = checkAxis(along, rank);
  for (const part of parts) {
    if (part.rank !== rank) throw invalid(`the operands must have one rank, but have ${rank} and ${part.rank}`);
    for (const other of axesOf(rank).toSpliced(axis, 1)) {
      checkEqual(graph, parts[0].shape[other], part.shape[other], `the operands' sizes in dimension ${other}`);
    }
  }
  const shape = parts[0].shape.with(axis, size.sum(parts.map((part) => part.shape[axis])));
  return emit(graph, { kind: "concat", axis }, parts, { dtype, shape });
}

/** Surrounds x with a scalar. A negative amount cuts. The sizes of the result must be known not to be negative. */
export function pad(x: Value, before: readonly Size[], after: readonly Size[], filler: Value): Value {
  if ([...before, ...after].every((amount) => amount === 0)) return x;
  const shape = x.shape.map((each, axis) => size.sum([before[axis], each, after[axis]]));
  const cut = (amount: Size): Size => size.max(size.sub(0, amount), 0);
  const kept = x.shape.map((each, axis) => size.max(size.sub(each, size.add(cut(before[axis]), cut(after[axis]))), 0));
  const part = slice(
    x,
    before.map((amount, axis) => size.min(cut(amount), x.shape[axis])),
    kept,
  );
  return insert(
    repeatTo(filler, shape),
    part,
    before.map((amount, axis) => size.clamp(amount, 0, shape[axis])),
  );
}
