// Operators that choose elements by their values.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { repeat } from "../values/flow.ts";
import { chunksOf, flattened, ranked, shaped, sliceAt, takeAlong } from "./operands.ts";

/** The coordinates of flat indices [n] into a shape, as [rank, n]. */
function coordinatesOf(indices: Value, shape: readonly Size[]): Value {
  const rows = shape.map((length, axis) => ops.rem(ops.div(indices, size.product(shape.slice(axis + 1))), length));
  return ops.concat(
    rows.map((row) => ops.unsqueeze(row, 0)),
    0,
  );
}

function topK(node: OnnxNode): Value[] {
  const given = node.input(0);
  const axis = ops.checkAxis(node.int("axis", -1), given.rank);
  const k = ops.checkedSize(node.graph, node.has("k") ? node.int("k") : ops.sizeOf(node.input(1), '"K"'), "K");
  const length = given.shape[axis];
  ops.check(
    node.graph,
    size.atMost(k, length),
    () => `K is more than dimension ${axis}, whose size is ${size.describe(length)}`,
  );
  const indices = ops.moveAxis(
    ops.argsort(ops.moveAxis(ops.widen(given), axis, -1), node.flag("largest", true), k),
    -1,
    axis,
  );
  return [takeAlong(given, axis, indices), indices];
}

/** Of rows [n, width]: the order that sorts them, by their first column first. */
function orderOfRows(rows: Value): Value {
  const { graph, shape } = rows;
  if (shape[1] === 1) return ops.argsort(flattened(rows));
  const [order] = ops.loop(graph, shape[1], [ops.iota(graph, shape[0])], (step, [sofar]) => {
    const column = sliceAt(rows, 1, size.sub(size.sub(shape[1], 1), step));
    return { carried: [ops.take(sofar, 0, ops.argsort(ops.take(column, 0, sofar)))] };
  });
  return order;
}

/** The order that undoes another. */
function inverseOrder(order: Value): Value {
  const places = ops.iota(order.graph, order.shape[0], 0, 2);
  return flattened(ops.scatterRows(ops.full(order.graph, "i64", places.shape, 0), order, places));
}

function unique(node: OnnxNode): Value[] {
  const { graph } = node;
  const x = node.has("axis") ? node.input(0) : flattened(node.input(0));
  const axis = ops.checkAxis(node.int("axis", 0), x.rank);
  const count = x.shape[axis];
  const rows = ops.reshape(ops.moveAxis(ops.widen(x), axis, 0), [count, size.product(x.shape.toSpliced(axis, 1))]);
  const [order, places] = [orderOfRows(rows), ops.iota(graph, count)];
  const [row, previous] = [places, ops.max(ops.sub(places, 1), 0)].map((at) =>
    ops.take(rows, 0, ops.take(order, 0, at)),
  );
  const isNew = ops.or(ops.equal(places, 0), flattened(ops.reduce("max", ops.not(ops.equal(row, previous)), [1])));
  const starts = ops.indicesWhere(isNew);
  const ends = ops.pad(starts, [-1], [1], ops.scalar(graph, "i64", count));
  let [firsts, counts] = [ops.take(order, 0, starts), ops.sub(ends, starts)];
  let inverse = ops.take(ops.sub(ops.scan("add", ops.cast(isNew, "i64"), 0), 1), 0, inverseOrder(order));
  if (!node.flag("sorted", true)) {
    const byFirst = ops.argsort(firsts);
    [firsts, counts] = [firsts, counts].map((each) => ops.take(each, 0, byFirst));
    inverse = ops.take(inverseOrder(byFirst), 0, inverse);
  }
  return [ops.take(x, axis, firsts), firsts, inverse, counts];
}

/** The low and the high edges of boxes [..., 4], each as [..., 2]. */
function edgesOf(boxes: Value, areCentered: boolean): Value[] {
  const [first, second] = chunksOf(boxes, -1, 2);
  if (!areCentered) return [ops.min(first, second), ops.max(first, second)];
  return [ops.sub(first, ops.mul(second, 0.5)), ops.add(first, ops.mul(second, 0.5))];
}

