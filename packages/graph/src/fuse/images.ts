// Convolutions and pooling over one or two axes of space.
import * as kernels from "@rt/kernels/internal";
import { mul } from "../build/elementwise.ts";
import { beforeBroadcast } from "../build/emit.ts";
import { alongAxis, axesOf, repeatTo, reshape, transpose } from "../build/layout.ts";
import { evaluate, scalarOf } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { OperationOf, Window } from "../operations.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { countOf } from "../strided.ts";
import { callKernel, packed } from "./call.ts";
import { type EndingOperands, fuseEndings } from "./endings.ts";
import { matchMean, matchReduce, withoutUnitReshape } from "./match.ts";
import { asStored, callLinear, type Precision } from "./products.ts";

/** One axis of space is taken for the width of an image of height 1. */
const asImage = (list: readonly Size[], otherwise: Size): readonly Size[] =>
  list.length === 1 ? [otherwise, list[0]] : list;

export function windowScalars(
  x: readonly Size[],
  y: readonly Size[],
  sizes: readonly Size[],
  window: Window,
): Record<kernels.WindowScalar, Size> {
  const [height, width] = asImage(x.slice(1, -1), 1);
  const [outHeight, outWidth] = asImage(y.slice(1, -1), 1);
  const [kernelHeight, kernelWidth] = asImage(sizes, 1);
  const [strideHeight, strideWidth] = asImage(window.strides, 1);
  const [dilationHeight, dilationWidth] = asImage(window.dilations, 1);
  const [padTop, padLeft] = asImage(window.padsBefore, 0);
  const image = { batch: x[0], height, width, channels: x[x.length - 1], outHeight, outWidth };
  return {
    ...image,
    kernelHeight,
    kernelWidth,
    strideHeight,
    strideWidth,
    dilationHeight,
    dilationWidth,
    padTop,
    padLeft,
  };
}

/** Where x is a smaller tensor surrounded with zeros, the convolution can do that itself. */
function absorbPadding(x: Value, window: Window): [Value, Window] {
  const {
    operation,
    operands: [background, inner],
  } = x.node;
  if (
    operation.kind !== "insert" ||
    scalarOf(beforeBroadcast(background)) !== 0 ||
    operation.steps.some((step) => step !== 1)
  )
    return [x, window];
  if (![0, x.rank - 1].every((axis) => size.same(inner.shape[axis], x.shape[axis]))) return [x, window];
  return [
    inner,
    { ...window, padsBefore: window.padsBefore.map((pad, axis) => size.add(pad, operation.starts[axis + 1])) },
  ];
}

function callConv(
  operation: OperationOf<"conv" | "convTranspose">,
  given: Value,
  weights: Value,
  shape: readonly Size[],
  ending: EndingOperands,
): Value {
  const { groups } = operation;
  const isTransposed = operation.kind === "convTranspose";
  const [x, window] = isTransposed ? [given, operation.window] : absorbPadding(given, operation.window);
  const sizes = weights.shape.slice(0, -2);
  const outChannels = shape[shape.length - 1] as number;
  const scalars = { ...windowScalars(x.shape, shape, sizes, window), outChannels, groups, ...ending.scalars };
  const filter = scalars as kernels.FilterShape;

  // The packers take the order that files have, which the front end has transposed.
  const channelAxes = isTransposed ? [sizes.length, sizes.length + 1] : [sizes.length + 1, sizes.length];
  const plain = transpose(weights, [...channelAxes, ...axesOf(sizes.length)]);
  const scaled = ending.scale
    ? mul(plain, alongAxis(repeatTo(ending.scale, [outChannels]), isTransposed ? 1 : 0, plain.rank))
    : plain;
  const call = (
    kernel: kernels.ConvKernel | typeof kernels.depthwise,
    length: number,
    pack: (data: Float32Array) => Float32Array,
  ): Value => {
    const packedWeights = packed(scaled, `${kernel.symbol} in ${groups}`, "f32", length, () =>
      pack(evaluate(scaled) as Float32Array),
    );
    const work = [
      ...(isTransposed ? x.shape : shape),
      ...sizes,
      isTransposed ? outChannels / groups : filter.channels / groups,
    ];
    return callKernel(kernel, { tensors: { x, weights: packedWeights, ...ending.tensors }, scalars, shape, work });
  };
  if (isTransposed)
    return call(kernels.convTranspose, kernels.packedConvLength(filter), (data) =>
      kernels.packConvTranspose(data, filter),
    );
  if (groups === outChannels && groups === filter.channels) {
    return call(kernels.depthwise, countOf(weights.shape as number[]), (data) => kernels.packDepthwise(data, groups));
  }
  return call(kernels.conv, kernels.packedConvLength(filter), (data) => kernels.packConv(data, filter));
}

