import { data, describeCases, f32, float, i64, message, useTemporaryCache } from "../../support/onnx/index.ts";

useTemporaryCache();

const TRUE = data("i1", 1);
const SEQUENCE = message({ 4: message({ 1: message({ 1: message({ 1: 1 }) }) }) });
const sizeOf = (g, x, axis) => g.op("Gather", [g.op("Shape", [x]), i64(axis)]);
const gives =
  (build, type = "f32") =>
  (g) =>
    g.output(build(g), type);

/** A Loop's body, which `step` gives its values. `types` are those of the carried ones. */
const body = (types, step) => (g) => {
  const id = g.op("Constant", [], { value_int: 0 });
  const [iteration, condition] = [g.input(`${id}i`, "i64", []), g.input(`${id}c`, "i1", [])];
  const { goesOn, values } = step(g, iteration, ...types.map((type, index) => g.input(`${id}v${index}`, type)));
  g.output(goesOn ?? g.op("Identity", [condition]), "i1");
  values.forEach((value, index) => g.output(value, types[index] ?? "f32"));
};

/** As PyTorch writes x.squeeze(0). */
function squeezeIfOne(g, x) {
  return g.op("If", [g.op("Equal", [sizeOf(g, x, 0), i64(1)])], {
    then_branch: gives((b) => b.op("Squeeze", [x, i64([0])])),
    else_branch: gives((b) => b.op("Identity", [x])),
  });
}

// Each in a model of its own, where its values alone share memory.
for (const [name, pass] of Object.entries({
  "a Loop that may not run": (g, count, x) =>
    g.op("Loop", [count, TRUE, x], { body: body(["f32"], (b, _, each) => ({ values: [b.op("Sin", [each])] })) }),
  "an If with an arm that does nothing": (g, count, x) =>
    g.op("If", [g.op("Equal", [count, i64(0)])], {
      then_branch: gives((b) => b.op("Identity", [x])),
      else_branch: gives((b) => b.op("Sin", [x])),
    }),
})) {
  describeCases(name, {
    "leaves the memory of the value that it passes on": (g, input) => {
      const x = g.op("Exp", [input(["n", "t"])]);
      const count = g.op("Sub", [sizeOf(g, x, 0), i64(1)]);
      const once = g.op("Cos", [pass(g, count, x)]);
      return g.op("Add", [g.op("Cos", [pass(g, count, g.op("Cos", [pass(g, count, once)]))]), x]);
    },
  });
}

// Alone in its model, so that the arm's size of 5 is used last by the first instruction after the branch.
describeCases("an If whose arms differ in shape", {
  "keeps a size that one arm passes on": (g, input) => {
    const chosen = g.op("If", [input([], "i1", ({ n }) => data("i1", Number(n > 1)))], {
      then_branch: gives((b) => b.op("Identity", [data("ui8", [...Array(50).keys()], [10, 1, 5])]), "ui8"),
      else_branch: gives((b) => b.op("Identity", [data("ui8", [], [5, 0, 5])]), "ui8"),
    });
    return g.op("Reshape", [chosen, i64([0, -1])]);
  },
});

/** Needs several temporary values of the size of x at once. */
function churn(g, x) {
  const [a, b] = ["Sin", "Cos"].map((type) => g.op("CumSum", [g.op(type, [x]), i64(0)]));
  return g.op("Sin", [g.op("Add", [g.op("CumSum", [a, i64(1)]), g.op("CumSum", [b, i64(1)])])]);
}
const ones = (g, ...sizes) => {
  const vectors = sizes.map((each) => g.op("Unsqueeze", [each, i64([0])]));
  return g.op("ConstantOfShape", [g.op("Concat", vectors, { axis: 0 })], { value: f32([1]) });
};

