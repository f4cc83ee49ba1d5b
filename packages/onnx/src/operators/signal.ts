// Spectra, windows and mel filters.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { dtypeOf } from "../file/element-types.ts";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { type Complex, conjugate, fourierTransform, onParts } from "./fourier.ts";
import { checkLeastRank, ranked, resizedAxis, shaped, sliceAt } from "./operands.ts";
import { forAxis } from "./shapes.ts";

/** The last axis has the real part, and may have the imaginary one. */
function partsOf(x: Value): [real: Value, imaginary: Value | undefined] {
  const count = x.shape[x.rank - 1];
  ops.check(x.graph, size.or(size.equal(count, 1), size.equal(count, 2)), "its last dimension must be 1 or 2");
  return [sliceAt(x, -1, 0), count === 1 ? undefined : sliceAt(resizedAxis(x, x.rank - 1, 2), -1, 1)];
}

const interleaved = (z: Complex): Value =>
  ops.concat(
    onParts(z, (part) => ops.unsqueeze(part, -1)),
    -1,
  );
const oneSide = (length: Size): Size => size.add(size.div(length, 2), 1);

function positiveIn(node: OnnxNode, index: number, name: string, otherwise?: Size): Size {
  const given =
    otherwise === undefined || node.optional(index) ? ops.sizeOf(node.input(index), `"${name}"`) : otherwise;
  ops.check(node.graph, size.less(0, given), `its ${name} must be above 0`);
  return size.max(given, 1);
}

function transformAxis(node: OnnxNode, axis: number): Value {
  const given = checkLeastRank(ops.widen(node.input(0)), 2, "input");
  if (axis === given.rank - 1) throw ops.invalid("its axis must not be the last");
  const x = ops.moveAxis(given, axis, -2);
  const [isInverse, isOneSided, own] = [node.flag("inverse"), node.flag("onesided"), given.shape[axis]];
  const isFromOneSide = isInverse && isOneSided;
  const length = positiveIn(node, 1, "dft_length", isFromOneSide ? size.mul(size.sub(own, 1), 2) : own);
  const rows = ops.reshape(x, [size.product(x.shape.slice(0, -2)), ...x.shape.slice(-2)]);
  let signal = resizedAxis(rows, 1, length);
  if (isFromOneSide) {
    // A frequency counts for its mirror image too.
    const twice = ops.mul(ops.iota(node.graph, length, 1, 3), 2);
    const weights = ops.add(
      ops.cast(ops.lessOrEqual(twice, length), x.dtype),
      ops.cast(ops.and(ops.less(0, twice), ops.less(twice, length)), x.dtype),
    );
    signal = ops.mul(signal, weights);
  }
  const [real, imaginary] = partsOf(signal);
  const spectrum = isInverse
    ? onParts(conjugate(fourierTransform(real, imaginary && ops.neg(imaginary), length)), (part) =>
        ops.div(part, length),
      )
    : fourierTransform(real, imaginary, isOneSided ? oneSide(length) : length);
  const result = isFromOneSide ? ops.unsqueeze(spectrum[0], -1) : interleaved(spectrum);
  return ops.cast(
    ops.moveAxis(ops.reshape(result, [...x.shape.slice(0, -2), ...result.shape.slice(1)]), -2, axis),
    node.input(0).dtype,
  );
}

/**
 * PyTorch exports a phase as a formula that gives -pi for a negative real number and NaN for 0, where PyTorch itself gives pi
 * and 0. Models of speech hear the difference. A nudge far below any transform's rounding error gives them PyTorch's phases.
 */
function withUsualPhases([real, imaginary]: Complex): Complex {
  const isReal = ops.equal(imaginary, 0);
  return [
    ops.select(ops.and(isReal, ops.equal(real, 0)), 2 ** -100, real),
    ops.select(ops.and(isReal, ops.less(real, 0)), ops.mul(real, -(2 ** -40)), imaginary),
  ];
}

