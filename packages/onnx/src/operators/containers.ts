// Sequences and optionals.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { dtypeOf } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../operator.ts";
import { repeat } from "../values/flow.ts";
import { isSequence, List, Optional, type Sequence } from "../values/kinds.ts";
import { itemAt, joined, lengthOf, splitToStack, unstacked, withItem, withoutItem } from "../values/sequences.ts";
import { splitAxis } from "./layout.ts";
import { shaped } from "./operands.ts";

/** A longer sequence is one tensor, and not a tensor for each item. */
const MAX_LISTED = 256;

function sequenceIn(node: OnnxNode): Sequence {
  const value = node.value(0);
  if (isSequence(value)) return value;
  throw ops.invalid("its input 0 must be a sequence");
}

const positionIn = (node: OnnxNode, index: number): Size | undefined =>
  node.optional(index) && ops.sizeOf(node.input(index), "the position");
const isListed = (count: Size): count is number => typeof count === "number" && count <= MAX_LISTED;

function splitToSequence(node: OnnxNode): Sequence {
  const [x, split] = [node.input(0), node.optional(1)];
  const { graph, dtype } = x;
  const axis = ops.checkAxis(node.int("axis", 0), x.rank);
  const total = x.shape[axis];
  if (split?.rank) {
    const lengths = ops.cast(shaped(split, [undefined], "split"), "i64");
    if (isListed(lengths.shape[0])) return new List(dtype, splitAxis(x, axis, ops.sizesOf(lengths, '"split"')));
    const [sum, least, most] = (["add", "min", "max"] as const).map((fn) =>
      ops.sizeOf(ops.reduce(fn, lengths), '"split"'),
    );
    ops.check(
      graph,
      size.and(size.equal(sum, total), size.atMost(0, least)),
      `the parts' lengths do not make up dimension ${axis}`,
    );
    return splitToStack(x, axis, lengths, size.max(most, 0));
  }
  const step = split ? ops.sizeOf(split, '"split"') : 1;
  ops.check(graph, size.less(0, step), "its split must be above 0");
  const count = size.ceilDiv(total, step);
  const dropsAxis = !split && !node.flag("keepdims", true);
  if (isListed(count)) {
    const parts = splitAxis(
      x,
      axis,
      ops.axesOf(count).map((index) => size.min(step, size.sub(total, size.mul(step, index)))),
    );
    return new List(dtype, dropsAxis ? parts.map((part) => ops.squeeze(part, [axis])) : parts);
  }
  if (step === 1) return unstacked(ops.moveAxis(dropsAxis ? x : ops.unsqueeze(x, axis + 1), axis, 0));
  const lengths = ops.min(ops.sub(total, ops.mul(ops.iota(graph, count), step)), step);
  return splitToStack(x, axis, lengths, size.clamp(step, 0, total));
}

function sequenceMap(node: OnnxNode): readonly Sequence[] {
  const { graph } = node;
  const inputs = node.inputs.map((_, index) => node.value(index));
  const length = [sequenceIn(node), ...inputs.filter(isSequence)]
    .map(lengthOf)
    .reduce((a, b) => ops.checkEqual(graph, a, b, "the sequences' lengths"));
  function step(index: Size, sofar: readonly Sequence[]): Sequence[] {
    const items = inputs.map((input) => (isSequence(input) ? itemAt(graph, input, index) : input));
    const outputs = node.call("body", items).map((output) => tensorIn(output, "an output of its body"));
    return outputs.map((output, at) => withItem(sofar[at] ?? new List(output.dtype, []), output));
  }
  if (isListed(length) && length > 0)
    return ops.axesOf(length).reduce<Sequence[]>((sofar, index) => step(index, sofar), []);
  const empty = node.bodyTypes("body").map((dtype): Sequence => new List(dtype, []));
  return repeat(graph, length, empty, (index, sofar) => ({ carried: step(index, sofar), collected: [] })).carried;
}

function optionalIn(node: OnnxNode): Optional {
  const [value] = node.inputs;
  return value instanceof Optional ? value : new Optional(value ? 1 : 0, value);
}

export const CONTAINERS: Operators = {
  ConcatFromSequence: operator("axis new_axis", (node) =>
    joined(node.graph, sequenceIn(node), node.int("axis"), node.flag("new_axis")),
  ),
  Optional: operator("type", (node) => new Optional(node.inputs[0] ? 1 : 0, node.inputs[0])),
  OptionalGetElement: operator("", (node) => {
    const { isPresent, value } = optionalIn(node);
    ops.check(node.graph, isPresent, "the optional is empty");
    return [value];
  }),
  OptionalHasElement: operator("", (node) => ops.scalar(node.graph, "i1", optionalIn(node).isPresent)),
  SequenceAt: operator("", (node) => itemAt(node.graph, sequenceIn(node), ops.sizeOf(node.input(1), "the position"))),
  SequenceConstruct: operator("", (node) => {
    const items: Value[] = node.tensors();
    ops.checkSameType(items);
    return new List(items[0].dtype, items);
  }),
  SequenceEmpty: operator("dtype", (node) => new List(dtypeOf(node.int("dtype", 1)), [])),
  SequenceErase: operator("", (node) => withoutItem(node.graph, sequenceIn(node), positionIn(node, 1) ?? -1)),
  SequenceInsert: operator("", (node) => withItem(sequenceIn(node), node.input(1), positionIn(node, 2))),
  SequenceLength: operator("", (node) => ops.scalar(node.graph, "i64", lengthOf(sequenceIn(node)))),
  SequenceMap: operator("body", sequenceMap),
  SplitToSequence: operator("axis keepdims", splitToSequence),
};