for (const [name, build] of Object.entries({
  "a Loop's counter": (g, x) => {
    const step = (b, iteration, sum) => {
      const side = b.op("Add", [b.op("Mul", [iteration, i64(4)]), i64(2)]);
      return { values: [b.op("Add", [sum, b.op("ReduceSum", [churn(b, ones(b, side, side))], { keepdims: 0 })])] };
    };
    return g.op("Loop", [sizeOf(g, x, 1), TRUE, f32(0)], { body: body(["f32"], step) });
  },
  "a value that grows in a Loop": (g, x) => {
    const step = (b, _, each) => ({ values: [churn(b, b.op("Pad", [each, i64([0, 0, 3, 3])]))] });
    return g.op("Loop", [sizeOf(g, x, 1), TRUE, f32([1, 2, 3, 4], [2, 2])], { body: body(["f32"], step) });
  },
  ...Object.fromEntries(
    ["then_branch", "else_branch"].map((arm) => [
      `an If's ${arm}`,
      (g, x) => {
        const dynamic = gives((b) => b.op("Sin", [x]));
        const fixed = gives((b) => b.op("Identity", [f32([], [0, 0])]));
        const arms = { then_branch: dynamic, else_branch: dynamic, [arm]: fixed };
        return churn(g, g.op("If", [g.op("Less", [sizeOf(g, x, 0), i64(2)])], arms));
      },
    ]),
  ),
})) {
  describeCases(
    name,
    { "has memory for more than its least size": (g, input) => build(g, input(["n", "t"])) },
    { tolerance: 1e-3 },
  );
}

describeCases("an If whose arms compute nothing", {
  "chooses between two shapes": (g, input) => {
    const values = [input(["n", "t"]), input(["t", "long"])];
    const [then_branch, else_branch] = values.map((x) => gives((b) => b.op("Identity", [x])));
    return g.op("If", [g.op("Less", [sizeOf(g, values[0], 0), i64(2)])], { then_branch, else_branch });
  },
});

describeCases("a Loop whose result must match an input's size", {
  "does not take that size inside": (g, input) => {
    const step = (b, _, each) => ({ values: [b.op("Concat", [each, each], { axis: 1 })] });
    const x = g.op("Exp", [input([2, "n"])]);
    const grown = g.op("Loop", [sizeOf(g, x, 1), TRUE, x], { body: body(["f32"], step) });
    const weights = input(["grown", 3], "f32", ({ n }, random) => random.tensor("f32", [n * 2 ** n, 3]));
    return g.op("MatMul", [grown, weights]);
  },
});

describeCases("loops and branches", {
  "a Loop that its data ends": (g, input) => {
    const step = (b, _, x) => {
      const next = b.op("Mul", [x, f32(1.5)]);
      return {
        goesOn: b.op("Less", [b.op("ReduceSum", [next], { keepdims: 0 }), f32(20)]),
        values: [next, b.op("Neg", [next])],
      };
    };
    return g.node("Loop", [undefined, TRUE, input(["n"], "f32", 0.5, 1)], 2, { body: body(["f32"], step) });
  },
  "a Loop whose value grows": (g, input) => {
    const x = input(["t", 2]);
    const step = (b, i, sofar) => ({ values: [b.op("Concat", [sofar, b.op("Gather", [x, i])], { axis: 0 })] });
    return g.op("Loop", [sizeOf(g, x, 0), TRUE, f32([7])], { body: body(["f32"], step) });
  },
  "a Loop that never runs": (g, input) => {
    const step = (b, _, x) => ({ values: [b.op("Neg", [x])] });
    return g.op("Loop", [i64(5), input([], "i1", 0, 0), input([2])], { body: body(["f32"], step) });
  },
  "Scan, backwards and along other axes": (g, input) => {
    const scanned = (b) => {
      const sum = b.op("Add", [b.input("sofar", "f32"), b.input("item", "f32")]);
      for (const output of [sum, b.op("Abs", [sum])]) b.output(output, "f32");
    };
    const axes = {
      scan_input_axes: [1],
      scan_input_directions: [1],
      scan_output_axes: [-1],
      scan_output_directions: [1],
    };
    return g.node("Scan", [input(["n"]), input(["n", "t"])], 2, { body: scanned, num_scan_inputs: 1, ...axes });
  },
  "branches of two ranks": (g, input) => {
    const x = g.op("Relu", [squeezeIfOne(g, input(["n", 4]))]);
    return g.op("Reshape", [g.op("Reshape", [g.op("Neg", [x]), g.op("Shape", [x])]), i64([-1, 2])]);
  },
  "branches of two ranks, of which one goes on": (g, input) =>
    g.op("Gemm", [squeezeIfOne(g, g.op("Slice", [input(["n", 2, 4]), i64([0]), i64([1])])), input([4, 3])]),
});