function shortTimeTransform(node: OnnxNode): Value {
  const { graph } = node;
  const given = ops.widen(node.input(0));
  // PyTorch leaves the last axis of a real signal out.
  const signal = ranked(given.rank === 2 ? ops.unsqueeze(given, 2) : given, 3, "signal");
  const window = node.optional(2) && ranked(ops.widen(node.input(2)), 1, "window");
  const step = positiveIn(node, 1, "frame_step");
  const stated = positiveIn(node, 3, "frame_length", window?.shape[0] ?? signal.shape[1]);
  const length = window ? shaped(window, [stated], "window").shape[0] : stated;
  ops.check(graph, size.atMost(length, signal.shape[1]), "its signal is shorter than a frame");
  const count = size.add(size.div(size.max(size.sub(signal.shape[1], length), 0), step), 1);
  const frames = ops.take(signal, 1, ops.add(ops.mul(ops.iota(graph, count, 0, 2), step), ops.iota(graph, length)));
  const parts = partsOf(window ? ops.mul(frames, ops.unsqueeze(window, 1)) : frames);
  const spectrum = fourierTransform(...parts, node.flag("onesided", true) ? oneSide(length) : length);
  return ops.cast(interleaved(withUsualPhases(spectrum)), node.input(0).dtype);
}

/** A sum of cosines, of 0, 1, 2 and more turns over the window. */
function cosineWindow(attributes: string, coefficientsOf: (node: OnnxNode) => number[]): Operator {
  return operator(`output_datatype periodic ${attributes}`, (node) => {
    const length = ops.checkedSize(node.graph, ops.sizeOf(node.input(0), '"size"'), "its size");
    const dtype = dtypeOf(node.int("output_datatype", 1));
    const places = ops.cast(ops.iota(node.graph, length), dtype === "f64" ? dtype : "f32");
    const angles = ops.div(ops.mul(places, 2 * Math.PI), node.flag("periodic", true) ? length : size.sub(length, 1));
    const [constant, ...others] = coefficientsOf(node);
    const terms = others.map((coefficient, index) => ops.mul(ops.math("cos", ops.mul(angles, index + 1)), coefficient));
    return ops.cast(
      ops.add(
        terms.reduce((a, b) => ops.add(a, b)),
        constant,
      ),
      dtype,
    );
  });
}

function melWeightMatrix(node: OnnxNode): Value {
  const { graph } = node;
  const [count, length, rate] = ["num_mel_bins", "dft_length", "sample_rate"].map((name, index) =>
    positiveIn(node, index, name),
  );
  // The scale's constant factor cancels.
  const [low, high] = [3, 4].map((index) =>
    ops.math("log1p", ops.div(ops.cast(ops.reshape(node.input(index), []), "f64"), 700)),
  );
  const points = size.add(count, 2);
  const mels = ops.add(ops.mul(ops.cast(ops.iota(graph, points), "f64"), ops.div(ops.sub(high, low), points)), low);
  const edges = ops.math("floor", ops.div(ops.mul(ops.mul(ops.math("expm1", mels), 700), size.add(length, 1)), rate));
  ops.failIf(
    ops.or(ops.less(edges, 0), ops.less(oneSide(length), edges)),
    "INVALID_ARGUMENT",
    "an edge lies outside the spectrum",
  );
  const [left, center, right] = [0, 1, 2].map((start) => ops.sliceAxis(edges, 0, start, count));
  const bins = ops.cast(ops.iota(graph, oneSide(length), 0, 2), "f64");
  const foot = ops.select(ops.less(bins, center), left, right);
  const slope = ops.select(ops.equal(center, foot), 0, ops.max(ops.div(ops.sub(bins, foot), ops.sub(center, foot)), 0));
  return ops.cast(ops.select(ops.equal(bins, center), 1, slope), dtypeOf(node.int("output_datatype", 1)));
}

export const SIGNAL: Operators = {
  BlackmanWindow: cosineWindow("", () => [0.42, -0.5, 0.08]),
  DFT: operator("axis inverse onesided", (node) => {
    const axis = node.optional(2) ? ops.sizeOf(node.input(2), '"axis"') : node.int("axis", node.opset < 20 ? 1 : -2);
    return forAxis(node.input(0), axis, (known) => transformAxis(node, known));
  }),
  HammingWindow: cosineWindow("alpha beta", (node) =>
    node.opset < 29 ? [25 / 46, -21 / 46] : [node.float("alpha", 0.54), -node.float("beta", 0.46)],
  ),
  HannWindow: cosineWindow("", () => [0.5, -0.5]),
  MelWeightMatrix: operator("output_datatype", melWeightMatrix),
  STFT: operator("onesided", shortTimeTransform),
};
