// Operations on sequences of tensors.
import * as ops from "@rt/graph/internal";
import { type DType, type Graph, size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { List, type Sequence, Stack } from "./kinds.ts";

/** A shape, with undefined for each size that is not always the same. */
export type LooseShape = readonly (Size | undefined)[];

export const lengthOf = (sequence: Sequence): Size =>
  sequence instanceof List ? sequence.items.length : sequence.shapes.shape[0];

export function commonShape(a: LooseShape, b: LooseShape): LooseShape {
  if (a.length !== b.length) throw unsupported("tensors of several ranks in one sequence or loop value");
  return a.map((each, axis) =>
    each !== undefined && b[axis] !== undefined && size.same(each, b[axis]) ? each : undefined,
  );
}

/** Undefined for an empty list. */
export function itemShapeOf(sequence: Sequence): LooseShape | undefined {
  if (sequence instanceof Stack)
    return sequence.common.map((each, axis) => (each === undefined ? each : sequence.padded.shape[axis + 1]));
  const shapes: LooseShape[] = sequence.items.map(({ shape }) => shape);
  return shapes.length > 0 ? shapes.reduce(commonShape) : undefined;
}

/** Pads with zeros, to a shape that is no smaller. */
function padTo(x: Value, shape: readonly Size[]): Value {
  return ops.insert(
    ops.full(x.graph, x.dtype, shape, 0),
    x,
    shape.map(() => 0),
  );
}

const shapeRow = ({ graph, shape }: Value): Value => ops.unsqueeze(ops.vectorOf(graph, [1, ...shape]), 0);

export function emptyStack(graph: Graph, dtype: DType, common: LooseShape): Stack {
  const padded = ops.full(graph, dtype, [0, ...common.map((each) => each ?? 0)], 0);
  return new Stack(padded, ops.full(graph, "i64", [0, common.length + 1], 0), common);
}

/** `otherwise` is the shape of the items that an empty list would have. */
export function stackOf(graph: Graph, sequence: Sequence, otherwise: LooseShape): Stack {
  if (sequence instanceof Stack) return sequence;
  const [{ items }, common] = [sequence, itemShapeOf(sequence)];
  if (!common) return emptyStack(graph, sequence.dtype, otherwise);
  const largest = common.map((_, axis) => items.map(({ shape }) => shape[axis]).reduce(size.max));
  const rows = items.map((item) => ops.unsqueeze(padTo(item, largest), 0));
  return new Stack(ops.concat(rows, 0), ops.concat(items.map(shapeRow), 0), common);
}

/** Puts an item at an index of the first axis. Room doubles when it runs out, so that filling it takes linear time. */
export function store(padded: Value, index: Size, item: Value): Value {
  const [room, ...sizes] = padded.shape;
  const needed = [size.add(index, 1), ...item.shape];
  const grows = padded.shape.map((each, axis) => size.less(each, needed[axis])).reduce(size.or);
  const larger = [
    size.select(size.less(index, room), room, size.add(size.mul(index, 2), 1)),
    ...sizes.map((each, axis) => size.max(each, item.shape[axis])),
  ];
  const [roomy] = ops.branch(
    padded.graph,
    grows,
    () => [padTo(padded, larger)],
    () => [padded],
  );
  return ops.insert(roomy, ops.unsqueeze(item, 0), [index, ...sizes.map(() => 0)]);
}

/** A position from the front, or a negative one from the back, checked to be below `length + slack`. */
function checkedPosition(graph: Graph, position: Size, length: Size, slack: number): Size {
  const counted = size.select(size.isNegative(position), size.add(position, length), position);
  const fits = size.and(size.atMost(0, counted), size.less(counted, size.add(length, slack)));
  const problem = (): string => `the position is out of range for a sequence whose length is ${size.describe(length)}`;
  ops.check(graph, fits, problem, "OUT_OF_RANGE");
  return counted;
}

/** The items at some indices. */
function reordered({ padded, shapes, common }: Stack, indices: Value): Stack {
  return new Stack(ops.take(padded, 0, indices), ops.take(shapes, 0, indices), common);
}

export function itemAt(graph: Graph, sequence: Sequence, position: Size): Value {
  const index = checkedPosition(graph, position, lengthOf(sequence), 0);
  if (sequence instanceof List && typeof index === "number") return sequence.items[index];
  const { padded, shapes, common } = stackOf(graph, sequence, []);
  const stated = common.includes(undefined) ? ops.sizesOf(ops.sliceAxis(shapes, 0, index, 1), "an item's shape") : [];
  const shape = padded.shape
    .slice(1)
    .map((each, axis) => (common[axis] === undefined ? size.clamp(stated[axis + 1], 0, each) : each));
  return ops.reshape(ops.slice(padded, [index, ...shape.map(() => 0)], [1, ...shape]), shape);
}

export function withItem(sequence: Sequence, item: Value, position: Size = lengthOf(sequence)): Sequence {
  const [{ graph, dtype }, length] = [item, lengthOf(sequence)];
  if (dtype !== sequence.dtype) throw ops.invalid(`a sequence of ${sequence.dtype} cannot take a tensor of ${dtype}`);
  const index = checkedPosition(graph, position, length, 1);
  if (sequence instanceof List && typeof index === "number")
    return new List(dtype, sequence.items.toSpliced(index, 0, item));
  const stack = stackOf(graph, sequence, item.shape);
  const common = commonShape(itemShapeOf(stack) as LooseShape, item.shape);
  const longer = new Stack(store(stack.padded, length, item), ops.concat([stack.shapes, shapeRow(item)], 0), common);
  if (size.same(index, length)) return longer;
  const places = ops.iota(graph, size.add(length, 1));
  return reordered(
    longer,
    ops.select(ops.equal(places, index), length, ops.sub(places, ops.cast(ops.less(index, places), "i64"))),
  );
}

export function withoutItem(graph: Graph, sequence: Sequence, position: Size): Sequence {
  const index = checkedPosition(graph, position, lengthOf(sequence), 0);
  if (sequence instanceof List && typeof index === "number")
    return new List(sequence.dtype, sequence.items.toSpliced(index, 1));
  const places = ops.iota(graph, size.max(size.sub(lengthOf(sequence), 1), 0));
  return reordered(stackOf(graph, sequence, []), ops.add(places, ops.cast(ops.lessOrEqual(index, places), "i64")));
}

/** Cuts x along an axis. `lengths` is a vector of i64 that add up to that axis, and the longest is `longest`. */
export function splitToStack(x: Value, axis: number, lengths: Value, longest: Size): Stack {
  const { graph, shape } = x;
  const starts = ops.unsqueeze(ops.sub(ops.scan("add", lengths, 0), lengths), 1);
  const places = ops.clamp(ops.add(starts, ops.iota(graph, longest)), 0, size.sub(shape[axis], 1));
  const isCut = ops.equal(ops.iota(graph, x.rank + 1), axis + 1);
  const shapes = ops.select(isCut, ops.unsqueeze(lengths, 1), shapeRow(x));
  return new Stack(
    ops.moveAxis(ops.take(x, axis, places), axis, 0),
    shapes,
    (shape as LooseShape).with(axis, undefined),
  );
}

/** A sequence of the slices of x along its first axis. */
export function unstacked(x: Value): Stack {
  const [length, ...shape] = x.shape;
  return new Stack(x, ops.repeatTo(ops.vectorOf(x.graph, [1, ...shape]), [length, x.rank]), shape);
}

export function joined(graph: Graph, sequence: Sequence, along: number, isNewAxis: boolean): Value {
  if (sequence instanceof List)
    return ops.concat(
      sequence.items.map((item) => (isNewAxis ? ops.unsqueeze(item, along) : item)),
      along,
    );
  const { padded, shapes, common } = sequence;
  const [length, axis] = [lengthOf(sequence), ops.checkAxis(along, common.length + Number(isNewAxis))];
  ops.check(graph, size.less(0, length), "there is nothing to concatenate");
  const column = (at: number): Value => ops.sliceAxis(shapes, 1, at + 1, 1);
  const shape = padded.shape.slice(1).map((each, at) => {
    if (common[at] !== undefined || (at === axis && !isNewAxis)) return each;
    const largest = ops.reduce("max", column(at));
    ops.failIf(ops.less(column(at), largest), "INVALID_ARGUMENT", `the items' sizes in dimension ${at} must agree`);
    return size.clamp(ops.sizeOf(largest, "an item's size"), 0, each);
  });
  const moved = ops.moveAxis(
    ops.slice(
      padded,
      padded.shape.map(() => 0),
      [length, ...shape],
    ),
    0,
    axis,
  );
  if (isNewAxis) return moved;
  const merged = ops.reshape(moved, shape.with(axis, size.mul(length, shape[axis])));
  if (common[axis] !== undefined) return merged;
  return ops.take(merged, axis, ops.indicesWhere(ops.less(ops.iota(graph, shape[axis]), column(axis))));
}
