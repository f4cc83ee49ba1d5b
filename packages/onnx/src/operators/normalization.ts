import * as ops from "@rt/graph/internal";
import { size, type Value } from "@rt/graph/internal";
import { dtypeOf, unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { activation } from "./activations.ts";
import { checkLeastRank } from "./operands.ts";

export interface Normalized {
  readonly result: Value;
  readonly mean: Value;
  readonly variance: Value;
  readonly deviation: Value;
}

/** In f32 where x has half precision. Without `centers`, the mean is taken to be 0. */
export function normalize(given: Value, axes: readonly number[], epsilon: number, centers: boolean = true): Normalized {
  const x = ops.widen(given);
  const mean = ops.mean(x, axes);
  const centered = centers ? ops.sub(x, mean) : x;
  const variance = ops.mean(ops.mul(centered, centered), axes);
  const deviation = ops.math("sqrt", ops.add(variance, epsilon));
  return { result: ops.div(centered, deviation), mean, variance, deviation };
}

/** The scale and the shift broadcast to x, and take its element type. */
export function scaleAndShift(x: Value, scale: Value | undefined, shift: Value | undefined): Value {
  const fitted = (value: Value): Value => ops.broadcastTo(ops.cast(value, x.dtype), x.shape);
  const scaled = scale ? ops.mul(x, fitted(scale)) : x;
  return shift ? ops.add(scaled, fitted(shift)) : scaled;
}

/** Lays a vector with a value for each channel along the second axis of x. */
export function perChannel(vector: Value, x: Value): Value {
  if (x.rank < 2) return ops.cast(vector, x.dtype);
  ops.checkEqual(x.graph, size.product(vector.shape), x.shape[1], "the channels of the input and of a weight");
  return ops.alongAxis(ops.cast(vector, x.dtype), 1, x.rank);
}

const epsilonOf = (node: OnnxNode): number => node.float("epsilon", 1e-5);
const trailingAxes = (node: OnnxNode, { rank }: Value): number[] =>
  ops.axesOf(rank).slice(ops.checkAxis(node.int("axis", -1), rank));

function batchNormalization(node: OnnxNode): Value[] {
  const x = ops.widen(node.input(0));
  const { dtype } = node.input(0);
  // Before opset 9 the statistics could be for each element of a sample.
  const fit = (value: Value): Value => (node.flag("spatial", true) ? perChannel(value, x) : ops.cast(value, x.dtype));
  const [scale, shift, mean, variance] = node.tensors(5).slice(1).map(fit);
  if (!node.flag("training_mode")) {
    if (node.wants(1)) throw unsupported("BatchNormalization in training, before opset 14");
    const factor = ops.div(scale, ops.math("sqrt", ops.add(variance, epsilonOf(node))));
    return [ops.cast(ops.add(ops.mul(x, factor), ops.sub(shift, ops.mul(mean, factor))), dtype)];
  }
  const batch = normalize(x, ops.axesOf(x.rank).toSpliced(1, 1), epsilonOf(node));
  const momentum = node.float("momentum", 0.9);
  const running = (old: Value, current: Value, like: Value): Value =>
    ops.cast(ops.reshape(ops.add(ops.mul(old, momentum), ops.mul(current, 1 - momentum)), like.shape), like.dtype);
  const result = ops.cast(scaleAndShift(batch.result, scale, shift), dtype);
  return [result, running(mean, batch.mean, node.input(3)), running(variance, batch.variance, node.input(4))];
}

function groupNormalization(node: OnnxNode): Value {
  const [x, scale, shift] = node.tensors(3);
  const groups = node.int("num_groups");
  if (x.rank < 2 || groups < 1) throw ops.invalid("it takes a tensor of rank 2 or more, and at least one group");
  const rest = size.product([size.div(x.shape[1], groups), ...x.shape.slice(2)]);
  const { result } = normalize(ops.reshape(x, [x.shape[0], groups, rest]), [2], epsilonOf(node));
  // Before opset 21 the weights are for each group, and not for each channel.
  const scaled = node.opset < 21 ? result : ops.reshape(result, x.shape);
  return ops.cast(
    ops.reshape(scaleAndShift(scaled, perChannel(scale, scaled), perChannel(shift, scaled)), x.shape),
    x.dtype,
  );
}

/** The p-norm, where `sum` adds up the powers. */
export function normOf(x: Value, p: number, sum: (powers: Value) => Value): Value {
  if (!(p > 0)) throw ops.invalid("its p must be above 0");
  const total = sum(ops.pow(p === 2 ? x : ops.abs(x), p));
  return p === 2 ? ops.math("sqrt", total) : ops.pow(total, 1 / p);
}

function localResponseNormalization(x: Value, node: OnnxNode): Value {
  const [batch, channels, ...space] = checkLeastRank(x, 2, "input").shape;
  const count = node.int("size");
  const window = { strides: [1], dilations: [1], padsBefore: [(count - 1) >> 1], padsAfter: [count >> 1] };
  const squares = ops.reshape(ops.mul(x, x), [batch, channels, size.product(space)]);
  const sums = ops.reshape(
    ops.pool(squares, { fn: "add", sizes: [count], window, countsPads: false, mayOverhang: false }),
    x.shape,
  );
  return ops.div(
    x,
    ops.pow(ops.add(ops.mul(sums, node.float("alpha", 1e-4) / count), node.float("bias", 1)), node.float("beta", 0.75)),
  );
}

const rmsNormalization = operator("axis epsilon stash_type", (node) => {
  const [x, scale] = node.tensors(2);
  const { result, deviation } = normalize(x, trailingAxes(node, x), epsilonOf(node), false);
  return [
    ops.cast(scaleAndShift(result, scale, undefined), scale.dtype),
    ops.cast(ops.div(1, deviation), dtypeOf(node.int("stash_type", 1))),
  ];
});

export const NORMALIZATION: Operators = {
  BatchNormalization: operator("epsilon momentum training_mode spatial is_test", batchNormalization),
  GroupNormalization: operator("epsilon num_groups stash_type", groupNormalization),
  InstanceNormalization: operator("epsilon", (node) => {
    const [x, scale, shift] = node.tensors(3);
    const { result } = normalize(x, ops.axesOf(x.rank).slice(2), epsilonOf(node));
    return ops.cast(scaleAndShift(result, perChannel(scale, result), perChannel(shift, result)), x.dtype);
  }),
  LayerNormalization: operator("axis epsilon stash_type", (node) => {
    const x = node.input(0);
    const { result, mean, deviation } = normalize(x, trailingAxes(node, x), epsilonOf(node));
    const stashed = [mean, ops.div(1, deviation)].map((each) => ops.cast(each, dtypeOf(node.int("stash_type", 1))));
    return [ops.cast(scaleAndShift(result, node.input(1), node.optional(2)), x.dtype), ...stashed];
  }),
  LpNormalization: activation("axis p", (x, node) => {
    const norm = normOf(x, node.int("p", 2), (powers) => ops.reduce("add", powers, [node.int("axis", -1)]));
    return ops.select(ops.equal(norm, 0), 0, ops.div(x, norm));
  }),
  LRN: activation("alpha beta bias size", localResponseNormalization),
  MeanVarianceNormalization: activation("axes epsilon", (x, node) => {
    const axes = node.ints("axes", [0, 2, 3]);
    const { mean, deviation } = normalize(x, axes.length > 0 ? axes : ops.axesOf(x.rank), 0);
    return ops.div(ops.sub(x, mean), ops.add(deviation, node.float("epsilon", 1e-9)));
  }),
  RMSNormalization: rmsNormalization,
  // onnxruntime's own, which it put in the default domain.
  SimplifiedLayerNormalization: rmsNormalization,
};
