// ONNX has the channels second, and the graph has them last. The transposes between two of these operators cancel.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value, type Window } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { perChannel } from "./normalization.ts";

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

export const CONVOLUTIONS: Operators = {
  AveragePool: operator(`${WINDOW_ATTRIBUTES} ceil_mode count_include_pad`, (node) =>
    pool(node, "average", node.input(0)),
  ),
  Conv: operator(`${WINDOW_ATTRIBUTES} group`, (node) => conv(node, node.input(0), node.input(1), node.optional(2))),
  ConvTranspose: operator(`${WINDOW_ATTRIBUTES} group output_padding output_shape`, convTranspose),
  GlobalAveragePool: operator("", (node) => ops.mean(node.input(0), spaceOf(node.input(0)))),
  GlobalMaxPool: operator("", (node) => ops.reduce("max", node.input(0), spaceOf(node.input(0)))),
  MaxPool: operator(`${WINDOW_ATTRIBUTES} ceil_mode storage_order`, (node) => pool(node, "max", node.input(0))),
};
