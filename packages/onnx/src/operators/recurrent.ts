// RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and a loop does the rest.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";
import { repeat } from "../values/flow.ts";
import { type Activation, activationNamed } from "./activations.ts";
import { reverseSequences } from "./layout.ts";
import { chunksOf, ranked, shaped, sliceAt, swapLastAxes } from "./operands.ts";

/** What one direction has. */
interface Direction {
  readonly node: OnnxNode;
  /** [hidden, gates * hidden]. */
  readonly recurrence: Value;
  /** The biases of the input's product and of the state's, each [gates * hidden]. */
  readonly biases: readonly Value[];
  readonly peepholes: readonly Value[] | undefined;
  readonly activations: readonly Activation[];
  clip(x: Value): Value;
}

interface Cell {
  readonly gates: number;
  readonly states: number;
  readonly activations: readonly string[];
  /** What is added to the input's product. */
  bias(direction: Direction): Value;
  /** The next states. The first is the output. */
  step(direction: Direction, input: Value, states: readonly Value[]): Value[];
}

const bothBiases: Cell["bias"] = ({ biases }) => ops.add(biases[0], biases[1]);

const PLAIN: Cell = {
  gates: 1,
  states: 1,
  activations: ["Tanh"],
  bias: bothBiases,
  step: ({ recurrence, activations: [f], clip }, input, [h]) => [f(clip(ops.add(ops.matmul(h, recurrence), input)))],
};

const GATED: Cell = {
  gates: 3,
  states: 1,
  activations: ["Sigmoid", "Tanh"],
  bias: ({ biases }) => biases[0],
  step({ node, recurrence, biases, activations: [f, g], clip }, input, [h]) {
    const [inputs, own] = [input, ops.add(ops.matmul(h, recurrence), biases[1])].map((each) => chunksOf(each, 1, 3));
    const [update, reset] = [0, 1].map((gate) => f(clip(ops.add(inputs[gate], own[gate]))));
    const recalled = node.flag("linear_before_reset")
      ? ops.mul(reset, own[2])
      : ops.add(ops.matmul(ops.mul(reset, h), chunksOf(recurrence, 1, 3)[2]), chunksOf(biases[1], 0, 3)[2]);
    return [ops.add(ops.mul(ops.sub(1, update), g(clip(ops.add(inputs[2], recalled)))), ops.mul(update, h))];
  },
};

const LONG_SHORT_TERM: Cell = {
  gates: 4,
  states: 2,
  activations: ["Sigmoid", "Tanh", "Tanh"],
  bias: bothBiases,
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

function recurrent(cell: Cell, attributes: string): Operator {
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
      const hidden = node.has("hidden_size") ? node.int("hidden_size") : ranked(node.input(2), 3, "R").shape[2];
      const operand = (index: number, name: string, ...shape: Size[]): Value =>
        shaped(
          ops.widen(node.optional(index) ?? ops.full(graph, x.dtype, [count, ...shape], 0)),
          [count, ...shape],
          name,
        );
      const all = size.mul(hidden, cell.gates);
      const [weights, recurrences] = [
        shaped(ops.widen(node.input(1)), [count, all, width], "W"),
        shaped(ops.widen(node.input(2)), [count, all, hidden], "R"),
      ];
      const biases = operand(3, "B", size.mul(all, 2));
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
      const activations = activationsOf(node, cell, count);
      const bound = node.float("clip", Infinity);

      const results = ops.axesOf(count).map((index) => {
        const direction: Direction = {
          node,
          recurrence: swapLastAxes(sliceAt(recurrences, 0, index)),
          biases: chunksOf(sliceAt(biases, 0, index), 0, 2),
          peepholes: node.optional(7) && chunksOf(sliceAt(operand(7, "P", size.mul(hidden, 3)), 0, index), 0, 3),
          activations: activations.slice(index * cell.activations.length),
          clip: (value) => (bound < Infinity ? ops.clamp(value, -bound, bound) : value),
        };
        const inOrder = (value: Value): Value =>
          mode !== "reverse" && index === 0
            ? value
            : lengths
              ? reverseSequences(value, lengths, 0, 1)
              : ops.reverse(value, 0);
        const inputs = ops.add(ops.matmul(inOrder(x), swapLastAxes(sliceAt(weights, 0, index))), cell.bias(direction));
        const [outputs, ...last] = runForwards(
          cell,
          direction,
          inputs,
          initial.map((state) => sliceAt(state, 0, index)),
          lengths,
        );
        return [inOrder(outputs), ...last];
      });
      return results[0].map((_, output) => {
        const joined = ops.concat(
          results.map((each) => ops.unsqueeze(each[output], -3)),
          -3,
        );
        return ops.cast(isBatchFirst ? ops.moveAxis(joined, -2, 0) : joined, node.input(0).dtype);
      });
    },
  );
}

export const RECURRENT: Operators = {
  GRU: recurrent(GATED, "linear_before_reset"),
  LSTM: recurrent(LONG_SHORT_TERM, "input_forget"),
  RNN: recurrent(PLAIN, ""),
};
