// Spells out the operations that no kernel took, in those that the MLIR writer knows.
import { add, cast, div, greaterOrEqual, and, less, mul } from "../build/elementwise.ts";
import { emit } from "../build/emit.ts";
import { alongAxis, axesOf, insert, moveAxis, pad, reshape, reverse } from "../build/layout.ts";
import { reduce } from "../build/reductions.ts";
import { full, iota, scalar } from "../build/sources.ts";
import { extentOf } from "../build/windows.ts";
import type { Scalar } from "../dtype.ts";
import { identityOf } from "../evaluate.ts";
import type { Graph, Value } from "../graph.ts";
import type { OperationOf, Window } from "../operations.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { rewrite } from "./rewrite.ts";

/** Pads or cuts x to just what the windows of `result` cover, and gives the window that has no padding. */
function padInput(x: Value, result: Value, sizes: readonly Size[], window: Window, filler: Scalar): [Value, Window] {
  const after = sizes.map((length, axis) => {
    const covered = size.add(
      size.mul(size.sub(result.shape[axis + 1], 1), window.strides[axis]),
      extentOf(length, window.dilations[axis]),
    );
    return size.sub(size.max(covered, 0), size.add(window.padsBefore[axis], x.shape[axis + 1]));
  });
  const none = sizes.map(() => 0);
  const padded = pad(x, [0, ...window.padsBefore, 0], [0, ...after, 0], scalar(x.graph, x.dtype, filler));
  return [padded, { ...window, padsBefore: none, padsAfter: none }];
}

function lowerConv(
  { window, groups }: Omit<OperationOf<"conv">, "kind">,
  x: Value,
  weights: Value,
  result: Value,
): Value {
  const [padded, plain] = padInput(x, result, weights.shape.slice(0, -2), window, 0);
  return emit(x.graph, { kind: "conv", window: plain, groups }, [padded, weights], result);
}

/** It is a convolution of the input, spread out by the strides, with the weights reversed. */
function lowerConvTranspose(
  { window, groups }: OperationOf<"convTranspose">,
  x: Value,
  weights: Value,
  result: Value,
): Value {
  const sizes = weights.shape.slice(0, -2);
  const steps = [1, ...window.strides, 1];
  const spreadShape = x.shape.map((each, axis) => size.max(extentOf(each, steps[axis]), 0));
  const spread = insert(
    full(x.graph, x.dtype, spreadShape, 0),
    x,
    steps.map(() => 0),
    steps,
  );
  const [channels, filters] = weights.shape.slice(-2);
  const grouped = reshape(axesOf(sizes.length).reduce(reverse, weights), [
    ...sizes,
    groups,
    size.div(channels, groups),
    filters,
  ]);
  const flipped = reshape(moveAxis(grouped, -3, -2), [...sizes, size.div(channels, groups), size.mul(filters, groups)]);
  const padsBefore = sizes.map((length, axis) =>
    size.sub(size.sub(extentOf(length, window.dilations[axis]), 1), window.padsBefore[axis]),
  );
  return lowerConv({ window: { ...window, strides: sizes.map(() => 1), padsBefore }, groups }, spread, flipped, result);
}

/** For each place of the window along one axis of space, how many elements an average divides by. */
function countsAlong({ sizes, window, countsPads }: OperationOf<"pool">, axis: number, x: Value, result: Value): Value {
  const { graph } = x;
  const starts = mul(iota(graph, result.shape[axis + 1], 0, 2), window.strides[axis]);
  const places = add(starts, mul(iota(graph, sizes[axis], 1, 2), window.dilations[axis]));
  const end = size.sum([window.padsBefore[axis], x.shape[axis + 1], countsPads ? window.padsAfter[axis] : 0]);
  const isCounted = and(greaterOrEqual(places, countsPads ? 0 : window.padsBefore[axis]), less(places, end));
  return alongAxis(reduce("add", cast(isCounted, x.dtype), [1]), axis + 1, x.rank);
}

function lowerPool(operation: OperationOf<"pool">, x: Value, result: Value): Value {
  const fn = operation.fn === "max" ? "max" : "add";
  const [padded, window] = padInput(x, result, operation.sizes, operation.window, identityOf(fn, x.dtype));
  const pooled = emit(x.graph, { ...operation, fn, window }, [padded], result);
  if (operation.fn !== "average") return pooled;
  return div(
    pooled,
    operation.sizes.map((_, axis) => countsAlong(operation, axis, x, result)).reduce((a, b) => mul(a, b)),
  );
}

export function lower(graph: Graph): void {
  rewrite(graph, ({ operation, operands, results: [result] }, pass) => {
    const [x, weights] = operands.map(pass.map);
    if (operation.kind === "recurrent") return operation.spellOut(operands.map(pass.map));
    if (operation.kind === "conv") return lowerConv(operation, x, weights, result);
    if (operation.kind === "convTranspose") return lowerConvTranspose(operation, x, weights, result);
    return operation.kind === "pool" ? lowerPool(operation, x, result) : undefined;
  });
}
