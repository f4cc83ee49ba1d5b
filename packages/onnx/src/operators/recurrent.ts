// RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and a kernel or a loop does the rest.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { repeat } from "../values/flow.ts";
import { type Activation, activationNamed } from "./activations.ts";
import { reverseSequences } from "./layout.ts";
import { chunksOf, flattened, leading, ranked, resizedAxis, shaped, sliceAt, swapLastAxes } from "./operands.ts";
import { dequantize } from "./quantization.ts";

/** What one direction has. */
interface Direction {
  readonly node: OnnxNode;
  /** [hidden, gates * hidden]. */
  readonly recurrence: Value;
  /** Of the state's product for a GRU's last gate, which the reset gate may scale: [hidden]. */
  readonly bias: Value;
  readonly peepholes: readonly Value[] | undefined;
  readonly activations: readonly Activation[];
  clip(x: Value): Value;
}

type KernelCell = Parameters<typeof ops.recurrent>[0]["cell"];

interface Cell {
  readonly gates: number;
  readonly states: number;
  readonly activations: readonly string[];
  /** Its name for the kernel, where that can do it with these activations. */
  kernelCell(node: OnnxNode, activations: string): KernelCell | undefined;
  /** The next states. The first is the output. */
  step(direction: Direction, input: Value, states: readonly Value[]): Value[];
}

const PLAIN: Cell = {
  gates: 1,
  states: 1,
  activations: ["Tanh"],
  kernelCell: (_, activations) => (activations === "tanh" || activations === "relu" ? activations : undefined),
  step: ({ recurrence, activations: [f], clip }, input, [h]) => [f(clip(ops.add(ops.matmul(h, recurrence), input)))],
};

const GATED: Cell = {
  gates: 3,
  states: 1,
  activations: ["Sigmoid", "Tanh"],
  kernelCell: (node, activations) =>
    activations !== "sigmoid,tanh" ? undefined : node.flag("linear_before_reset") ? "gruResetAfter" : "gru",
  step({ node, recurrence, bias, activations: [f, g], clip }, input, [h]) {
    const [inputs, own] = [input, ops.matmul(h, recurrence)].map((each) => chunksOf(each, 1, 3));
    const [update, reset] = [0, 1].map((gate) => f(clip(ops.add(inputs[gate], own[gate]))));
    const recalled = node.flag("linear_before_reset")
      ? ops.mul(reset, ops.add(own[2], bias))
      : ops.add(ops.matmul(ops.mul(reset, h), chunksOf(recurrence, 1, 3)[2]), bias);
    return [ops.add(ops.mul(ops.sub(1, update), g(clip(ops.add(inputs[2], recalled)))), ops.mul(update, h))];
  },
};

const LONG_SHORT_TERM: Cell = {
  gates: 4,
  states: 2,
  activations: ["Sigmoid", "Tanh", "Tanh"],
  kernelCell: (node, activations) =>
    activations === "sigmoid,tanh,tanh" && !node.flag("input_forget") && !node.optional(7) ? "lstm" : undefined,
  step({ node, recurrence, peepholes, activations: [f, g, squash], clip }, input, [h, c]) {
    // In the order input, output, forget, cell.
    const sums = chunksOf(ops.add(ops.matmul(h, recurrence), input), 1, 4);
    const gate = (index: number, cell: Value): Value =>
      f(clip(peepholes ? ops.add(sums[index], ops.mul(peepholes[index], cell)) : sums[index]));
    const kept = node.flag("input_forget") ? ops.sub(1, gate(0, c)) : gate(2, c);
    const next = ops.add(ops.mul(kept, c), ops.mul(gate(0, c), g(clip(sums[3]))));
    return [ops.mul(gate(1, next), squash(next)), next];
  },
};

