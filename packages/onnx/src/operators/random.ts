// Random numbers are a hash of the seed, of how many draws came before in the model's life, and of the element's index.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { dtypeOf } from "../file/element-types.ts";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { ranked } from "./operands.ts";

const GOLDEN_RATIO = 0x9e3779b97f4a7c15n;

/** SplitMix64's output function. */
function mixed(x: Value): Value {
  const folded = (value: Value, bits: number): Value => ops.xor(value, ops.shiftRight(value, bits));
  return folded(ops.mul(folded(ops.mul(folded(x, 30), 0xbf58476d1ce4e5b9n), 27), 0x94d049bb133111ebn), 31);
}

/** In f32, strictly between 0 and 1. */
function uniform(node: OnnxNode, shape: readonly Size[], seed: number = node.float("seed", 0)): Value {
  const { graph } = node;
  const step = (start: Value, count: Value): Value =>
    mixed(ops.add(start, ops.mul(ops.add(ops.cast(count, "ui64"), 1), GOLDEN_RATIO)));
  const key = step(
    mixed(ops.bitcast(ops.scalar(graph, "f64", seed), "ui64")),
    ops.scalar(graph, "i64", ops.tick(graph)),
  );
  const bits = ops.cast(ops.shiftRight(step(key, ops.iota(graph, size.product(shape))), 41), "i32");
  return ops.reshape(ops.mul(ops.add(ops.cast(bits, "f32"), 0.5), 2 ** -23), shape);
}

type Distribution = (node: OnnxNode, shape: readonly Size[]) => Value;

const flat: Distribution = (node, shape) => {
  const low = node.float("low", 0);
  return ops.add(ops.mul(uniform(node, shape), node.float("high", 1) - low), low);
};

/** Box and Muller's transform. */
const normal: Distribution = (node, shape) => {
  const radius = ops.math("sqrt", ops.mul(ops.math("log", uniform(node, shape)), -2));
  const standard = ops.mul(radius, ops.math("cos", ops.mul(uniform(node, shape), 2 * Math.PI)));
  return ops.add(ops.mul(standard, node.float("scale", 1)), node.float("mean", 0));
};

function ofShape(attributes: string, draw: Distribution): Operator {
  return operator(`dtype seed shape ${attributes}`, (node) => {
    const shape = node.ints("shape").map((each, axis) => ops.checkedSize(node.graph, each, `dimension ${axis}`));
    return ops.cast(draw(node, shape), dtypeOf(node.int("dtype", 1)));
  });
}

function likeInput(attributes: string, draw: Distribution): Operator {
  return operator(`dtype seed ${attributes}`, (node) => {
    const { shape, dtype } = node.input(0);
    return ops.cast(draw(node, shape), node.has("dtype") ? dtypeOf(node.int("dtype")) : dtype);
  });
}

function multinomial(node: OnnxNode): Value {
  const logs = ops.cast(ranked(node.input(0), 2, "input"), "f32");
  const [batch, classes] = logs.shape;
  ops.check(node.graph, size.less(0, classes), "it has no classes");
  const totals = ops.scan("add", ops.softmax(logs, 1), 1);
  const draws = uniform(node, [batch, ops.checkedSize(node.graph, node.int("sample_size", 1), "sample_size")]);
  const marks = ops.mul(draws, ops.sliceAxis(totals, 1, size.sub(classes, 1), 1));
  const passed = ops.reduce("add", ops.cast(ops.less(ops.unsqueeze(totals, 1), ops.unsqueeze(marks, 2)), "i32"), [2]);
  return ops.cast(ops.squeeze(passed, [2]), dtypeOf(node.int("dtype", 6)));
}

function dropout(node: OnnxNode): Value[] {
  const { graph } = node;
  const x = node.input(0);
  const trains = node.optional(2) ? ops.sizeOf(node.input(2), '"training_mode"') : 0;
  const maskType = node.opset < 10 ? x.dtype : "i1";
  function drop(): Value[] {
    const ratio = ops.cast(ops.reshape(node.optional(1) ?? ops.scalar(graph, "f32", 0.5), []), "f32");
    ops.failIf(
      ops.or(ops.less(ratio, 0), ops.lessOrEqual(1, ratio)),
      "INVALID_ARGUMENT",
      "its ratio must be from 0 to below 1",
    );
    const stays = ops.lessOrEqual(ratio, uniform(node, x.shape, node.int("seed", 0)));
    return [ops.select(stays, ops.div(x, ops.cast(ops.sub(1, ratio), x.dtype)), 0), stays];
  }
  return ops.branch(graph, trains, drop, () => [x, ops.full(graph, maskType, x.shape, 1)]);
}

export const RANDOM: Operators = {
  Bernoulli: likeInput("", (node, shape) => ops.less(uniform(node, shape), ops.cast(node.input(0), "f32"))),
  // Before opset 12 it never trains, as in onnxruntime.
  Dropout: operator("is_test ratio seed", dropout),
  Multinomial: operator("dtype sample_size seed", multinomial),
  RandomNormal: ofShape("mean scale", normal),
  RandomNormalLike: likeInput("mean scale", normal),
  RandomUniform: ofShape("high low", flat),
  RandomUniformLike: likeInput("high low", flat),
};
