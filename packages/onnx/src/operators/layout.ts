// Operators that cut, join, pad and reorder tensors.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { shapeIn } from "./constants.ts";
import { checkedNaturals, shaped, takeAlong } from "./operands.ts";
import { chosenAxes } from "./shapes.ts";

/** Spreads a list that has a value for each of `axes` over all the axes of x. The default is the first axes. */
export function forEachAxis(
  x: Value,
  axes: readonly Size[] | undefined,
  values: readonly Size[],
  otherwise: Size,
): Size[] {
  if (values.length !== (axes?.length ?? values.length))
    throw ops.invalid(`it has ${axes?.length} axes, but ${values.length} values for them`);
  const choices = (axes ?? ops.axesOf(values.length)).map((axis) => chosenAxes(x.graph, [axis], x.rank));
  return ops.axesOf(x.rank).map((axis) => {
    ops.check(x.graph, size.atMost(size.sum(choices.map((chosen) => chosen[axis])), 1), "an axis is named twice");
    return choices.reduce((sofar, chosen, index) => size.select(chosen[axis], values[index], sofar), otherwise);
  });
}

/** No axis is this long, so an index this far from 0 is past its end. Exporters write 2^31 - 1 as well as 2^63 - 1. */
const isBeyond = (index: Size, sign: number): boolean => typeof index === "number" && index * sign >= 2 ** 31 - 1;

function sliceOfAxis(length: Size, start: Size, end: Size, step: Size): [first: Size, count: Size] {
  const place = (index: Size, low: Size, high: Size): Size => {
    if (!(size.lowerBound(length) >= 2 ** 31 - 1) && (isBeyond(index, 1) || isBeyond(index, -1)))
      return isBeyond(index, 1) ? high : size.min(low, high);
    return size.clamp(size.select(size.isNegative(index), size.add(index, length), index), low, high);
  };
  const last = size.sub(length, 1);
  const [forwards, backwards] = [place(start, 0, length), place(start, 0, last)];
  const spans = [size.sub(backwards, place(end, -1, last)), size.distance(place(end, 0, length), forwards)];
  const isBackwards = size.isNegative(step);
  const [span, stride] = [size.select(isBackwards, spans[0], spans[1]), size.max(step, size.sub(0, step))];
  return [size.select(isBackwards, backwards, forwards), size.ceilDiv(size.max(span, 0), stride)];
}

function slice(node: OnnxNode): Value {
  const x = node.input(0);
  // The four lists have one length, so any that is known gives the others'.
  const lengths = [1, 2, 3, 4].map((index) => node.optional(index)?.shape[0]);
  const likely = lengths.find((each) => typeof each === "number");
  const [starts, ends] = ["starts", "ends"].map(
    (name, index) => node.sizes(index + 1, name, likely) ?? node.list(index + 1, name),
  );
  const axes = node.sizes(3, "axes", starts.length) ?? ops.axesOf(starts.length);
  const steps = forEachAxis(x, axes, node.sizes(4, "steps", starts.length) ?? starts.map(() => 1), 1);
  for (const step of steps) ops.check(x.graph, size.not(size.equal(step, 0)), "a step is 0");
  const [from, to] = [forEachAxis(x, axes, starts, 0), forEachAxis(x, axes, ends, ops.HUGE_SIZE)];
  const parts = x.shape.map((length, axis) => sliceOfAxis(length, from[axis], to[axis], steps[axis]));
  return ops.slice(
    x,
    parts.map(([first]) => first),
    parts.map(([, count]) => count),
    steps,
  );
}

/** Cuts x into pieces of the given lengths. */
export function splitAxis(x: Value, axis: number, given: readonly Size[]): Value[] {
  const lengths = given.map((each, index) => ops.checkedSize(x.graph, each, `the length of part ${index}`));
  ops.checkEqual(x.graph, size.sum(lengths), x.shape[axis], `the parts' lengths together and dimension ${axis}`);
  let start: Size = 0;
  return lengths.map((length) => ops.sliceAxis(x, axis, size.sub((start = size.add(start, length)), length), length));
}

