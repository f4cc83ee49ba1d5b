// Operators that make a tensor from attributes and sizes.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { dtypeOf, unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../operator.ts";
import { Narrow } from "../values/kinds.ts";
import { vector } from "./operands.ts";

function constant(node: OnnxNode): Value | Narrow {
  const { graph } = node;
  if (node.has("value_string") || node.has("value_strings")) throw unsupported("the element type string");
  if (node.has("value_float")) return ops.scalar(graph, "f32", node.float("value_float"));
  if (node.has("value_int")) return ops.scalar(graph, "i64", node.long("value_int"));
  if (node.has("value_floats")) return vector(graph, "f32", node.floats("value_floats"));
  if (node.has("value_ints")) return vector(graph, "i64", node.longs("value_ints"));
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

/** The sizes in an input, each checked not to be negative. */
export function shapeIn(node: OnnxNode, index: number, likelyRank: number | undefined = node.declaredRank): Size[] {
  return node
    .list(index, "the shape", likelyRank)
    .map((each, axis) => ops.checkedSize(node.graph, each, `dimension ${axis}`));
}

function countSteps(start: Value, limit: Value, delta: Value): Size {
  if (ops.isFloat(start.dtype)) {
    const [from, to, step] = [start, limit, delta].map((each) => ops.cast(each, "f64"));
    ops.failIf(ops.equal(step, 0), "INVALID_ARGUMENT", "its delta is 0");
    return ops.sizeOf(ops.cast(ops.math("ceil", ops.div(ops.sub(to, from), step)), "i64"), "the length of the range");
  }
  const [span, step] = [
    ops.sizeOf(ops.sub(ops.cast(limit, "i64"), ops.cast(start, "i64")), "the span of the range"),
    ops.sizeOf(delta, '"delta"'),
  ];
  ops.check(start.graph, size.not(size.equal(step, 0)), "its delta is 0");
  return size.select(
    size.isNegative(step),
    size.ceilDiv(size.sub(0, span), size.sub(0, step)),
    size.ceilDiv(span, step),
  );
}

export const CONSTANTS: Operators = {
  Constant: operator(
    "value sparse_value value_float value_floats value_int value_ints value_string value_strings",
    constant,
  ),
  ConstantOfShape: operator("value", (node) => {
    const value = node.has("value") ? node.tensor("value") : ops.scalar(node.graph, "f32", 0);
    const filled = ops.repeatTo(ops.reshape(tensorIn(value, "its value"), []), shapeIn(node, 0));
    return value instanceof Narrow ? new Narrow(filled, value.type) : filled;
  }),
  EyeLike: operator("dtype k", (node) => {
    const { graph, shape, dtype } = node.input(0);
    if (shape.length !== 2) throw ops.invalid(`its input must have rank 2, but has rank ${shape.length}`);
    const isDiagonal = ops.equal(
      ops.add(ops.iota(graph, shape[0], 0, 2), node.long("k", 0n)),
      ops.iota(graph, shape[1], 1, 2),
    );
    return ops.cast(isDiagonal, node.has("dtype") ? dtypeOf(node.int("dtype")) : dtype);
  }),
  Range: operator("stash_type", (node) => {
    const [start, limit, delta] = node.tensors(3).map((each) => ops.widen(ops.reshape(each, [])));
    const steps = ops.cast(ops.iota(node.graph, size.max(countSteps(start, limit, delta), 0)), start.dtype);
    return ops.cast(ops.add(ops.mul(steps, delta), start), node.input(0).dtype);
  }),
};
