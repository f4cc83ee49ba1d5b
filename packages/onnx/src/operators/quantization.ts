// Quantized tensors. Each operator spells out cast, subtract and multiply, for integer kernels to find.
import * as ops from "@rt/graph/internal";
import { size, type Value } from "@rt/graph/internal";
import { dtypeOf } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../operator.ts";
import type { Narrow } from "../values/kinds.ts";
import { castTo, type ElementType, elementTypeOf, rangeOf, typeOfInput } from "./casts.ts";
import { conv } from "./convolutions.ts";
import { flattened, repeatEach, shaped } from "./operands.ts";
import { matmul } from "./products.ts";

/** Lays a scale or a zero point over x. It is one number, has one for each index of the axis, or one for each block along it. */
export function spread(parameter: Value, x: Value, along: number, blockSize: number = 0): Value {
  if (parameter.shape.every((each) => each === 1) && blockSize <= 0) return ops.reshape(parameter, []);
  const axis = ops.checkAxis(x.rank === 1 ? 0 : along, x.rank);
  if (blockSize <= 0)
    return ops.broadcastTo(
      ops.alongAxis(parameter, axis, x.rank),
      x.shape.map((each, at) => (at === axis ? each : 1)),
    );
  shaped(parameter, x.shape.with(axis, size.ceilDiv(x.shape[axis], blockSize)), "scale or zero point");
  return ops.sliceAxis(repeatEach(parameter, axis, blockSize), axis, 0, x.shape[axis]);
}

/** x less its zero point, in a type that holds the difference. */
export function centered(x: Value, zero: Value | undefined, dtype: ops.DType): Value {
  if (zero) ops.checkSameType([x, zero]);
  return zero ? ops.sub(ops.cast(x, dtype), ops.cast(zero, dtype)) : ops.cast(x, dtype);
}

/** In f32. */
export const dequantize = (x: Value, scale: Value, zero: Value | undefined): Value =>
  ops.mul(centered(x, zero, "f32"), ops.cast(scale, "f32"));

/** Of x that is already divided by its scale. */
function roundedTo(
  steps: Value,
  zero: Value | undefined,
  type: ElementType,
  saturates: boolean = true,
): Value | Narrow {
  const shifted = (x: Value): Value => (zero ? ops.add(x, ops.cast(zero, x.dtype)) : x);
  if (typeof type !== "string" && type.float) return castTo(shifted(steps), type, saturates);
  if (typeof type === "string" && (ops.isFloat(type) || ops.bitsOf(type) > 16))
    throw ops.invalid(`it cannot quantize to ${type}`);
  return castTo(ops.clamp(shifted(ops.math("round", steps)), ...rangeOf(type)), type, saturates);
}

/** The scale at an input and the zero point after it, each one number. */
function parametersAt(node: OnnxNode, index: number): [scale: Value, zero: Value | undefined] {
  return [
    ops.cast(ops.reshape(node.input(index), []), "f32"),
    node.optional(index + 1) && ops.reshape(node.input(index + 1), []),
  ];
}

/** The input at an index, by the two after it. */
export const dequantizedAt = (node: OnnxNode, index: number): Value =>
  dequantize(node.input(index), ...parametersAt(node, index + 1));

/** By the inputs from an index on. With no zero point, it has the type `otherwise`. */
export function quantizedBy(node: OnnxNode, index: number, x: Value, otherwise: ops.DType): Value {
  const [scale, zero] = parametersAt(node, index);
  return tensorIn(roundedTo(ops.div(x, scale), zero, zero?.dtype ?? otherwise), "the result");
}

/** To ui8, over the range of x and 0. */
export function quantizeDynamically(x: Value): [quantized: Value, scale: Value, zero: Value] {
  const [scale, zero] = ops.quantizationOfRange(x);
  return [roundedTo(ops.div(x, scale), zero, "ui8") as Value, scale, zero];
}

