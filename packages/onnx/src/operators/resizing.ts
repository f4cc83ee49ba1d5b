// Resizing, one axis after another. Coordinates are computed in f32, as onnxruntime does.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";

interface Stretch {
  readonly axis: number;
  readonly length: Size;
  /** A scalar. */
  readonly scale: Value;
}

const TRANSFORMS = [
  "half_pixel",
  "half_pixel_symmetric",
  "pytorch_half_pixel",
  "align_corners",
  "asymmetric",
  "tf_half_pixel_for_nn",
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
      return { axis, scale, length: scaledLength(x.shape[axis], scale) };
    });
  }
  node.choice("keep_aspect_ratio_policy", ["stretch"]);
  return ops.sizesOf(list, '"sizes"').map((each, index) => {
    const [axis, length] = [axes[index], ops.checkedSize(graph, each, "a resized length")];
    const scale = size.same(length, x.shape[axis])
      ? ops.scalar(graph, "f32", 1)
      : ops.div(ops.scalar(graph, "f32", length), x.shape[axis]);
    return { axis, length, scale };
  });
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

function cubicWeight(distance: Value, isNear: boolean, a: number): Value {
  const coefficients = isNear ? [a + 2, -(a + 3), 0, 1] : [a, -5 * a, 8 * a, -4 * a];
  return coefficients
    .slice(1)
    .reduce(
      (sofar, each) => ops.add(ops.mul(sofar, distance), each),
      ops.scalar(distance.graph, "f32", coefficients[0]),
    );
}

function resizeAxis(node: OnnxNode, mode: string, x: Value, stretch: Stretch): Value {
  const { axis, length, scale } = stretch;
  const from = x.shape[axis];
  const transform = node.opset < 11 ? "asymmetric" : node.choice("coordinate_transformation_mode", TRANSFORMS);
  if (ops.scalarOf(scale) === 1 && size.same(from, length)) return x;
  ops.check(x.graph, size.or(size.less(0, from), size.equal(length, 0)), `dimension ${axis} is empty, and cannot grow`);
  const places = placesOf(transform, from, stretch);
  const at = (place: Value): Value => ops.take(x, axis, ops.clamp(ops.cast(place, "i64"), 0, size.sub(from, 1)));
  if (mode === "nearest") return at(nearestOf(node, places, scale));

  const taps = (mode === "cubic" ? [-1, 0, 1, 2] : [0, 1]).map((offset) => {
    const place = ops.add(ops.math("floor", places), offset);
    const distance = ops.abs(ops.sub(place, places));
    const weight =
      mode === "cubic"
        ? cubicWeight(distance, offset === 0 || offset === 1, node.float("cubic_coeff_a", -0.75))
        : ops.sub(1, distance);
    const isOutside = ops.or(ops.less(place, 0), ops.greaterOrEqual(place, from));
    return { place, weight: node.flag("exclude_outside") ? ops.select(isOutside, 0, weight) : weight };
  });
  const total = node.flag("exclude_outside") ? taps.map(({ weight }) => weight).reduce((a, b) => ops.add(a, b)) : 1;
  const terms = taps.map(({ place, weight }) =>
    ops.mul(at(place), ops.alongAxis(ops.cast(ops.div(weight, total), x.dtype), axis, x.rank)),
  );
  return terms.reduce((a, b) => ops.add(a, b));
}

function resize(node: OnnxNode): Value {
  const given = node.input(0);
  const mode = node.choice("mode", ["nearest", "linear", "bilinear", "cubic"]);
  if (node.flag("antialias")) throw unsupported("antialias=1");
  const x = mode === "nearest" || given.dtype === "f64" ? given : ops.cast(given, "f32");
  return ops.cast(
    stretchesOf(node, x).reduce((sofar, stretch) => resizeAxis(node, mode, sofar, stretch), x),
    given.dtype,
  );
}

export const RESIZING: Operators = {
  Resize: operator(
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
    resize,
  ),
  Upsample: operator("mode scales", resize),
};
