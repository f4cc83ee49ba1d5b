import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../operator.ts";
import { fork, repeat } from "../values/flow.ts";
import type { OnnxValue } from "../values/kinds.ts";
import { sliceAt } from "./operands.ts";

const truthOf = (value: OnnxValue | undefined): Size =>
  ops.sizeOf(ops.cast(tensorIn(value, "the condition"), "i1"), "the condition");

function callBody(node: OnnxNode, inputs: readonly OnnxValue[], leastOutputs: number): OnnxValue[] {
  const outputs = node.call("body", inputs);
  if (outputs.length >= leastOutputs) return outputs;
  throw ops.invalid(`its body must have ${leastOutputs} outputs, but has ${outputs.length}`);
}

/** The body's condition counts even where the node has none to start with, as in onnxruntime and ONNX's reference. */
function loop(node: OnnxNode): OnnxValue[] {
  const { graph } = node;
  const count = node.optional(0) && ops.sizeOf(node.input(0), "the trip count");
  const starts = node.optional(1) ? truthOf(node.input(1)) : 1;
  const limit = starts === 1 ? count : size.select(starts, count ?? ops.HUGE_SIZE, 0);
  const initial = node.inputs.slice(2).map((_, index) => node.value(index + 2));
  const { carried, collected } = repeat(graph, limit, initial, (iteration, values) => {
    const truth = ops.full(graph, "i1", node.optional(1)?.shape ?? [], 1);
    const inputs = [ops.scalar(graph, "i64", iteration), truth, ...values];
    const [condition, ...outputs] = callBody(node, inputs, Math.max(values.length, node.outputNames.length) + 1);
    return {
      carried: outputs.slice(0, values.length),
      collected: outputs.slice(values.length).map((output) => tensorIn(output, "a scan output")),
      goesOn: truthOf(condition),
    };
  });
  return [...carried, ...collected];
}

function scanOnce(node: OnnxNode, inputs: readonly Value[], directionsName: string): Value[] {
  const { graph } = node;
  const count = node.int("num_scan_inputs");
  if (count < 1 || count > inputs.length) throw ops.invalid(`it cannot scan ${count} of its ${inputs.length} inputs`);
  const setting = (name: string, index: number): number => node.ints(name, [])[index] ?? 0;
  const scanned = inputs.slice(-count).map((x, index) => ops.moveAxis(x, setting("scan_input_axes", index), 0));
  const length = scanned
    .map(({ shape }) => shape[0])
    .reduce((a, b) => ops.checkEqual(graph, a, b, "the lengths of the scan inputs"));
  const { carried, collected } = repeat(graph, length, inputs.slice(0, -count), (step, states) => {
    const fromEnd = size.sub(size.sub(length, 1), step);
    const slices = scanned.map((x, index) => sliceAt(x, 0, setting(directionsName, index) ? fromEnd : step));
    const outputs = callBody(node, [...states, ...slices], Math.max(states.length, node.outputNames.length));
    const tensors = outputs.map((output) => tensorIn(output, "an output of its body"));
    return { carried: tensors.slice(0, states.length), collected: tensors.slice(states.length) };
  });
  const outputs = collected.map((y, index) =>
    ops.moveAxis(
      setting("scan_output_directions", index) ? ops.reverse(y, 0) : y,
      0,
      setting("scan_output_axes", index),
    ),
  );
  return [...carried, ...outputs];
}

function scan(node: OnnxNode): readonly Value[] {
  if (node.opset >= 9) return scanOnce(node, node.tensors(), "scan_input_directions");
  // In opset 8, every input and output has a batch in front.
  if (node.optional(0)) throw unsupported("the input sequence_lens of Scan");
  const inputs = node.inputs.slice(1).map((_, index) => node.input(index + 1));
  const batch = [node.input(1), ...inputs]
    .map(({ shape }) => shape[0] ?? 1)
    .reduce((a, b) => ops.checkEqual(node.graph, a, b, "the inputs' batches"));
  const sample = (index: Size): Value[] =>
    scanOnce(
      node,
      inputs.map((x) => sliceAt(x, 0, index)),
      "directions",
    );
  return repeat(node.graph, batch, [], (index) => ({ carried: [], collected: sample(index) })).collected;
}

export const CONTROL_FLOW: Operators = {
  If: operator("then_branch else_branch", (node) =>
    fork(
      node.graph,
      truthOf(node.input(0)),
      () => node.call("then_branch", []),
      () => node.call("else_branch", []),
    ),
  ),
  Loop: operator("body", loop),
  Scan: operator(
    "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
    scan,
  ),
};
