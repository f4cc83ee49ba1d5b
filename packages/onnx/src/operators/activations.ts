import * as ops from "@rt/graph/internal";
import type { Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { shaped } from "./operands.ts";

/** Half precision is rounded once, at the end. */
export function activation(attributes: string, build: (x: Value, node: OnnxNode) => Value): Operator {
  return operator(attributes, (node) => ops.cast(build(ops.widen(node.input(0)), node), node.input(0).dtype));
}

export const hardSigmoid = (x: Value, alpha: number, beta: number): Value =>
  ops.clamp(ops.add(ops.mul(x, alpha), beta), 0, 1);
export const leakyRelu = (x: Value, slope: ops.Operand): Value => ops.select(ops.less(x, 0), ops.mul(x, slope), x);
export const elu = (x: Value, alpha: number): Value =>
  ops.select(ops.less(x, 0), ops.mul(ops.math("expm1", x), alpha), x);
export const softplus = (x: Value): Value =>
  ops.add(ops.max(x, 0), ops.math("log1p", ops.math("exp", ops.neg(ops.abs(x)))));
export const softsign = (x: Value): Value => ops.div(x, ops.add(ops.abs(x), 1));
export const swish = (x: Value, alpha: number): Value => ops.mul(x, ops.math("sigmoid", ops.mul(x, alpha)));

export function gelu(x: Value, approximates: boolean): Value {
  const curve = approximates
    ? ops.math("tanh", ops.mul(ops.add(x, ops.mul(ops.pow(x, 3), 0.044715)), Math.sqrt(2 / Math.PI)))
    : ops.math("erf", ops.mul(x, Math.SQRT1_2));
  return ops.mul(ops.mul(x, 0.5), ops.add(curve, 1));
}

export type Activation = (x: Value) => Value;

/** As recurrent and fused operators name them. It takes the numbers that it needs from the front of the two lists. */
export function activationNamed(name: string, alphas: number[], betas: number[]): Activation {
  const take = (
    apply: (x: Value, alpha: number, beta: number) => Value,
    usualAlpha?: number,
    usualBeta?: number,
  ): Activation => {
    const alpha = usualAlpha === undefined ? 0 : (alphas.shift() ?? usualAlpha);
    const beta = usualBeta === undefined ? 0 : (betas.shift() ?? usualBeta);
    return (x) => apply(x, alpha, beta);
  };
  const known = new Map<string, Parameters<typeof take>>([
    ["affine", [(x, alpha, beta) => ops.add(ops.mul(x, alpha), beta), 1, 0]],
    ["clip", [ops.clamp, -Infinity, Infinity]],
    ["elu", [elu, 1]],
    ["hardsigmoid", [hardSigmoid, 0.2, 0.5]],
    ["hardswish", [(x) => ops.mul(x, hardSigmoid(x, 1 / 6, 0.5))]],
    ["leakyrelu", [leakyRelu, 0.01]],
    ["relu", [(x) => ops.max(x, 0)]],
    ["scaledtanh", [(x, alpha, beta) => ops.mul(ops.math("tanh", ops.mul(x, beta)), alpha), 1, 1]],
    ["sigmoid", [(x) => ops.math("sigmoid", x)]],
    ["softplus", [softplus]],
    ["softsign", [softsign]],
    ["tanh", [(x) => ops.math("tanh", x)]],
    ["thresholdedrelu", [(x, alpha) => ops.select(ops.greater(x, alpha), x, 0), 1]],
  ]).get(name.toLowerCase());
  if (!known) throw unsupported(`the activation ${JSON.stringify(name.slice(0, 200))}`);
  return take(...known);
}

const gated = (gate: Value, node: OnnxNode): Value => ops.mul(gate, ops.widen(shaped(node.input(1), gate.shape, "B")));
const approximates = (node: OnnxNode): boolean => node.choice("approximate", ["none", "tanh"]) === "tanh";

export function logSoftmax(x: Value, axis: number): Value {
  const shifted = ops.sub(x, ops.reduce("max", x, [axis]));
  return ops.sub(shifted, ops.math("log", ops.reduce("add", ops.math("exp", shifted), [axis])));
}

/** Before opset 13, these take all the axes from `axis` on as one. */
export function alongRows(build: (x: Value, axis: number) => Value): Operator {
  return activation("axis", (x, node) => {
    const axis = ops.checkAxis(node.int("axis", node.opset < 13 ? Math.min(1, x.rank - 1) : -1), x.rank);
    if (node.opset >= 13) return build(x, axis);
    return ops.reshape(
      build(ops.reshape(x, [...x.shape.slice(0, axis), ops.size.product(x.shape.slice(axis))]), axis),
      x.shape,
    );
  });
}

export const ACTIVATIONS: Operators = {
  Celu: activation("alpha", (x, node) => {
    const alpha = node.float("alpha", 1);
    return ops.add(ops.max(x, 0), ops.min(ops.mul(ops.math("expm1", ops.div(x, alpha)), alpha), 0));
  }),
  Clip: operator("min max", (node) => {
    const [low, high] = ["min", "max"].map((name, index) =>
      node.has(name) ? node.float(name) : node.optional(index + 1),
    );
    const raised = low === undefined ? node.input(0) : ops.max(node.input(0), low);
    return ops.reshape(high === undefined ? raised : ops.min(raised, high), node.input(0).shape);
  }),
  Elu: activation("alpha", (x, node) => elu(x, node.float("alpha", 1))),
  GeGLU: activation("approximate", (x, node) => gated(gelu(x, approximates(node)), node)),
  Gelu: activation("approximate", (x, node) => gelu(x, approximates(node))),
  HardSigmoid: activation("alpha beta", (x, node) => hardSigmoid(x, node.float("alpha", 0.2), node.float("beta", 0.5))),
  HardSwish: activation("", (x) => ops.mul(x, hardSigmoid(x, 1 / 6, 0.5))),
  LeakyRelu: activation("alpha", (x, node) => leakyRelu(x, node.float("alpha", 0.01))),
  LogSoftmax: alongRows(logSoftmax),
  Mish: activation("", (x) => ops.mul(x, ops.math("tanh", softplus(x)))),
  PRelu: operator("", (node) => {
    const [x, slope] = node.tensors(2);
    // Before opset 7, a vector has a slope for each channel.
    const isPerChannel = node.opset < 7 && slope.rank === 1 && x.rank > 1;
    return leakyRelu(x, isPerChannel ? ops.alongAxis(slope, 1, x.rank) : slope);
  }),
  Relu: activation("", (x) => ops.max(x, 0)),
  Selu: activation("alpha gamma", (x, node) =>
    ops.mul(elu(x, node.float("alpha", 1.6732632423543772)), node.float("gamma", 1.0507009873554805)),
  ),
  Shrink: operator("bias lambd", (node) => {
    const given = node.input(0);
    const x = ops.isFloat(given.dtype) ? given : ops.cast(given, "f32");
    const [bias, threshold] = [node.float("bias", 0), node.float("lambd", 0.5)];
    const above = ops.select(ops.greater(x, threshold), ops.sub(x, bias), 0);
    return ops.cast(ops.select(ops.less(x, -threshold), ops.add(x, bias), above), given.dtype);
  }),
  Sigmoid: activation("", (x) => ops.math("sigmoid", x)),
  Softmax: alongRows(ops.softmax),
  Softplus: activation("", softplus),
  Softsign: activation("", softsign),
  SwiGLU: activation("alpha", (x, node) => gated(swish(x, node.float("alpha", 1)), node)),
  Swish: activation("alpha", (x, node) => swish(x, node.float("alpha", 1))),
  Tanh: activation("", (x) => ops.math("tanh", x)),
  ThresholdedRelu: activation("alpha", (x, node) => ops.select(ops.greater(x, node.float("alpha", 1)), x, 0)),
};
