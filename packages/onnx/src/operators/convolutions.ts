// ONNX has the channels second, and the graph has them last. The transposes between two of these operators cancel.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value, type Window } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { activation } from "./activations.ts";
import { shapeIn } from "./constants.ts";
import { normOf, perChannel } from "./normalization.ts";
import { allOf, checkedNaturals, divided, flattened, isWithin, ranked, shaped, sumOf } from "./operands.ts";
import { argExtreme } from "./reductions.ts";

export const WINDOW_ATTRIBUTES = "auto_pad dilations kernel_shape pads strides";

export function channelsLast(x: Value): Value {
  if (x.rank < 3) throw ops.invalid(`its input must have rank 3 or more, but has rank ${x.rank}`);
  return ops.moveAxis(x, 1, -1);
}

export const channelsFirst = (x: Value): Value => ops.moveAxis(x, -1, 1);

function listFor(node: OnnxNode, name: string, length: number, otherwise: number, least: number): number[] {
  const given = node.ints(name, []);
  if (given.length > 0 && given.length !== length)
    throw ops.invalid(`its ${name} must have ${length} values, but has ${given.length}`);
  if (given.some((each) => each < least || each >= 2 ** 31))
    throw ops.invalid(`its ${name} has a value that is out of range: [${given.join(", ")}]`);
  return given.length > 0 ? given : Array<number>(length).fill(otherwise);
}