function activationsOf(node: OnnxNode, cell: Cell, directions: number): Activation[] {
  const usual = Array<readonly string[]>(directions).fill(cell.activations).flat();
  const names = node.strings("activations", usual);
  if (names.length < usual.length) throw ops.invalid(`it needs ${usual.length} activations, but has ${names.length}`);
  const [alphas, betas] = ["activation_alpha", "activation_beta"].map((name) => node.floats(name, []));
  return names.map((name) => activationNamed(name, alphas, betas));
}

/** The outputs of all steps, and then the last states. A sequence keeps its state past its length, and gives zeros. */
function runForwards(
  cell: Cell,
  direction: Direction,
  inputs: Value,
  initial: Value[],
  lengths: Value | undefined,
): Value[] {
  const { carried, collected } = repeat(inputs.graph, inputs.shape[0], initial, (time, states) => {
    const next = cell.step(direction, sliceAt(inputs, 0, time), states);
    if (!lengths) return { carried: next, collected: [next[0]] };
    const isRunning = ops.unsqueeze(ops.less(time, lengths), 1);
    return {
      carried: next.map((state, index) => ops.select(isRunning, state, states[index])),
      collected: [ops.select(isRunning, next[0], 0)],
    };
  });
  const last = carried.map((state) => (lengths ? ops.select(ops.unsqueeze(ops.less(0, lengths), 1), state, 0) : state));
  return [...collected, ...last];
}

/** The operands and the result are those of the graph's operation "recurrent". */
function runInLoops(node: OnnxNode, cell: Cell, isReversed: boolean, operands: readonly Value[]): Value {
  const [inputs, recurrences, biases, initial, lengths] = operands;
  const [count, , hidden] = recurrences.shape as [number, Size, Size];
  const peepholes = node.optional(7) && shaped(ops.widen(node.input(7)), [count, size.mul(hidden, 3)], "P");
  const activations = activationsOf(node, cell, count);
  const bound = node.float("clip", Infinity);
  const results = ops.axesOf(count).map((index) => {
    const direction: Direction = {
      node,
      recurrence: swapLastAxes(sliceAt(recurrences, 0, index)),
      bias: sliceAt(biases, 0, index),
      peepholes: peepholes && chunksOf(sliceAt(peepholes, 0, index), 0, 3),
      activations: activations.slice(index * cell.activations.length),
      clip: (value) => (bound < Infinity ? ops.clamp(value, -bound, bound) : value),
    };
    const inOrder = (value: Value): Value =>
      !isReversed && index === 0 ? value : lengths ? reverseSequences(value, lengths, 0, 1) : ops.reverse(value, 0);
    const states = ops.axesOf(cell.states).map((state) => sliceAt(sliceAt(initial, 0, state), 1, index));
    const [outputs, ...last] = runForwards(cell, direction, inOrder(sliceAt(inputs, 2, index)), states, lengths);
    return ops.unsqueeze(ops.concat([inOrder(outputs), ...last.map((state) => ops.unsqueeze(state, 0))], 0), 2);
  });
  return ops.concat(results, 2);
}

function kernelCellOf(node: OnnxNode, cell: Cell, directions: number): KernelCell | undefined {
  const names = node.strings("activations", Array<readonly string[]>(directions).fill(cell.activations).flat());
  const { length } = cell.activations;
  const [first, second = first] = ops.axesOf(directions).map((index) =>
    names
      .slice(index * length, (index + 1) * length)
      .join()
      .toLowerCase(),
  );
  return first === second && !node.has("clip") ? cell.kernelCell(node, first) : undefined;
}