/** A vector has a number for each row of the left operand, or for each column of the right one. */
export function forOperand(parameter: Value, x: Value, side: "left" | "right"): Value {
  if (parameter.rank <= 1) return spread(parameter, x, side === "left" ? -2 : -1);
  return ops.broadcastTo(parameter, x.shape.with(side === "left" ? -1 : -2, 1).slice(-parameter.rank));
}

/** In i32. */
export function integerProduct(a: Value, aZero: Value | undefined, b: Value, bZero: Value | undefined): Value {
  return matmul(
    centered(a, aZero && forOperand(aZero, a, "left"), "i32"),
    centered(b, bZero && forOperand(bZero, b, "right"), "i32"),
  );
}

/** In f32. */
export function scaledProduct(product: Value, aScale: Value, bScale: Value): Value {
  const scales = [forOperand(aScale, product, "left"), forOperand(bScale, product, "right")].map((each) =>
    ops.cast(each, "f32"),
  );
  return ops.mul(ops.cast(product, "f32"), ops.mul(scales[0], scales[1]));
}

function integerConv(
  node: OnnxNode,
  inputs: readonly [x: number, zero: number, weights: number, zero: number],
  bias?: Value,
): Value {
  const [x, weights] = [node.input(inputs[0]), node.input(inputs[2])];
  const [xZero, zeros] = [node.optional(inputs[1]), node.optional(inputs[3])];
  return conv(
    node,
    centered(x, xZero && ops.reshape(xZero, []), "i32"),
    centered(weights, zeros && spread(zeros, weights, 0), "i32"),
    bias,
  );
}

/** The scale and the zero point of QuantizeLinear or DequantizeLinear. */
function linearParameters(node: OnnxNode): [scale: Value, zero: Value | undefined] {
  const laid = (parameter: Value): Value =>
    spread(parameter, node.input(0), node.int("axis", 1), node.int("block_size", 0));
  return [laid(node.input(1)), node.optional(2) && laid(node.input(2))];
}

const CONV_ATTRIBUTES = "auto_pad dilations group kernel_shape pads strides";

export const QUANTIZATION: Operators = {
  ConvInteger: operator(CONV_ATTRIBUTES, (node) => integerConv(node, [0, 2, 1, 3])),
  DequantizeLinear: operator("axis block_size output_dtype", (node) => {
    const stated = node.int("output_dtype", 0);
    return ops.cast(
      dequantize(node.input(0), ...linearParameters(node)),
      stated ? dtypeOf(stated) : node.input(1).dtype,
    );
  }),
  DynamicQuantizeLinear: operator("", (node) => quantizeDynamically(node.input(0))),
  MatMulInteger: operator("", (node) =>
    integerProduct(node.input(0), node.optional(2), node.input(1), node.optional(3)),
  ),
  QLinearConv: operator(CONV_ATTRIBUTES, (node) => {
    const sums = integerConv(node, [0, 2, 3, 5], node.optional(8));
    const scale = ops.mul(ops.reshape(node.input(1), []), spread(flattened(node.input(4)), sums, 1));
    return quantizedBy(node, 6, ops.mul(ops.cast(sums, "f32"), scale), node.input(0).dtype);
  }),
  QLinearMatMul: operator("", (node) => {
    const product = integerProduct(node.input(0), node.optional(2), node.input(3), node.optional(5));
    return quantizedBy(node, 6, scaledProduct(product, node.input(1), node.input(4)), node.input(0).dtype);
  }),
  QuantizeLinear: operator("axis block_size output_dtype precision saturate", (node) => {
    const [scale, zero] = linearParameters(node);
    const precision = node.int("precision", 0)
      ? dtypeOf(node.int("precision"))
      : ops.isFloat(scale.dtype)
        ? scale.dtype
        : "f32";
    const steps = ops.widen(ops.div(ops.cast(node.input(0), precision), ops.cast(scale, precision)));
    const type = zero ? typeOfInput(node, 2) : elementTypeOf(node.int("output_dtype", 0) || 2);
    return roundedTo(steps, zero, type, node.flag("saturate", true));
  }),
};