const autoPadOf = (node: OnnxNode): string =>
  node.string("auto_pad", "") ? node.choice("auto_pad", ["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]) : "NOTSET";

/** An odd element goes to the end for SAME_UPPER, and else to the start. */
function splitPads(node: OnnxNode, totals: readonly Size[]): Pick<Window, "padsBefore" | "padsAfter"> {
  const smaller = totals.map((total) => size.div(total, 2));
  const larger = totals.map((total, axis) => size.sub(total, smaller[axis]));
  return autoPadOf(node) === "SAME_UPPER"
    ? { padsBefore: smaller, padsAfter: larger }
    : { padsBefore: larger, padsAfter: smaller };
}

function statedWindow(node: OnnxNode, rank: number): Window {
  const pads = autoPadOf(node) === "VALID" ? Array<number>(2 * rank).fill(0) : listFor(node, "pads", 2 * rank, 0, 0);
  const [strides, dilations] = ["strides", "dilations"].map((name) => listFor(node, name, rank, 1, 1));
  return { strides, dilations, padsBefore: pads.slice(0, rank), padsAfter: pads.slice(rank) };
}

/** Of a convolution or a pooling over `space`. */
export function windowOf(node: OnnxNode, space: readonly Size[], sizes: readonly Size[]): Window {
  if (sizes.length !== space.length)
    throw ops.invalid(
      `its window has ${sizes.length} dimensions, but its input has ${space.length} after the channels`,
    );
  const window = statedWindow(node, space.length);
  if (!autoPadOf(node).startsWith("SAME")) return window;
  const totals = space.map((length, axis) => {
    const stride = window.strides[axis];
    const covered = size.add(
      size.mul(size.sub(size.ceilDiv(length, stride), 1), stride),
      ops.extentOf(sizes[axis], window.dilations[axis]),
    );
    return size.max(size.sub(covered, length), 0);
  });
  return { ...window, ...splitPads(node, totals) };
}

function windowSizesOf(node: OnnxNode, weights: Value): Size[] {
  const sizes = weights.shape.slice(2);
  const stated = node.ints("kernel_shape", []);
  if (stated.length > 0 && stated.length !== sizes.length)
    throw ops.invalid("its kernel_shape does not fit the rank of its weights");
  stated.forEach((each, axis) =>
    ops.checkEqual(node.graph, sizes[axis], each, `its kernel_shape and dimension ${axis + 2} of its weights`),
  );
  return weights.shape.slice(2);
}

/** x and the weights are laid out as ONNX has them, and so is the result. */
export function conv(node: OnnxNode, x: Value, weights: Value, bias: Value | undefined): Value {
  const [input, window] = [channelsLast(ops.widen(x)), windowOf(node, x.shape.slice(2), windowSizesOf(node, weights))];
  const filters = ops.transpose(ops.widen(weights), [...ops.axesOf(weights.rank).slice(2), 1, 0]);
  const result = channelsFirst(ops.conv(input, filters, window, node.int("group", 1)));
  return ops.cast(bias ? ops.add(result, perChannel(bias, result)) : result, x.dtype);
}

function convTranspose(node: OnnxNode): Value {
  const [x, weights] = node.tensors(2).map(ops.widen);
  const [input, space, sizes] = [channelsLast(x), x.shape.slice(2), windowSizesOf(node, weights)];
  if (sizes.length !== space.length)
    throw ops.invalid(`its weights have rank ${weights.rank}, but its input has rank ${x.rank}`);
  let window = statedWindow(node, space.length);
  const extra = listFor(node, "output_padding", space.length, 0, 0);
  if (node.has("output_shape") || autoPadOf(node).startsWith("SAME")) {
    const stated = node.ints("output_shape", []).slice(-space.length);
    const totals = space.map((length, axis) => {
      const stride = window.strides[axis];
      const whole = size.sum([
        size.mul(size.sub(length, 1), stride),
        extra[axis],
        ops.extentOf(sizes[axis], window.dilations[axis]),
      ]);
      return size.sub(whole, stated[axis] ?? size.mul(length, stride));
    });
    // A result that is larger than the windows cover grows at its end.
    const { padsBefore } = splitPads(
      node,
      totals.map((total) => size.max(total, 0)),
    );
    window = { ...window, padsBefore, padsAfter: totals.map((total, axis) => size.sub(total, padsBefore[axis])) };
  }
  window = { ...window, padsAfter: window.padsAfter.map((pad, axis) => size.sub(pad, extra[axis])) };
  const filters = ops.transpose(weights, [...ops.axesOf(weights.rank).slice(2), 0, 1]);
  const result = channelsFirst(ops.convTranspose(input, filters, window, node.int("group", 1)));
  return ops.cast(node.optional(2) ? ops.add(result, perChannel(node.input(2), result)) : result, node.input(0).dtype);
}

/** x and the result are laid out as ONNX has them. */
export function pool(node: OnnxNode, fn: "max" | "add" | "average", x: Value): Value {
  const [input, sizes] = [channelsLast(x), node.ints("kernel_shape")];
  const window = windowOf(node, x.shape.slice(2), sizes);
  const mayOverhang = node.flag("ceil_mode") && autoPadOf(node) === "NOTSET";
  return channelsFirst(ops.pool(input, { fn, sizes, window, countsPads: node.flag("count_include_pad"), mayOverhang }));
}

const spaceOf = ({ rank }: Value): number[] => ops.axesOf(rank).slice(2);

/** For each axis of space, where each element of the window lies in the input at each place: [window, places], both flat. */
export function windowPlaces(
  graph: ops.Graph,
  places: readonly Size[],
  sizes: readonly Size[],
  window: Window,
): Value[] {
  const along = (shape: readonly Size[], axis: number, at: number): Value =>
    ops.rem(ops.div(ops.iota(graph, size.product(shape), at, 2), size.product(shape.slice(axis + 1))), shape[axis]);
  return places.map((_, axis) => {
    const start = ops.sub(ops.mul(along(places, axis, 1), window.strides[axis]), window.padsBefore[axis]);
    return ops.add(start, ops.mul(along(sizes, axis, 0), window.dilations[axis]));
  });
}

const flatIndexOf = (coordinates: readonly Value[], space: readonly Size[]): Value =>
  sumOf(coordinates.map((each, axis) => ops.mul(each, size.product(space.slice(axis + 1)))));

/** The flat index in x of the first element of each window that equals its maximum. */
function indicesOfMaxima(node: OnnxNode, x: Value, maxima: Value): Value {
  const [[batch, channels, ...space], sizes] = [x.shape, node.ints("kernel_shape")];
  const planes = size.mul(batch, channels);
  const coordinates = windowPlaces(x.graph, maxima.shape.slice(2), sizes, windowOf(node, space, sizes));
  const isInside = allOf(coordinates.map((each, axis) => isWithin(each, space[axis])));
  const places = ops.select(isInside, flatIndexOf(coordinates, space), 0);
  const elements = ops.take(ops.reshape(x, [planes, size.product(space)]), 1, places);
  const isMaximum = ops.equal(elements, ops.reshape(maxima, [planes, 1, places.shape[1]]));
  const first = argExtreme("max", ops.cast(ops.and(isInside, ops.or(isMaximum, ops.isNaN(elements))), "i32"), 1, false);
  const stated = node.flag("storage_order") ? flatIndexOf(coordinates.toReversed(), space.toReversed()) : places;
  const chosen = ops.gather(stated, [first, 2], first.shape);
  return ops.reshape(ops.add(chosen, ops.mul(ops.iota(x.graph, planes, 0, 3), size.product(space))), maxima.shape);
}

function maxUnpool(node: OnnxNode): Value {
  const x = node.input(0);
  const sizes = node.ints("kernel_shape");
  const { strides, padsBefore, padsAfter } = windowOf(node, x.shape.slice(2), sizes);
  const usual = sizes.map((length, axis) => {
    const whole = size.add(size.mul(size.sub(x.shape[axis + 2], 1), strides[axis]), length);
    return ops.checkedSize(
      x.graph,
      size.sub(whole, size.add(padsBefore[axis], padsAfter[axis])),
      `dimension ${axis + 2}`,
    );
  });
  const shape = node.optional(2) ? shapeIn(node, 2, x.rank) : [...x.shape.slice(0, 2), ...usual];
  const indices = checkedNaturals(
    flattened(shaped(node.input(1), x.shape, "indices")),
    size.product(shape),
    "the result",
  );
  const zeros = ops.full(x.graph, x.dtype, [size.product(shape), 1], 0);
  return ops.reshape(ops.scatterRows(zeros, indices, ops.unsqueeze(flattened(x), 1)), shape);
}

function columnsToImage(columns: Value, node: OnnxNode): Value {
  const { graph, dtype } = ranked(columns, 3, "input");
  const likelyRank = node.declaredRank && node.declaredRank - 2;
  const [space, sizes] = [shapeIn(node, 1, likelyRank), shapeIn(node, 2, likelyRank)];
  const window = windowOf(node, space, sizes);
  const places = ops.placesOf(ops.full(graph, dtype, [1, ...space, 1], 0), sizes, window, false);
  const [batch, channels] = [columns.shape[0], divided(graph, columns.shape[1], size.product(sizes))];
  shaped(columns, [batch, undefined, size.product(places)], "input");
  // What falls on the padding goes to one more row.
  const [coordinates, pixels, planes] = [
    windowPlaces(graph, places, sizes, window),
    size.product(space),
    size.mul(batch, channels),
  ];
  const rows = flattened(
    ops.select(
      allOf(coordinates.map((each, axis) => isWithin(each, space[axis]))),
      flatIndexOf(coordinates, space),
      pixels,
    ),
  );
  const updates = ops.transpose(ops.reshape(columns, [planes, rows.shape[0]]), [1, 0]);
  const sums = ops.scatterRows(ops.full(graph, dtype, [size.add(pixels, 1), planes], 0), rows, updates, "add");
  return ops.reshape(ops.transpose(ops.sliceAxis(sums, 0, 0, pixels), [1, 0]), [batch, channels, ...space]);
}

const orderOf = (node: OnnxNode): number => (node.opset < 2 ? node.float("p", 2) : node.int("p", 2));

export const CONVOLUTIONS: Operators = {
  AveragePool: operator(`${WINDOW_ATTRIBUTES} ceil_mode count_include_pad`, (node) =>
    pool(node, "average", node.input(0)),
  ),
  Col2Im: activation("dilations pads strides", columnsToImage),
  Conv: operator(`${WINDOW_ATTRIBUTES} group`, (node) => conv(node, node.input(0), node.input(1), node.optional(2))),
  ConvTranspose: operator(`${WINDOW_ATTRIBUTES} group output_padding output_shape`, convTranspose),
  GlobalAveragePool: operator("", (node) => ops.mean(node.input(0), spaceOf(node.input(0)))),
  GlobalLpPool: activation("p", (x, node) =>
    normOf(x, orderOf(node), (powers) => ops.reduce("add", powers, spaceOf(x))),
  ),
  GlobalMaxPool: operator("", (node) => ops.reduce("max", node.input(0), spaceOf(node.input(0)))),
  LpPool: activation(`${WINDOW_ATTRIBUTES} ceil_mode p`, (x, node) =>
    normOf(x, orderOf(node), (powers) => pool(node, "add", powers)),
  ),
  MaxPool: operator(`${WINDOW_ATTRIBUTES} ceil_mode storage_order`, (node) => {
    const maxima = pool(node, "max", node.input(0));
    return node.wants(1) ? [maxima, indicesOfMaxima(node, node.input(0), maxima)] : maxima;
  }),
  MaxUnpool: operator("kernel_shape pads strides", maxUnpool),
};