/** Each step takes the best box that is left, in all batches and classes at once, and drops those that it overlaps. */
function nonMaxSuppression(node: OnnxNode): Value {
  const { graph } = node;
  const boxes = shaped(node.input(0), [undefined, undefined, 4], "boxes");
  const scores = shaped(node.input(1), [boxes.shape[0], undefined, boxes.shape[1]], "scores");
  const [batch, classes, count] = scores.shape;
  const limit = size.clamp(node.optional(2) ? ops.sizeOf(node.input(2), "the number of boxes") : 0, 0, count);
  const [mostOverlap, leastScore] = [3, 4].map((index) => node.optional(index) && ops.reshape(node.input(index), []));
  const [lows, highs] = edgesOf(boxes, node.flag("center_point_box")).map((edge) => ops.unsqueeze(edge, 1));
  const areaOf = (low: Value, high: Value): Value =>
    ops.mul(
      ...(chunksOf(ops.max(ops.sub(high, low), 0), -1, 2).map((side) => ops.squeeze(side, [-1])) as [Value, Value]),
    );
  const eligible = leastScore ? ops.greater(scores, leastScore) : ops.equal(scores, scores);
  const {
    collected: [chosen],
  } = repeat(graph, limit, [eligible], (_, [isLeft]) => {
    const top = ops.reduce("max", ops.select(isLeft, scores, -Infinity), [2]);
    const places = ops.iota(graph, count);
    const best = ops.reduce("min", ops.select(ops.and(isLeft, ops.equal(scores, top)), places, count), [2]);
    const at = ops.unsqueeze(ops.min(best, size.sub(count, 1)), 3);
    const [low, high] = [lows, highs].map((edge) =>
      ops.gather(ops.squeeze(edge, [1]), [0, at, 3], [batch, classes, 1, 2]),
    );
    const shared = areaOf(ops.max(low, lows), ops.min(high, highs));
    const overlap = ops.div(shared, ops.sub(ops.add(areaOf(low, high), areaOf(lows, highs)), shared));
    const stays = ops.and(isLeft, ops.not(ops.or(ops.greater(overlap, mostOverlap ?? 0), ops.equal(places, best))));
    return {
      carried: [stays],
      collected: [ops.squeeze(best, [2])],
      goesOn: ops.sizeOf(ops.reduce("max", stays), "whether a box is left"),
    };
  });
  const ordered = ops.moveAxis(chosen, 0, 2);
  const found = ops.indicesWhere(ops.less(ordered, count));
  const owners = ops.sliceAxis(coordinatesOf(found, ordered.shape), 0, 0, 2);
  return ops.transpose(ops.concat([owners, ops.unsqueeze(ops.take(flattened(ordered), 0, found), 0)], 0), [1, 0]);
}

export const SELECTION: Operators = {
  Compress: operator("axis", (node) => {
    const x = node.has("axis") ? node.input(0) : flattened(node.input(0));
    const axis = ops.checkAxis(node.int("axis", 0), x.rank);
    return ops.take(
      x,
      axis,
      ops.indicesWhere(
        ops.sliceAxis(ranked(node.input(1), 1, "condition"), 0, 0, size.min(node.input(1).shape[0], x.shape[axis])),
      ),
    );
  }),
  NonMaxSuppression: operator("center_point_box", nonMaxSuppression),
  NonZero: operator("", (node) => {
    const x = ops.withRank(node.input(0), Math.max(node.input(0).rank, 1));
    return coordinatesOf(ops.indicesWhere(ops.cast(x, "i1")), x.shape);
  }),
  // The result is sorted whether that is asked for or not.
  TopK: operator("axis k largest sorted", topK),
  Unique: operator("axis sorted", unique),
};
