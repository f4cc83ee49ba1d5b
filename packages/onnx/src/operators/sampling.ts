// Operators that read an image between its pixels.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { sign } from "./arithmetic.ts";
import { shapeIn } from "./constants.ts";
import { windowOf, windowPlaces } from "./convolutions.ts";
import { perChannel } from "./normalization.ts";
import {
  allOf,
  checkedNaturals,
  checkLeastRank,
  chunksOf,
  divided,
  isWithin,
  leading,
  ranked,
  shaped,
  sliceAt,
  sumOf,
} from "./operands.ts";
import { cubicWeight } from "./resizing.ts";

/** A whole place along one axis, as a float, and how much it counts. Outside the image there are zeros. */
interface Tap {
  readonly place: Value;
  readonly weight: Value;
}

function linearTaps(place: Value): Tap[] {
  const below = ops.math("floor", place);
  const fraction = ops.sub(place, below);
  return [
    { place: below, weight: ops.sub(1, fraction) },
    { place: ops.add(below, 1), weight: fraction },
  ];
}

/** The weighted pixels for each choice of one tap on each of the last axes of x. `first` is for its other axes. */
function tapped(x: Value, first: readonly (number | Value)[], taps: readonly Tap[][], shape: readonly Size[]): Value[] {
  const space = x.shape.slice(first.length);
  ops.check(
    x.graph,
    size.or(size.less(0, size.product(space)), size.equal(size.product(shape), 0)),
    "its image is empty",
  );
  const choices = taps.reduce<Tap[][]>(
    (sofar, own) => sofar.flatMap((chosen) => own.map((tap) => [...chosen, tap])),
    [[]],
  );
  return choices.map((chosen) => {
    const areInside = chosen.map(({ place }, axis) => isWithin(place, space[axis]));
    const indices = chosen.map(({ place }, axis) =>
      ops.min(ops.cast(ops.select(areInside[axis], place, 0), "i64"), size.sub(space[axis], 1)),
    );
    const pixels = ops.select(allOf(areInside), ops.gather(x, [...first, ...indices], shape), 0);
    return ops.mul(
      pixels,
      chosen.map(({ weight }) => weight).reduce((a, b) => ops.mul(a, b)),
    );
  });
}

function gridTaps(node: OnnxNode, coordinate: Value, length: Size): Tap[] {
  const mode = node.choice("mode", ["linear", "bilinear", "nearest", "cubic", "bicubic"]);
  const padding = node.choice("padding_mode", ["zeros", "border", "reflection"]);
  const [last, alignsCorners] = [size.sub(length, 1), node.flag("align_corners")];
  const [margin, span] = alignsCorners ? [0, last] : [0.5, length];
  function padded(place: Value): Value {
    if (padding !== "reflection") return padding === "border" ? ops.clamp(place, 0, last) : place;
    const [distance, period] = [ops.abs(ops.add(place, margin)), size.max(size.mul(span, 2), 1)];
    const phase = ops.sub(distance, ops.mul(ops.math("floor", ops.div(distance, period)), period));
    return ops.clamp(ops.sub(ops.min(phase, ops.sub(period, phase)), margin), 0, last);
  }
  const place = ops.sub(ops.mul(ops.mul(ops.add(coordinate, 1), 0.5), span), margin);
  if (mode === "nearest")
    return [{ place: padded(ops.math("round", place)), weight: ops.scalar(place.graph, place.dtype, 1) }];
  if (mode.endsWith("linear")) return linearTaps(place).map((tap) => ({ ...tap, place: padded(tap.place) }));
  return [-1, 0, 1, 2].map((offset) => {
    const whole = ops.add(ops.math("floor", place), offset);
    return { place: padded(whole), weight: cubicWeight(ops.abs(ops.sub(whole, place)), -0.75) };
  });
}

function gridSample(node: OnnxNode): Value {
  const given = checkLeastRank(node.input(0), 3, "X");
  const x = given.dtype === "f64" ? given : ops.cast(given, "f32");
  const [batch, channels, ...space] = x.shape;
  if (space.length > 3) throw unsupported("GridSample in more than 3 dimensions");
  const grid = ops.cast(shaped(node.input(1), [batch, ...space.map(() => undefined), space.length], "grid"), x.dtype);
  // The grid names the last axis first.
  const taps = space.map((length, axis) =>
    gridTaps(node, ops.unsqueeze(sliceAt(grid, -1, space.length - 1 - axis), 1), length),
  );
  return ops.cast(sumOf(tapped(x, [0, 1], taps, [batch, channels, ...grid.shape.slice(1, -1)])), given.dtype);
}

