// Operators that read a shape, or give the same elements another one.
import * as ops from "@rt/graph/internal";
import { type Graph, size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { shapeIn } from "./constants.ts";

/** For each axis of a rank, whether it is among `axes`, which may be negative and need not be known yet. */
export function chosenAxes(graph: Graph, axes: readonly Size[], rank: number): Size[] {
  const counted = axes.map((axis) => {
    if (typeof axis === "number") return ops.checkAxis(axis, rank);
    ops.check(
      graph,
      size.and(size.atMost(-rank, axis), size.less(axis, rank)),
      `an axis is out of range for a tensor of rank ${rank}`,
    );
    return size.select(size.isNegative(axis), size.add(axis, rank), axis);
  });
  return ops.axesOf(rank).map((axis) => counted.reduce<Size>((any, each) => size.or(any, size.equal(each, axis)), 0));
}

/** Builds for the axis of x that is named: for each that it could be, where only a call says which. */
export function forAxis(x: Value, given: Size, build: (axis: number) => Value): Value {
  const isChosen = chosenAxes(x.graph, [given], x.rank);
  const from = (axis: number): Value[] =>
    axis >= x.rank - 1
      ? [build(axis)]
      : ops.branch(
          x.graph,
          isChosen[axis],
          () => [build(axis)],
          () => from(axis + 1),
        );
  return from(0)[0];
}

/** The element of a list at an index that need not be known yet. */
export function pick(list: readonly Size[], index: Size): Size {
  return list.reduce<Size>((sofar, each, at) => size.select(size.equal(index, at), each, sofar), list[0] ?? 1);
}

/** The sizes of a shape but those that are chosen, of which there are `count`. */
export function withoutChosen(graph: Graph, shape: readonly Size[], isChosen: readonly Size[], count: number): Size[] {
  ops.check(graph, size.equal(size.sum(isChosen), count), "an axis is named twice");
  const places = isChosen.map((_, axis) => size.sub(axis, size.sum(isChosen.slice(0, axis))));
  return ops
    .axesOf(Math.max(shape.length - count, 0))
    .map((place) =>
      shape.reduce<Size>(
        (sofar, each, axis) =>
          size.select(size.and(size.not(isChosen[axis]), size.equal(places[axis], place)), each, sofar),
        1,
      ),
    );
}

function reshape(node: OnnxNode): Value {
  const x = node.input(0);
  const { graph, shape: own } = x;
  const wanted = node.sizes(1, "shape", node.declaredRank) ?? node.list(1, '"shape"');
  const count = size.product(own);
  // Where the sizes multiply to the count as they are, a 0 among them is one of an empty tensor, and copies nothing.
  const isWhole = size.exactQuotient(count, size.product(wanted.filter((each) => each !== -1))) !== undefined;
  const copied = wanted.map((each, axis) => {
    if (node.flag("allowzero") || (isWhole && size.isProvenNonNegative(each))) return each;
    if (each === 0 && axis >= own.length)
      throw ops.invalid(`the 0 in dimension ${axis} has no size of the input to copy`);
    if (typeof each === "number" || size.epochOf(each) > 0)
      return size.select(size.equal(each, 0), own[axis] ?? 0, each);
    // A size that is computed from others is not meant to be copied over, and later sizes stay simple if it is not.
    const copiesNothing = size.or(size.not(size.equal(each, 0)), size.equal(own[axis] ?? 0, 0));
    if (!size.same(each, own[axis] ?? 0))
      ops.check(graph, copiesNothing, `dimension ${axis} of its shape is 0, but that of its input is not`);
    return each;
  });
  const isInferred = copied.map((each) => size.equal(each, -1));
  ops.check(graph, size.atMost(size.sum(isInferred), 1), "its shape has more than one -1");
  const given = copied.map((each, axis) =>
    ops.checkedSize(graph, size.select(isInferred[axis], 1, each), `dimension ${axis}`),
  );
  const rest = size.exactQuotient(count, size.product(given)) ?? size.div(count, size.product(given));
  return ops.reshape(
    x,
    given.map((each, axis) => size.select(isInferred[axis], rest, each)),
  );
}

function squeeze(node: OnnxNode): Value {
  const x = node.input(0);
  const { graph, shape } = x;
  const dropped = node.declaredRank === undefined ? undefined : x.rank - node.declaredRank;
  const axes = node.sizes(1, "axes", dropped);
  if (!axes?.length) {
    const isOne = shape.map((each) => size.equal(each, 1));
    const count = size.sum(isOne);
    if (dropped !== undefined && dropped > size.lowerBound(count) && dropped <= size.upperBound(count)) {
      const problem = `the result's rank in this call is not the ${node.declaredRank} that the file declares; give the node its axes`;
      ops.check(graph, size.equal(count, dropped), problem, "UNIMPLEMENTED");
      return ops.reshape(x, withoutChosen(graph, shape, isOne, dropped));
    }
    // The rank must be known now, so a dynamic dimension stays, and must not be one that would have gone.
    for (const [axis, each] of shape.entries()) {
      const problem = `dimension ${axis} is 1 in this call, which would change the result's rank; give the node its axes, or fix that dimension`;
      if (each !== 1) ops.check(graph, size.not(size.equal(each, 1)), problem, "UNIMPLEMENTED");
    }
    return ops.reshape(
      x,
      shape.filter((each) => each !== 1),
    );
  }
  if (size.isStatic(axes)) return ops.squeeze(x, axes);
  const isChosen = chosenAxes(graph, axes, x.rank);
  shape.forEach((each, axis) =>
    ops.check(graph, size.or(size.not(isChosen[axis]), size.equal(each, 1)), `dimension ${axis} is not 1`),
  );
  return ops.reshape(x, withoutChosen(graph, shape, isChosen, axes.length));
}

function unsqueeze(node: OnnxNode): Value {
  const x = node.input(0);
  const axes = node.sizes(1, "axes", node.declaredRank && node.declaredRank - x.rank) ?? node.list(1, '"axes"');
  const isNew = chosenAxes(x.graph, axes, x.rank + axes.length);
  ops.check(x.graph, size.equal(size.sum(isNew), axes.length), "an axis is named twice");
  return ops.reshape(
    x,
    isNew.map((each, axis) => size.select(each, 1, pick(x.shape, size.sub(axis, size.sum(isNew.slice(0, axis)))))),
  );
}

export const SHAPES: Operators = {
  Expand: operator("", (node) => {
    const x = node.input(0);
    return ops.repeatTo(x, ops.checkBroadcastShapes(node.graph, [x.shape, shapeIn(node, 1)]));
  }),
  Flatten: operator("axis", (node) => {
    const x = node.input(0);
    const axis = node.int("axis", 1) === x.rank ? x.rank : ops.checkAxis(node.int("axis", 1), x.rank);
    return ops.reshape(x, [size.product(x.shape.slice(0, axis)), size.product(x.shape.slice(axis))]);
  }),
  Identity: operator("", (node) => [node.inputs[0]]),
  Reshape: operator("allowzero shape", reshape),
  Shape: operator("start end", (node) => {
    const { shape } = node.input(0);
    return ops.vectorOf(node.graph, shape.slice(node.int("start", 0), node.int("end", shape.length)));
  }),
  Size: operator("", (node) => ops.scalar(node.graph, "i64", size.product(node.input(0).shape))),
  Squeeze: operator("axes", squeeze),
  Unsqueeze: operator("axes", unsqueeze),
};