/** `weightsAt` gives the input at an index as [directions, gates * hidden, width]. */
function recurrent(
  cell: Cell,
  attributes: string,
  weightsAt = (node: OnnxNode, index: number): Value => ops.widen(node.input(index)),
): Operator {
  return operator(
    `activation_alpha activation_beta activations clip direction hidden_size layout output_sequence ${attributes}`,
    (node) => {
      const { graph } = node;
      const isBatchFirst = node.flag("layout");
      const turned = (value: Value, name: string): Value =>
        ops.moveAxis(ranked(ops.widen(value), 3, name), Number(isBatchFirst), 0);
      const x = turned(node.input(0), "X");
      const [steps, batch, width] = x.shape;
      const mode = node.choice("direction", ["forward", "reverse", "bidirectional"]);
      const count = mode === "bidirectional" ? 2 : 1;
      const hidden = node.has("hidden_size") ? node.int("hidden_size") : ranked(weightsAt(node, 2), 3, "R").shape[2];
      const all = size.mul(hidden, cell.gates);
      const [weights, recurrences] = [
        shaped(weightsAt(node, 1), [count, all, width], "W"),
        shaped(weightsAt(node, 2), [count, all, hidden], "R"),
      ];
      const biases = shaped(
        ops.widen(node.optional(3) ?? ops.full(graph, x.dtype, [count, size.mul(all, 2)], 0)),
        [count, size.mul(all, 2)],
        "B",
      );
      const lengths = node.optional(4) && ops.cast(shaped(node.input(4), [batch], "sequence_lens"), "i64");
      if (lengths)
        ops.failIf(
          ops.or(ops.less(lengths, 0), ops.less(steps, lengths)),
          "OUT_OF_RANGE",
          "a length in sequence_lens is out of range",
        );
      const initial = ["initial_h", "initial_c"]
        .slice(0, cell.states)
        .map((name, index) =>
          node.optional(5 + index)
            ? shaped(turned(node.input(5 + index), name), [count, batch, hidden], name)
            : ops.full(graph, x.dtype, [count, batch, hidden], 0),
        );

      const [inputBias, stateBias] = chunksOf(biases, 1, 2);
      const shared = cell === GATED ? size.mul(hidden, 2) : all;
      const bias = ops.add(inputBias, resizedAxis(ops.sliceAxis(stateBias, 1, 0, shared), 1, all));
      const products = ops.matmul(x, swapLastAxes(ops.reshape(weights, [size.mul(all, count), width])));
      const operands = [
        ops.reshape(ops.add(products, flattened(bias)), [steps, batch, count, all]),
        recurrences,
        ops.sliceAxis(stateBias, 1, size.sub(all, hidden), hidden),
        ops.concat(
          initial.map((state) => ops.unsqueeze(ops.moveAxis(state, 0, 1), 0)),
          0,
        ),
        ...(lengths ? [lengths] : []),
      ];
      const [isReversed, kernelCell] = [mode === "reverse", kernelCellOf(node, cell, count)];
      const spellOut = (given: readonly Value[]): Value => runInLoops(node, cell, isReversed, given);
      const result = kernelCell
        ? ops.recurrent({ cell: kernelCell, isReversed, spellOut }, operands)
        : spellOut(operands);
      const last = initial.map((_, state) => sliceAt(result, 0, size.add(steps, state)));
      return [ops.sliceAxis(result, 0, 0, steps), ...last].map((output) =>
        ops.cast(ops.moveAxis(output, -3, isBatchFirst ? 0 : -2), node.input(0).dtype),
      );
    },
  );
}

/** onnxruntime rounds the input and the states to 8 bits too, which f32 only improves on. */
export const QUANTIZED_LSTM: Operator = recurrent(LONG_SHORT_TERM, "input_forget", (node, index) => {
  const codes = ranked(node.input(index), 3, index === 1 ? "W" : "R");
  // Each has a number for a direction, or for each of its columns.
  const [scale, zero] = [6, 7].map((first) => {
    const parameter = node.input(first + 2 * index);
    return parameter.rank === 2 ? ops.unsqueeze(parameter, 1) : leading(flattened(parameter), 3);
  });
  return swapLastAxes(dequantize(codes, scale, zero));
});

export const RECURRENT: Operators = {
  GRU: recurrent(GATED, "linear_before_reset"),
  LSTM: recurrent(LONG_SHORT_TERM, "input_forget"),
  RNN: recurrent(PLAIN, ""),
};