describeCases("sequences and optionals", {
  "a sequence of known length": (g, input) => {
    const longer = g.op("SequenceInsert", [
      g.op("SequenceConstruct", [input(["n", 2]), input(["t", 2])]),
      input([1, 2]),
      i64(-1),
    ]);
    const shorter = g.op("SequenceErase", [longer, i64(0)]);
    const picked = g.op("SequenceAt", [longer, input([], "i64", -3, 2)]);
    return [g.op("ConcatFromSequence", [shorter], { axis: 0 }), g.op("SequenceLength", [shorter]), picked];
  },
  "a sequence that a Loop grows, with items of other lengths": (g, input) => {
    const x = input([2, "t"]);
    const step = (b, i, sofar) => {
      const end = b.op("Unsqueeze", [b.op("Add", [i, i64(1)]), i64([0])]);
      return { values: [b.op("SequenceInsert", [sofar, b.op("Slice", [x, i64([0]), end, i64([1])])])] };
    };
    const grown = g.op("Loop", [sizeOf(g, x, 1), TRUE, g.op("SequenceEmpty", [])], { body: body([SEQUENCE], step) });
    return [g.op("ConcatFromSequence", [grown], { axis: 1 }), g.op("SequenceAt", [grown, i64(-2)])];
  },
  "a split into as many parts as a call says": (g, input) => {
    const x = input(["n", "t"]);
    const [columns, pairs] = [
      g.op("SplitToSequence", [x], { axis: 1, keepdims: 0 }),
      g.op("SplitToSequence", [x, i64(2)], { axis: 1 }),
    ];
    const changed = g.op("SequenceInsert", [g.op("SequenceErase", [columns, i64(1)]), input(["n"]), i64(0)]);
    return [g.op("ConcatFromSequence", [changed], { axis: 0, new_axis: 1 }), g.op("SequenceAt", [pairs, i64(-1)])];
  },
  SequenceMap: (g, input) => {
    const scaled = (b) => b.output(b.op("Mul", [b.input("row", "f32"), b.input("factor", "f32")]), "f32");
    const rows = g.op("SplitToSequence", [input(["t", 2])]);
    return g.op("ConcatFromSequence", [g.op("SequenceMap", [rows, input([2])], { body: scaled })], { axis: 0 });
  },
  "an optional that a branch fills": (g, input) => {
    const x = input(["n"]);
    const tensorType = message({ 1: message({ 1: 1 }) });
    const type = message({ 9: message({ 1: tensorType }) });
    const empty = (b) => {
      b.nodes.push(message({ 2: "nothing", 4: "Optional", 5: message({ 1: "type", 20: 13, 14: tensorType }) }));
      return "nothing";
    };
    const maybe = g.op("If", [g.op("Less", [i64(1), sizeOf(g, x, 0)])], {
      then_branch: gives((b) => b.op("Optional", [x]), type),
      else_branch: gives(empty, type),
    });
    return g.op("If", [g.op("OptionalHasElement", [maybe])], {
      then_branch: gives((b) => b.op("OptionalGetElement", [maybe])),
      else_branch: gives((b) => b.op("Neg", [x])),
    });
  },
});

const lengths = (input) => input(["n"], "i32", ({ n, t }) => data("i32", [t - 1, 0, t].slice(0, n)));
const weights = (input, directions, gates) =>
  [[gates * 3, 2], [gates * 3, 3], [gates * 6]].map((shape) => input([directions, ...shape]));

describeCases("recurrent layers", {
  "LSTM in both directions, with lengths and peepholes": (g, input) => {
    const states = [input([2, "n", 3]), input([2, "n", 3])];
    const inputs = [input(["t", "n", 2]), ...weights(input, 2, 4), lengths(input), ...states, input([2, 9])];
    return g.node("LSTM", inputs, 3, { hidden_size: 3, direction: "bidirectional" });
  },
  "LSTM that clips and couples its gates": (g, input) =>
    g.node("LSTM", [input(["t", 2, 2]), ...weights(input, 1, 4)], 3, { hidden_size: 3, clip: 0.5, input_forget: 1 }),
  "GRU backwards": (g, input) =>
    g.node("GRU", [input(["t", "n", 2]), ...weights(input, 1, 3), lengths(input)], 2, {
      hidden_size: 3,
      direction: "reverse",
      linear_before_reset: 1,
    }),
  "GRU with other activations": (g, input) => {
    const activations = {
      activations: ["HardSigmoid", "LeakyRelu"],
      activation_alpha: [0.3, 0.1],
      activation_beta: [0.4],
    };
    return g.node("GRU", [input([4, "n", 2]), ...weights(input, 1, 3)], 2, { hidden_size: 3, ...activations });
  },
  RNN: (g, input) =>
    g.node("RNN", [input(["t", "n", 2]), ...weights(input, 1, 1), undefined, input([1, "n", 3])], 2, {
      hidden_size: 3,
      clip: float(1),
    }),
});