function affineGrid(node: OnnxNode): Value {
  const { graph } = node;
  const [batch, , ...space] = shapeIn(node, 1);
  const theta = ops.widen(shaped(node.input(0), [batch, space.length, space.length + 1], "theta"));
  const column = (index: number): Value =>
    ops.reshape(sliceAt(theta, 2, index), [batch, ...space.map(() => 1), space.length]);
  const terms = space.map((length, axis) => {
    const twice = ops.mul(ops.cast(ops.iota(graph, length, axis + 1, space.length + 2), theta.dtype), 2);
    const places = node.flag("align_corners")
      ? ops.div(twice, size.max(size.sub(length, 1), 1))
      : ops.div(ops.add(twice, 1), length);
    return ops.mul(ops.sub(places, 1), column(space.length - 1 - axis));
  });
  return ops.cast(sumOf([...terms, column(space.length)]), node.input(0).dtype);
}

/** Combines what `sample` gives for each place in a grid of the most samples that any bin has along its two axes. */
function overSamples(counts: readonly Value[], start: Value, sample: (sofar: Value, steps: Size[]) => Value): Value {
  const [rows, columns] = counts.map((count) =>
    size.max(ops.sizeOf(ops.reduce("max", ops.cast(count, "i64")), "the number of samples in a bin"), 0),
  );
  const [result] = ops.loop(start.graph, rows, [start], (row, outer) => ({
    carried: ops.loop(start.graph, columns, outer, (column, [sofar]) => ({ carried: [sample(sofar, [row, column])] })),
  }));
  return result;
}

/** For the vertical axis and then the horizontal one, the start and the end of regions [n, 4], as [n, 1, 1, 1]. */
function spansOf(regions: Value): Value[][] {
  const [left, top, right, bottom] = chunksOf(regions, 1, 4).map((edge) => leading(edge, 4));
  return [
    [top, bottom],
    [left, right],
  ];
}

function roiAlign(node: OnnxNode): Value {
  const { graph } = node;
  const x = ranked(ops.widen(node.input(0)), 4, "X");
  const regions = ops.widen(shaped(node.input(1), [undefined, 4], "rois"));
  const images = leading(
    checkedNaturals(shaped(node.input(2), [regions.shape[0]], "batch_indices"), x.shape[0], "the batch"),
    4,
  );
  const bins = ["output_height", "output_width"].map((name) => ops.checkedSize(graph, node.int(name, 1), name));
  const isShifted =
    node.opset >= 16 &&
    node.choice("coordinate_transformation_mode", ["half_pixel", "output_half_pixel"]) === "half_pixel";
  const [takesMax, ratio] = [node.choice("mode", ["avg", "max"]) === "max", node.int("sampling_ratio", 0)];
  ops.failIf(ops.not(ops.less(ops.abs(regions), Infinity)), "INVALID_ARGUMENT", "a region is not finite");
  const scaled = ops.mul(ops.select(ops.less(ops.abs(regions), Infinity), regions, 0), node.float("spatial_scale", 1));
  const axes = spansOf(ops.sub(scaled, isShifted ? 0.5 : 0)).map(([start, end], axis) => {
    const bin = ops.div(ops.max(ops.sub(end, start), isShifted ? -Infinity : 1), bins[axis]);
    const count = ratio > 0 ? ops.scalar(graph, x.dtype, ratio) : ops.max(ops.math("ceil", bin), 0);
    return {
      bin,
      count,
      first: ops.add(start, ops.mul(ops.cast(ops.iota(graph, bins[axis], axis + 2, 4), x.dtype), bin)),
    };
  });
  const shape = [regions.shape[0], x.shape[1], ...bins];
  const pooled = overSamples(
    axes.map(({ count }) => count),
    ops.full(graph, x.dtype, shape, takesMax ? -Infinity : 0),
    (sofar, steps) => {
      const places = axes.map(({ first, bin, count }, axis) =>
        ops.add(first, ops.div(ops.mul(ops.add(ops.scalar(graph, x.dtype, steps[axis]), 0.5), bin), count)),
      );
      const isNear = allOf(
        places.map((place, axis) => ops.and(ops.lessOrEqual(-1, place), ops.lessOrEqual(place, x.shape[axis + 2]))),
      );
      const terms = tapped(
        x,
        [images, 1],
        places.map((place, axis) => linearTaps(ops.clamp(place, 0, size.sub(x.shape[axis + 2], 1)))),
        shape,
      );
      const combine = takesMax ? ops.max : ops.add;
      const combined = combine(
        sofar,
        ops.select(
          isNear,
          terms.reduce((a, b) => combine(a, b)),
          0,
        ),
      );
      return ops.select(allOf(axes.map(({ count }, axis) => ops.less(steps[axis], count))), combined, sofar);
    },
  );
  const count = ops.mul(axes[0].count, axes[1].count);
  return ops.cast(ops.select(ops.less(0, count), takesMax ? pooled : ops.div(pooled, count), 0), node.input(0).dtype);
}