function split(node: OnnxNode): Value[] {
  const x = node.input(0);
  const axis = ops.checkAxis(node.int("axis", 0), x.rank);
  const count = node.outputNames.length;
  const given = node.sizes(1, "split", count);
  if ((given?.length || node.int("num_outputs", count)) !== count)
    throw ops.invalid(`it has ${count} outputs, but another number of parts`);
  if (given?.length) return splitAxis(x, axis, given);
  const each = size.ceilDiv(x.shape[axis], count);
  const lengths = Array<Size>(count).fill(each);
  return splitAxis(
    x,
    axis,
    node.opset < 18 ? lengths : lengths.with(-1, size.sub(x.shape[axis], size.mul(each, count - 1))),
  );
}

/** Pads one axis with elements of its own. */
function padFromWithin(x: Value, axis: number, before: Size, after: Size, mode: "reflect" | "edge" | "wrap"): Value {
  if (before === 0 && after === 0) return x;
  const { graph } = x;
  // A negative pad cuts first.
  const [cutBefore, cutAfter] = [before, after].map((amount) => size.max(size.sub(0, amount), 0));
  const length = size.sub(x.shape[axis], size.add(cutBefore, cutAfter));
  const padded = size.sum([before, x.shape[axis], after]);
  ops.check(
    graph,
    size.or(size.less(0, length), size.equal(padded, 0)),
    `dimension ${axis} has no element to pad with`,
  );
  const places = ops.sub(ops.iota(graph, size.max(padded, 0)), size.max(before, 0));
  const last = size.sub(length, 1);
  const period = size.max(mode === "wrap" ? length : size.mul(last, 2), 1);
  const wrapped = ops.rem(ops.add(ops.rem(places, period), period), period);
  const indices =
    mode === "edge"
      ? ops.clamp(places, 0, last)
      : mode === "wrap"
        ? wrapped
        : ops.min(wrapped, ops.sub(period, wrapped));
  return ops.take(x, axis, ops.add(indices, cutBefore));
}

function pad(node: OnnxNode): Value {
  const x = node.input(0);
  const mode = node.choice("mode", ["constant", "reflect", "edge", "wrap"]);
  const axes = node.sizes(3, "axes") ?? ops.axesOf(x.rank);
  const pads = node.sizes(1, node.has("paddings") ? "paddings" : "pads", 2 * axes.length) ?? node.list(1, '"pads"');
  if (pads.length !== 2 * axes.length) throw ops.invalid(`it needs ${2 * axes.length} pads, but has ${pads.length}`);
  const [before, after] = [pads.slice(0, axes.length), pads.slice(axes.length)].map((half) =>
    forEachAxis(x, axes, half, 0),
  );
  x.shape.forEach((each, axis) =>
    ops.checkedSize(x.graph, size.sum([before[axis], each, after[axis]]), `the padded dimension ${axis}`),
  );
  if (mode !== "constant")
    return ops.axesOf(x.rank).reduce((sofar, axis) => padFromWithin(sofar, axis, before[axis], after[axis], mode), x);
  const given = node.optional(2);
  return ops.pad(
    x,
    before,
    after,
    given && !given.shape.includes(0) ? ops.reshape(given, []) : ops.scalar(x.graph, x.dtype, node.float("value", 0)),
  );
}

function tile(node: OnnxNode): Value {
  const x = node.input(0);
  const repeats = shapeIn(node, 1, x.rank);
  if (repeats.length !== x.rank) throw ops.invalid(`it needs ${x.rank} repeats, but has ${repeats.length}`);
  const spread = ops.repeatTo(
    ops.reshape(
      x,
      x.shape.flatMap((each) => [1, each]),
    ),
    x.shape.flatMap((each, axis) => [repeats[axis], each]),
  );
  return ops.reshape(
    spread,
    x.shape.map((each, axis) => size.mul(each, repeats[axis])),
  );
}

function imageAndBlock(node: OnnxNode): [x: Value, block: number] {
  const [x, block] = [node.input(0), node.int("blocksize")];
  if (x.rank !== 4 || block < 1) throw ops.invalid("it takes a tensor of rank 4, and a blocksize from 1");
  return [x, block];
}

