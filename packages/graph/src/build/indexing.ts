// Reading and writing at indices that are themselves data.
import { RtError, type StatusCode } from "@rt/base";
import { isFloat } from "../dtype.ts";
import { numbersOf, scalarOf } from "../evaluate.ts";
import { Value } from "../graph.ts";
import type { Combiner } from "../operations.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { check, checkAxis, checkEqual, failureOf, invalid } from "./checks.ts";
import { add, cast, clamp, greaterOrEqual, less, or, select } from "./elementwise.ts";
import { emit, emitNode, hostElements } from "./emit.ts";
import { axesOf, checkSameType, reshape, sliceAxis } from "./layout.ts";
import { reduce } from "./reductions.ts";

/** Fails each call in which any element of `isWrong` is true. Later operations may run first, so they must not fault. */
export function failIf(isWrong: Value, code: StatusCode, problem: string): void {
  const { graph } = isWrong;
  const isAnyWrong = reduce("max", isWrong);
  const [known] = hostElements(isAnyWrong) ?? [scalarOf(isAnyWrong)];
  if (known !== undefined) return check(graph, size.not(known), problem, code);
  emitNode(graph, { kind: "failIf", failure: failureOf(graph, code, problem) }, [isAnyWrong], []);
}

/** Indices into an axis as i64, checked, and with negative ones counted from its end. They are safe to use even if wrong. */
export function checkedIndices(given: Value, length: Size, what: string): Value {
  if (isFloat(given.dtype) || given.dtype === "i1") throw invalid(`indices must be integers, but are ${given.dtype}`);
  const indices = cast(given, "i64");
  const problem = `an index is out of range for ${what}, whose size is ${size.describe(length)}`;
  const numbers = numbersOf(indices);
  if (numbers) {
    const wrong = numbers.find((index) => index >= size.upperBound(length) || index < -size.upperBound(length));
    if (wrong !== undefined) throw new RtError("OUT_OF_RANGE", problem.replace("an index", `the index ${wrong}`));
    const needed = numbers.reduce((most, index) => Math.max(most, index < 0 ? -index : index + 1), 0);
    check(given.graph, size.atMost(needed, length), problem, "OUT_OF_RANGE");
    return numbers.every((index) => index >= 0) ? indices : select(less(indices, 0), add(indices, length), indices);
  }
  check(given.graph, size.or(size.less(0, length), size.equal(size.product(given.shape), 0)), problem, "OUT_OF_RANGE");
  const wrapped = select(less(indices, 0), add(indices, length), indices);
  failIf(or(less(wrapped, 0), greaterOrEqual(wrapped, length)), "OUT_OF_RANGE", problem);
  return clamp(wrapped, 0, size.sub(length, 1));
}

/**
 * Each entry of `coordinates` is for an axis of x: the axis of the result that it follows, or i64 indices that lie within
 * it. Those align with `shape` at the last axis, and each of their sizes is that of `shape` or the number 1.
 */
export function gather(x: Value, coordinates: readonly (number | Value)[], shape: readonly Size[]): Value {
  const axes = coordinates.map((each) => (each instanceof Value ? "indexed" : each));
  const indices = coordinates.filter((each) => each instanceof Value);
  return emit(x.graph, { kind: "gather", axes }, [x, ...indices], { dtype: x.dtype, shape });
}

/** Replaces an axis of x with the axes of i64 indices that lie within it. */
export function take(x: Value, along: number, indices: Value): Value {
  const axis = checkAxis(along, x.rank);
  const shape = x.shape.toSpliced(axis, 1, ...indices.shape);
  const known = hostElements(indices);
  if (known?.length === 1) return reshape(sliceAxis(x, axis, known[0], 1), shape);
  const aligned = reshape(indices, [...indices.shape, ...Array<Size>(x.rank - axis - 1).fill(1)]);
  return gather(
    x,
    axesOf(x.rank).map((each) => (each < axis ? each : each === axis ? aligned : each + indices.rank - 1)),
    shape,
  );
}

/** Puts each row of `updates` [n, width] into `target` [rows, width], at i64 `indices` [n] that lie within it, in order. */
export function scatterRows(target: Value, indices: Value, updates: Value, fn?: Combiner): Value {
  checkSameType([target, updates]);
  checkEqual(target.graph, indices.shape[0], updates.shape[0], "the numbers of indices and of updates");
  checkEqual(target.graph, target.shape[1], updates.shape[1], "the sizes of an update and of what it replaces");
  return emit(target.graph, { kind: "scatter", fn }, [target, indices, updates], target);
}