function maxRoiPool(node: OnnxNode): Value {
  const { graph } = node;
  const x = ranked(ops.widen(node.input(0)), 4, "X");
  const regions = ops.widen(shaped(node.input(1), [undefined, 5], "rois"));
  const images = leading(checkedNaturals(ops.cast(sliceAt(regions, 1, 0), "i64"), x.shape[0], "the batch"), 4);
  const bins = node.ints("pooled_shape");
  if (bins.length !== 2 || bins.some((each) => each < 1))
    throw ops.invalid("its pooled_shape must have two sizes from 1");
  const scaled = ops.mul(ops.sliceAxis(regions, 1, 1, 4), node.float("spatial_scale", 1));
  const rounded = ops.mul(ops.math("floor", ops.add(ops.abs(scaled), 0.5)), sign(scaled));
  const axes = spansOf(rounded).map(([start, end], axis) => {
    const bin = ops.div(ops.max(ops.add(ops.sub(end, start), 1), 1), bins[axis]);
    const index = ops.cast(ops.iota(graph, bins[axis], axis + 2, 4), x.dtype);
    const edges = [ops.math("floor", ops.mul(index, bin)), ops.math("ceil", ops.mul(ops.add(index, 1), bin))];
    const [first, last] = edges.map((edge) => ops.clamp(ops.cast(ops.add(edge, start), "i64"), 0, x.shape[axis + 2]));
    return { first, count: ops.sub(last, first) };
  });
  const shape = [regions.shape[0], x.shape[1], ...bins];
  const pooled = overSamples(
    axes.map(({ count }) => count),
    ops.full(graph, x.dtype, shape, -Infinity),
    (sofar, steps) => {
      const places = axes.map(({ first, count }, axis) =>
        ops.max(ops.add(first, ops.min(ops.sub(count, 1), steps[axis])), 0),
      );
      return ops.max(sofar, ops.gather(x, [images, 1, ...places], shape));
    },
  );
  return ops.cast(ops.select(allOf(axes.map(({ count }) => ops.less(0, count))), pooled, 0), node.input(0).dtype);
}

function deformConv(node: OnnxNode): Value {
  const { graph } = node;
  const [x, weights] = [checkLeastRank(ops.widen(node.input(0)), 3, "X"), ops.widen(node.input(1))];
  const [[batch, channels, ...space], [filters, , ...sizes]] = [x.shape, weights.shape];
  if (space.length > 3) throw unsupported("DeformConv in more than 3 dimensions");
  const [groups, fields] = [node.int("group", 1), node.int("offset_group", 1)];
  const window = windowOf(node, space, sizes);
  const places = ops.placesOf(ops.moveAxis(x, 1, -1), sizes, window, false);
  const [taps, count] = [size.product(sizes), size.product(places)];
  shaped(weights, [filters, divided(graph, channels, groups), ...sizes], "W");
  // The axes are the batch, the groups of offsets, their channels, the window and the places.
  const fitted = (index: number, name: string, each: number): Value =>
    ops.reshape(ops.widen(shaped(node.input(index), [batch, size.mul(taps, fields * each), ...places], name)), [
      batch,
      fields,
      1,
      taps,
      each,
      count,
    ]);
  const shape = [batch, fields, divided(graph, channels, fields), taps, count];
  const moved = windowPlaces(graph, places, sizes, window).map((usual, axis) =>
    linearTaps(ops.add(ops.cast(usual, x.dtype), sliceAt(fitted(2, "offset", space.length), 4, axis))),
  );
  const sampled = sumOf(tapped(ops.reshape(x, [...shape.slice(0, 3), ...space]), [0, 1, 2], moved, shape));
  const columns = node.optional(4) ? ops.mul(sampled, sliceAt(fitted(4, "mask", 1), 4, 0)) : sampled;
  const depth = size.mul(weights.shape[1], taps);
  const product = ops.matmul(
    ops.reshape(weights, [groups, divided(graph, filters, groups), depth]),
    ops.reshape(columns, [batch, groups, depth, count]),
  );
  const result = ops.reshape(product, [batch, filters, ...places]);
  return ops.cast(node.optional(3) ? ops.add(result, perChannel(node.input(3), result)) : result, node.input(0).dtype);
}

export const SAMPLING: Operators = {
  AffineGrid: operator("align_corners", affineGrid),
  DeformConv: operator("dilations group kernel_shape offset_group pads strides", deformConv),
  GridSample: operator("align_corners mode padding_mode", gridSample),
  MaxRoiPool: operator("pooled_shape spatial_scale", maxRoiPool),
  RoiAlign: operator(
    "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
    roiAlign,
  ),
};
