// Resizing, one axis after another. Coordinates are computed in f32, as onnxruntime does.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";

import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { isWithin, leading, shaped, sliceAt, sumOf } from "./operands.ts";

interface Stretch {
  readonly axis: number;
  readonly length: Size;
  /** A scalar. */
  readonly scale: Value;
  /** Its place among the node's axes. */
  readonly index: number;
}

const TRANSFORMS = [
  "half_pixel",
  "half_pixel_symmetric",
  "pytorch_half_pixel",
  "align_corners",
  "asymmetric",
  "tf_half_pixel_for_nn",
  "tf_crop_and_resize",
] as const;

function scaledLength(length: Size, scale: Value): Size {
  // A scale such as 2 or 0.25 gives a length that the host can compute.
  const steps = (ops.scalarOf(scale) ?? NaN) * 256;
  if (Number.isInteger(steps) && steps > 0) return size.div(size.mul(length, steps), 256);
  ops.failIf(ops.not(ops.greater(scale, 0)), "INVALID_ARGUMENT", "a scale is not above 0");
  return size.max(ops.sizeOf(ops.cast(ops.mul(scale, length), "i64"), "a resized length"), 0);
}

function stretchesOf(node: OnnxNode, x: Value): Stretch[] {
  const { graph } = x;
  const axes = node.ints("axes", ops.axesOf(x.rank)).map((axis) => ops.checkAxis(axis, x.rank));
  const present = (value: Value | undefined): Value | undefined => (value?.shape.includes(0) ? undefined : value);
  const stated = node.floats("scales", []);
  const scales = node.has("scales")
    ? ops.constant(graph, "f32", [stated.length], stated)
    : present(node.optional(node.opset < 11 ? 1 : 2));
  const given = present(node.optional(3)) ?? scales;
  if (!given) throw ops.invalid("it has neither scales nor sizes");
  ops.checkEqual(graph, size.product(given.shape), axes.length, "the numbers of axes and of scales or sizes");
  const list = ops.reshape(given, [axes.length]);
  if (given === scales) {
    return axes.map((axis, index) => {
      const scale = ops.cast(ops.reshape(ops.sliceAxis(list, 0, index, 1), []), "f32");
      return { axis, index, scale, length: scaledLength(x.shape[axis], scale) };
    });
  }
  const policy = node.choice("keep_aspect_ratio_policy", ["stretch", "not_larger", "not_smaller"]);
  const stretches = ops.sizesOf(list, '"sizes"').map((each, index) => {
    const [axis, length] = [axes[index], ops.checkedSize(graph, each, "a resized length")];
    const scale = size.same(length, x.shape[axis])
      ? ops.scalar(graph, "f32", 1)
      : ops.div(ops.scalar(graph, "f32", length), x.shape[axis]);
    return { axis, index, length, scale };
  });
  if (policy === "stretch") return stretches;
  const scale = stretches
    .map((each) => each.scale)
    .reduce((a, b) => (policy === "not_larger" ? ops.min : ops.max)(a, b));
  return stretches.map(({ axis, index }) => {
    const rounded = ops.cast(ops.add(ops.mul(scale, x.shape[axis]), 0.5), "i64");
    return { axis, index, scale, length: size.max(ops.sizeOf(rounded, "a resized length"), 0) };
  });
}

/** As `placesOf`, for a part of the input that the node's roi gives as fractions. */
function croppedPlacesOf(node: OnnxNode, from: Size, { length, index }: Stretch): Value {
  const count = node.ints("axes", ops.axesOf(node.input(0).rank)).length;
  const [start, end] = [index, count + index].map((at) =>
    ops.cast(sliceAt(shaped(node.input(1), [2 * count], "roi"), 0, at), "f32"),
  );
  const [last, steps] = [size.sub(from, 1), size.sub(length, 1)];
  const spans = ops.mul(ops.mul(ops.cast(ops.iota(node.graph, length), "f32"), ops.sub(end, start)), last);
  const places = ops.add(ops.mul(start, last), ops.div(spans, size.max(steps, 1)));
  return ops.select(
    ops.scalar(node.graph, "i1", size.less(1, length)),
    places,
    ops.mul(ops.mul(ops.add(start, end), 0.5), last),
  );
}

/** For each index of the result, its place in the input. */
function placesOf(transform: (typeof TRANSFORMS)[number], from: Size, { length, scale }: Stretch): Value {
  const { graph } = scale;
  const indices = ops.cast(ops.iota(graph, length), "f32");
  const centered = ops.div(ops.add(indices, 0.5), scale);
  if (transform === "asymmetric") return ops.div(indices, scale);
  if (transform === "tf_half_pixel_for_nn") return centered;
  if (transform === "align_corners")
    return ops.div(ops.mul(indices, size.sub(from, 1)), size.max(size.sub(length, 1), 1));
  const places = ops.sub(centered, 0.5);
  if (transform === "pytorch_half_pixel") return ops.mul(places, size.less(1, length));
  if (transform === "half_pixel") return places;
  const adjustment = ops.div(length, ops.mul(scale, from));
  return ops.add(ops.mul(ops.sub(1, adjustment), ops.div(ops.scalar(graph, "f32", from), 2)), places);
}

