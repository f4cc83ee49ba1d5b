import { isFloat } from "../dtype.ts";
import type { Value } from "../graph.ts";
import type { Combiner, OperationOf } from "../operations.ts";
import * as size from "../sizes/index.ts";
import { checkAxis, checkBroadcastShapes, checkEqual, invalid } from "./checks.ts";
import { cast, div, math, sub, widen } from "./elementwise.ts";
import { emit } from "./emit.ts";
import { axesOf, checkSameType, repeatTo } from "./layout.ts";

/** The axes stay, with size 1. The default is all of them. */
export function reduce(fn: Combiner, x: Value, along: readonly number[] = axesOf(x.rank)): Value {
  const chosen = along.map((axis) => checkAxis(axis, x.rank));
  const axes = axesOf(x.rank).filter((axis) => chosen.includes(axis));
  const shape = x.shape.map((each, axis) => (axes.includes(axis) ? 1 : each));
  const wide = widen(x);
  return cast(emit(x.graph, { kind: "reduce", fn, axes }, [wide], { dtype: wide.dtype, shape }), x.dtype);
}

export function mean(x: Value, axes: readonly number[] = axesOf(x.rank)): Value {
  const count = size.product([...new Set(axes.map((axis) => checkAxis(axis, x.rank)))].map((axis) => x.shape[axis]));
  return cast(div(reduce("add", widen(x), axes), count), x.dtype);
}

export function softmax(x: Value, axis: number): Value {
  const wide = widen(x);
  const powers = math("exp", sub(wide, reduce("max", wide, [axis])));
  return cast(div(powers, reduce("add", powers, [axis])), x.dtype);
}

/** An inclusive running total along an axis. */
export function scan(fn: Combiner, x: Value, along: number): Value {
  const axis = checkAxis(along, x.rank);
  const wide = widen(x);
  return x.shape[axis] === 1 ? x : cast(emit(x.graph, { kind: "scan", fn, axis }, [wide], wide), x.dtype);
}

/** Of [..., m, k] and [..., k, n], whose leading axes broadcast. */
export function matmul(a: Value, b: Value, options?: Omit<OperationOf<"matmul">, "kind">): Value {
  checkSameType([a, b]);
  if (a.rank < 2 || b.rank < 2 || a.dtype === "i1") throw invalid("a matrix product takes matrices of numbers");
  const { graph } = a;
  checkEqual(graph, a.shape[a.rank - 1], b.shape[b.rank - 2], "the inner dimensions of the product");
  const batch = checkBroadcastShapes(graph, [a.shape.slice(0, -2), b.shape.slice(0, -2)]);
  const operands = [a, b].map((x) => {
    const leading = x.shape.slice(0, -2).map((own, axis) => (own === 1 ? 1 : batch[batch.length - x.rank + 2 + axis]));
    return repeatTo(isFloat(x.dtype) ? widen(x) : x, [...leading, ...x.shape.slice(-2)]);
  });
  const shape = [...batch, a.shape[a.rank - 2], b.shape[b.rank - 1]];
  return cast(emit(graph, { kind: "matmul", ...options }, operands, { dtype: operands[0].dtype, shape }), a.dtype);
}