export function fuseConv(
  operation: OperationOf<"conv" | "convTranspose">,
  node: Node,
  pass: Pass,
  precision: Precision,
): Value | undefined {
  const [[result], [x, weights]] = [node.results, node.operands.map(pass.map)];
  if (x.rank > 4 || !weights.isConstant || weights.shape.includes(0) || typeof x.shape.at(-1) !== "number")
    return undefined;
  const { groups, window } = operation;
  const isPointwise = [...weights.shape.slice(0, -2), ...window.strides, groups].every((each) => each === 1);
  if (isPointwise && [...window.padsBefore, ...window.padsAfter].every((pad) => pad === 0)) {
    const matrix = asStored(reshape(weights, weights.shape.slice(-2)));
    return fuseEndings(result, matrix.dtype === "f32", pass, (ending) => callLinear(x, matrix, precision, ending));
  }
  const takesScale = operation.kind === "conv" || groups === 1;
  return fuseEndings(result, takesScale, pass, (ending) => callConv(operation, x, weights, result.shape, ending));
}

function callPool(
  x: Value,
  shape: readonly Size[],
  sizes: readonly Size[],
  window: Window,
  mode: kernels.PoolMode,
): Value {
  const [padBottom, padRight] = asImage(window.padsAfter, 0);
  const scalars = { ...windowScalars(x.shape, shape, sizes, window), padBottom, padRight, mode };
  return callKernel(kernels.pool, { tensors: { x }, scalars, shape, work: [...shape, ...sizes] });
}

export function fusePool(
  { fn, sizes, window, countsPads }: OperationOf<"pool">,
  node: Node,
  pass: Pass,
): Value | undefined {
  const [[result], x] = [node.results, pass.map(node.operands[0])];
  if (x.rank > 4 || fn === "add") return undefined;
  const { max, average, averageWithPadding } = kernels.PoolMode;
  return callPool(x, result.shape, sizes, window, fn === "max" ? max : countsPads ? averageWithPadding : average);
}

/** A mean or a maximum over neighbouring axes before the last is a pooling with one window. */
export function fuseGlobalPool(result: Value, pass: Pass): Value | undefined {
  const mean = matchMean(result, withoutUnitReshape);
  const { source, axes = [] } = mean ?? matchReduce("max", result) ?? {};
  if (!source || axes.length === 0) return undefined;
  const { shape } = source;
  const [first, end] = [axes[0], axes[axes.length - 1] + 1];
  const [batch, length, channels] = [shape.slice(0, first), shape.slice(first, end), shape.slice(end)].map(
    size.product,
  );
  if (channels === 1 || !size.same(length, size.product(axes.map((axis) => shape[axis])))) return undefined;
  const window = { strides: [1], dilations: [1], padsBefore: [0], padsAfter: [0] };
  const x = reshape(pass.map(source), [batch, length, channels]);
  return reshape(
    callPool(x, [batch, 1, channels], [length], window, kernels.PoolMode[mean ? "average" : "max"]),
    result.shape,
  );
}