function nearestOf(node: OnnxNode, places: Value, scale: Value): Value {
  const [down, up] = [ops.math("floor", places), ops.math("ceil", places)];
  if (node.opset < 11) return ops.select(ops.less(scale, 1), up, down);
  const mode = node.choice("nearest_mode", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]);
  if (mode === "floor" || mode === "ceil") return mode === "floor" ? down : up;
  return ops.select((mode === "round_prefer_floor" ? ops.lessOrEqual : ops.less)(ops.sub(places, down), 0.5), down, up);
}

/** Of a pixel at a distance of up to 2. */
export function cubicWeight(distance: Value, a: number): Value {
  const polynomial = (first: number, ...others: number[]): Value =>
    others.reduce(
      (sofar, each) => ops.add(ops.mul(sofar, distance), each),
      ops.scalar(distance.graph, distance.dtype, first),
    );
  return ops.select(
    ops.lessOrEqual(distance, 1),
    polynomial(a + 2, -(a + 3), 0, 1),
    polynomial(a, -5 * a, 8 * a, -4 * a),
  );
}

const pixelsAt = (x: Value, axis: number, places: Value): Value =>
  ops.take(x, axis, ops.clamp(ops.cast(places, "i64"), 0, size.sub(x.shape[axis], 1)));

function interpolate(node: OnnxNode, isCubic: boolean, x: Value, { axis, scale }: Stretch, places: Value): Value {
  const { graph } = x;
  const support = isCubic ? 2 : 1;
  // Against aliasing, the filter widens by as much as the image shrinks.
  const narrowing = node.flag("antialias") ? ops.min(scale, 1) : ops.scalar(graph, "f32", 1);
  const reach = size.clamp(
    ops.sizeOf(ops.cast(ops.math("ceil", ops.div(support, narrowing)), "i64"), "the filter's reach"),
    1,
    ops.HUGE_SIZE,
  );
  const column = ops.unsqueeze(places, 1);
  const taps = ops.add(
    ops.math("floor", column),
    ops.cast(ops.sub(ops.iota(graph, size.mul(reach, 2)), size.sub(reach, 1)), "f32"),
  );
  const distances = ops.min(ops.mul(ops.abs(ops.sub(taps, column)), narrowing), support);
  let weights = isCubic ? cubicWeight(distances, node.float("cubic_coeff_a", -0.75)) : ops.sub(1, distances);
  if (node.flag("exclude_outside")) weights = ops.select(isWithin(taps, x.shape[axis]), weights, 0);
  if (node.flag("exclude_outside") || node.flag("antialias"))
    weights = ops.div(weights, ops.reduce("add", weights, [1]));
  const weighted = (at: Value, by: Value): Value =>
    ops.mul(pixelsAt(x, axis, at), leading(ops.cast(by, x.dtype), by.rank + x.rank - axis - 1));
  if (reach !== support) return ops.squeeze(ops.reduce("add", weighted(taps, weights), [axis + 1]), [axis + 1]);
  return sumOf(ops.axesOf(2 * support).map((tap) => weighted(sliceAt(taps, 1, tap), sliceAt(weights, 1, tap))));
}

function resize(node: OnnxNode): Value {
  const given = node.input(0);
  const mode = node.choice("mode", ["nearest", "linear", "bilinear", "cubic"]);
  const transform = node.opset < 11 ? "asymmetric" : node.choice("coordinate_transformation_mode", TRANSFORMS);
  const crops = transform === "tf_crop_and_resize";
  let x = mode === "nearest" || given.dtype === "f64" ? given : ops.cast(given, "f32");
  let isOutside = ops.scalar(x.graph, "i1", 0);
  for (const stretch of stretchesOf(node, x)) {
    const { axis, length, scale } = stretch;
    const from = x.shape[axis];
    if (!crops && ops.scalarOf(scale) === 1 && size.same(from, length)) continue;
    ops.check(
      x.graph,
      size.or(size.less(0, from), size.equal(length, 0)),
      `dimension ${axis} is empty, and cannot grow`,
    );
    const places = crops ? croppedPlacesOf(node, from, stretch) : placesOf(transform, from, stretch);
    if (crops)
      isOutside = ops.or(
        isOutside,
        ops.alongAxis(ops.or(ops.less(places, 0), ops.less(size.sub(from, 1), places)), axis, x.rank),
      );
    x =
      mode === "nearest"
        ? pixelsAt(x, axis, nearestOf(node, places, scale))
        : interpolate(node, mode === "cubic", x, stretch, places);
  }
  const result = ops.select(isOutside, node.float("extrapolation_value", 0), x);
  if (ops.isFloat(given.dtype) || mode === "nearest") return ops.cast(result, given.dtype);
  // onnxruntime cuts the fraction of an integer off, except with these filters.
  const rounds = mode === "cubic" || node.flag("antialias");
  return ops.cast(ops.clamp(rounds ? ops.math("round", result) : result, ...ops.rangeOf(given.dtype)), given.dtype);
}

export const RESIZING: Operators = {
  Resize: operator(
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
    resize,
  ),
  Upsample: operator("mode scales", resize),
};
