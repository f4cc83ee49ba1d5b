// Gathers and scatters. Every index is checked.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { shaped, sliceAt } from "./operands.ts";

const indicesInto = (x: Value, axis: number, indices: Value): Value =>
  ops.checkedIndices(indices, x.shape[axis], `dimension ${axis} of the data`);

/** The checked indices of GatherElements or ScatterElements, and their axis. */
function elementIndices(node: OnnxNode): [indices: Value, axis: number] {
  const [x, indices] = node.tensors(2);
  const axis = ops.checkAxis(node.int("axis", 0), x.rank);
  if (indices.rank !== x.rank)
    throw ops.invalid(`the indices must have the data's rank, ${x.rank}, but have ${indices.rank}`);
  for (const other of ops.axesOf(x.rank).toSpliced(axis, 1)) {
    ops.check(
      x.graph,
      size.atMost(indices.shape[other], x.shape[other]),
      `the indices are longer than the data in dimension ${other}`,
    );
  }
  return [indicesInto(x, axis, indices), axis];
}

/** The last axis of `indices` has coordinates into the axes of x from `first` on. Gives each apart, checked. */
function coordinatesIn(x: Value, indices: Value, first: number): Value[] {
  const count = indices.shape.at(-1);
  if (typeof count !== "number" || first < 0 || first >= indices.rank || first + count > x.rank) {
    throw ops.invalid(`indices of the shape ${size.formatShape(indices.shape)} do not fit data of rank ${x.rank}`);
  }
  return ops
    .axesOf(count)
    .map((at) => indicesInto(x, first + at, ops.squeeze(ops.sliceAxis(indices, -1, at, 1), [-1])));
}

function gatherNd(node: OnnxNode): Value {
  const [x, indices] = node.tensors(2);
  const batch = node.int("batch_dims", 0);
  const coordinates = coordinatesIn(x, indices, batch);
  for (const axis of ops.axesOf(batch))
    ops.checkEqual(x.graph, x.shape[axis], indices.shape[axis], `the data and the indices in dimension ${axis}`);
  const [outer, inner] = [indices.shape.slice(0, -1), x.shape.slice(batch + coordinates.length)];
  const aligned = coordinates.map((each) => ops.reshape(each, [...outer, ...inner.map(() => 1)]));
  return ops.gather(
    x,
    [...ops.axesOf(batch), ...aligned, ...inner.map((_, axis) => outer.length + axis)],
    [...outer, ...inner],
  );
}

/** `coordinates` are into the first axes of x, and broadcast to `outer`. */
function scatter(node: OnnxNode, coordinates: readonly Value[], outer: readonly Size[]): Value {
  const [x, , updates] = node.tensors(3);
  const reduction = node.choice("reduction", ["none", "add", "mul", "max", "min", "mean"]);
  const expected = [...outer, ...x.shape.slice(coordinates.length)];
  if (updates.rank !== expected.length)
    throw ops.invalid(`the updates must have rank ${expected.length}, but have ${updates.rank}`);
  expected.forEach((each, axis) =>
    ops.checkEqual(x.graph, updates.shape[axis], each, `the updates and their places in dimension ${axis}`),
  );
  const flat = coordinates.reduce(
    (sofar, each, axis) => ops.add(ops.mul(sofar, x.shape[axis]), each),
    ops.scalar(x.graph, "i64", 0),
  );
  const [rows, width, count] = [x.shape.slice(0, coordinates.length), x.shape.slice(coordinates.length), outer].map(
    size.product,
  );
  const indices = ops.reshape(ops.repeatTo(flat, outer), [count]);
  const [target, given] = [ops.reshape(x, [rows, width]), ops.reshape(updates, [count, width])];
  if (reduction !== "mean")
    return ops.reshape(ops.scatterRows(target, indices, given, reduction === "none" ? undefined : reduction), x.shape);
  const wide = (value: Value): Value =>
    ops.isFloat(x.dtype) ? ops.widen(value) : ops.cast(value, x.dtype === "ui64" ? x.dtype : "i64");
  const sums = ops.scatterRows(wide(target), indices, wide(given), "add");
  const ones = (length: Size): Value => ops.full(x.graph, sums.dtype, [length, 1], 1);
  const counts = ops.scatterRows(ones(rows), indices, ones(count), "add");
  // Integers round down.
  const lowered = ops.isFloat(x.dtype) ? sums : ops.select(ops.less(sums, 0), ops.add(ops.sub(sums, counts), 1), sums);
  return ops.cast(ops.reshape(ops.div(lowered, counts), x.shape), x.dtype);
}

/** An index out of range sets nothing. */
function oneHot(node: OnnxNode): Value {
  const [given, depths, values] = node.tensors(3);
  const axis = ops.checkAxis(node.int("axis", -1), given.rank + 1);
  const depth = ops.checkedSize(node.graph, ops.sizeOf(ops.cast(depths, "i64"), '"depth"'), "its depth");
  const indices = ops.unsqueeze(ops.cast(given, "i64"), axis);
  const isOn = ops.equal(
    ops.select(ops.less(indices, 0), ops.add(indices, depth), indices),
    ops.iota(node.graph, depth, axis, indices.rank),
  );
  return ops.select(isOn, sliceAt(shaped(values, [2], "values"), 0, 1), sliceAt(values, 0, 0));
}

const scatterElements: Operator = operator("axis reduction", (node) => {
  const [indices, axis] = elementIndices(node);
  const coordinates = indices.shape.map((each, at) =>
    at === axis ? indices : ops.iota(node.graph, each, at, indices.rank),
  );
  return scatter(node, coordinates, indices.shape);
});

export const INDEXING: Operators = {
  Gather: operator("axis", (node) => {
    const [x, indices] = node.tensors(2);
    const axis = ops.checkAxis(node.int("axis", 0), x.rank);
    return ops.take(x, axis, indicesInto(x, axis, indices));
  }),
  GatherElements: operator("axis", (node) => {
    const [indices, axis] = elementIndices(node);
    return ops.gather(
      node.input(0),
      ops.axesOf(indices.rank).map((each) => (each === axis ? indices : each)),
      indices.shape,
    );
  }),
  GatherND: operator("batch_dims", gatherNd),
  OneHot: operator("axis", oneHot),
  Scatter: scatterElements,
  ScatterElements: scatterElements,
  ScatterND: operator("reduction", (node) =>
    scatter(node, coordinatesIn(node.input(0), node.input(1), 0), node.input(1).shape.slice(0, -1)),
  ),
};