/** Reverses the first elements along one axis: for each index of another, as many as its length says. */
export function reverseSequences(x: Value, lengths: Value, timeAxis: number, batchAxis: number): Value {
  const [times, ends] = [
    ops.iota(x.graph, x.shape[timeAxis], timeAxis, x.rank),
    ops.alongAxis(lengths, batchAxis, x.rank),
  ];
  const sources = ops.select(
    ops.less(times, ends),
    ops.min(ops.sub(ops.sub(ends, 1), times), size.sub(x.shape[timeAxis], 1)),
    times,
  );
  return takeAlong(x, timeAxis, sources);
}

function centerCropPad(node: OnnxNode): Value {
  const x = node.input(0);
  const axes = node.ints("axes", ops.axesOf(x.rank));
  const lengths = forEachAxis(x, axes, shapeIn(node, 1, axes.length), -1);
  const growth = x.shape.map((own, axis) => (lengths[axis] === -1 ? 0 : size.sub(lengths[axis], own)));
  const half = (amount: Size): Size => size.div(size.max(amount, 0), 2);
  const shape = x.shape.map((own, axis) => size.add(own, growth[axis]));
  const kept = ops.slice(
    x,
    growth.map((each) => half(size.sub(0, each))),
    x.shape.map((own, axis) => size.min(own, shape[axis])),
  );
  return ops.insert(ops.full(x.graph, x.dtype, shape, 0), kept, growth.map(half));
}

export const LAYOUT: Operators = {
  CenterCropPad: operator("axes", centerCropPad),
  Concat: operator("axis", (node) => ops.concat(node.tensors(), node.int("axis", node.opset < 4 ? 1 : undefined))),
  DepthToSpace: operator("blocksize mode", (node) => {
    const [x, block] = imageAndBlock(node);
    const [batch, all, height, width] = x.shape;
    const channels = size.div(all, block * block);
    const moved =
      node.choice("mode", ["DCR", "CRD"]) === "DCR"
        ? ops.transpose(ops.reshape(x, [batch, block, block, channels, height, width]), [0, 3, 4, 1, 5, 2])
        : ops.transpose(ops.reshape(x, [batch, channels, block, block, height, width]), [0, 1, 4, 2, 5, 3]);
    return ops.reshape(moved, [batch, channels, size.mul(height, block), size.mul(width, block)]);
  }),
  Pad: operator("mode pads paddings value", pad),
  ReverseSequence: operator("batch_axis time_axis", (node) => {
    const x = node.input(0);
    const [time, batch] = [node.int("time_axis", 0), node.int("batch_axis", 1)].map((axis) =>
      ops.checkAxis(axis, x.rank),
    );
    if (time === batch) throw ops.invalid("its time_axis and batch_axis must differ");
    const lengths = shaped(node.input(1), [x.shape[batch]], "sequence_lens");
    return reverseSequences(
      x,
      checkedNaturals(lengths, size.add(x.shape[time], 1), "the lengths that fit"),
      time,
      batch,
    );
  }),
  Slice: operator("starts ends axes", slice),
  SpaceToDepth: operator("blocksize mode", (node) => {
    const [x, block] = imageAndBlock(node);
    const [batch, channels] = x.shape;
    const [height, width] = x.shape.slice(2).map((each) => size.div(each, block));
    const order = node.choice("mode", ["DCR", "CRD"]) === "DCR" ? [0, 3, 5, 1, 2, 4] : [0, 1, 3, 5, 2, 4];
    const moved = ops.transpose(ops.reshape(x, [batch, channels, height, block, width, block]), order);
    return ops.reshape(moved, [batch, size.mul(channels, block * block), height, width]);
  }),
  Split: operator("axis split num_outputs", split),
  Tile: operator("", tile),
  Transpose: operator("perm", (node) =>
    ops.transpose(node.input(0), node.ints("perm", ops.axesOf(node.input(0).rank).reverse())),
  ),
  Trilu: operator("upper", (node) => {
    const x = node.input(0);
    if (x.rank < 2) throw ops.invalid(`its input must have rank 2 or more, but has rank ${x.rank}`);
    const [rows, columns] = x.shape.slice(-2).map((each, axis) => ops.iota(x.graph, each, axis, 2));
    const [diagonal, k] = [ops.sub(columns, rows), ops.reshape(node.optional(1) ?? ops.scalar(x.graph, "i64", 0), [])];
    return ops.select(node.flag("upper", true) ? ops.lessOrEqual(k, diagonal) : ops.lessOrEqual(diagonal, k), x, 0);
  }),
};
