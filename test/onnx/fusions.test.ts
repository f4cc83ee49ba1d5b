import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { writeProgram } from "@rt/graph/internal";
import { Semaphore } from "@rt/hal";
import { importModel } from "@rt/onnx/internal";
import { load, type Tensor, tensor } from "@rt/runtime";
import { afterAll, expect, test } from "vitest";
import {
  compareWithPeer,
  f32,
  float,
  type GraphBuilder,
  i64,
  model,
  type Operand,
  Random,
  useTemporaryCache,
} from "../support/onnx/index.ts";

useTemporaryCache();
const folder = mkdtempSync(join(tmpdir(), "rt-fusions-"));
afterAll(() => rmSync(folder, { recursive: true }));

const INPUTS = {
  x: ["batch", "length", 24],
  mask: ["batch", 1, 1, "length"],
  table: ["length", 6],
  cache: ["batch", 2, "past", 6],
  image: ["batch", 4, "height", "width"],
};

/** Shorthands for what the cases share. */
function partsFor(g: GraphBuilder, random: Random) {
  const weights = (...shape: number[]) => random.tensor("f32", shape, -0.5, 0.5);
  const [add, sub, mul, div, matmul] = ["Add", "Sub", "Mul", "Div", "MatMul"].map(
    (type) => (a: Operand | number, b: Operand | number) =>
      g.op(
        type,
        [a, b].map((each) => (typeof each === "number" ? f32(each) : each)),
      ),
  );
  const of = (type: string, x: string, attributes = {}) => g.op(type, [x], attributes);
  const reshape = (x: string, ...shape: number[]) => g.op("Reshape", [x, i64(shape)]);
  const transpose = (x: string, ...perm: number[]) => of("Transpose", x, { perm });
  const slice = (x: string, start: number, end: number, step = 1) =>
    g.op("Slice", [x, i64([start]), i64([end]), i64([-1]), i64([step])]);
  const mean = (x: string, axis = -1) => g.op("ReduceMean", [x, i64([axis])]);
  const dense = (x: string, width = 24) => add(matmul(x, weights(24, width)), weights(width));
  const heads = (x: string) => transpose(reshape(x, 0, 0, 4, 6), 0, 2, 1, 3);
  const merge = (x: string) => reshape(transpose(x, 0, 2, 1, 3), 0, 0, 24);
  const scores = (q: string, k: string) => matmul(q, transpose(k, 0, 1, 3, 2));
  const conv = (x: string, shape: number[], attributes = {}) =>
    g.op("Conv", [x, weights(...shape), weights(shape[0])], attributes);
  return {
    g,
    weights,
    add,
    sub,
    mul,
    div,
    matmul,
    of,
    reshape,
    transpose,
    slice,
    mean,
    dense,
    heads,
    merge,
    scores,
    conv,
  };
}
type Parts = ReturnType<typeof partsFor>;

const activation = (apply: (p: Parts, y: string) => string) => (p: Parts) => apply(p, p.dense("x"));

function attention(adjust: (p: Parts, scores: string) => string, guard = (_: Parts, weights: string) => weights) {
  return (p: Parts) => {
    const [q, k, v] = [0, 1, 2].map(() => p.heads(p.dense("x")));
    return p.merge(p.matmul(guard(p, p.of("Softmax", adjust(p, p.scores(q, k)))), v));
  };
}

function rotary(turn: (p: Parts, x: string, cos: string, sin: string) => string) {
  return (p: Parts) => turn(p, p.heads("x"), "table", p.g.op("Identity", ["table"]));
}

/** Each has the kernels that it must come to, in order. A `*` stands for any work that is left to the compiler. */
const CASES: Record<string, [steps: string, build: (p: Parts) => string | string[]]> = {
  "GELU as PyTorch writes it": [
    "linear",
    activation((p, y) => p.mul(p.mul(y, p.add(p.of("Erf", p.div(y, Math.SQRT2)), 1)), 0.5)),
  ],
  "GELU with the half multiplied in": [
    "linear",
    activation((p, y) => p.mul(p.add(0.5, p.mul(p.of("Erf", p.mul(Math.SQRT1_2, y)), 0.5)), y)),
  ],
  "GELU by tanh": ["linear", activation((p, y) => p.of("Gelu", y, { approximate: "tanh" }))],
  "GELU by tanh, factored": [
    "linear",
    activation((p, y) =>
      p.mul(
        p.mul(0.5, y),
        p.add(1, p.of("Tanh", p.mul(p.mul(y, 0.7978845608), p.add(1, p.mul(p.mul(0.044715, y), y))))),
      ),
    ),
  ],
  "a GELU with another constant": [
    "linear *",
    activation((p, y) => p.mul(p.mul(y, p.add(p.of("Erf", p.div(y, 1.5)), 1)), 0.5)),
  ],
  "quick GELU": ["linear", activation((p, y) => p.mul(y, p.of("Sigmoid", p.mul(y, 1.702))))],
  "hard swish by a clip": [
    "linear",
    activation((p, y) => p.div(p.mul(y, p.g.op("Clip", [p.add(y, 3), f32(0), f32(6)])), 6)),
  ],
  "a leaky ReLU and a residual": ["linear", activation((p, y) => p.add("x", p.of("LeakyRelu", y, { alpha: 0.1 })))],
  "a residual and a ReLU": ["linear", activation((p, y) => p.of("Relu", p.add(y, "x")))],
  "two products in one sum": ["linear linear", (p) => p.of("Relu", p.add(p.dense("x"), p.dense("x")))],
  "a scale for each column": ["linear", activation((p, y) => p.sub(p.mul(y, p.weights(24)), p.weights(24)))],
  "a product that is used twice": ["linear *", (p) => [p.dense("x")].flatMap((y) => [y, p.of("Relu", y)])],
  "weights in f16": [
    "linear_f16",
    (p) => p.matmul("x", p.g.op("Cast", [new Random(1).tensor("f16", [24, 8])], { to: 1 })),
  ],

  LayerNormalization: ["norm", (p) => p.g.op("LayerNormalization", ["x", p.weights(24), p.weights(24)])],
  "a layer norm in steps": [
    "norm",
    (p) =>
      p.mul(
        p.div(
          p.sub("x", p.mean("x")),
          p.of("Sqrt", p.add(p.mean(p.g.op("Pow", [p.sub("x", p.mean("x")), f32(2)])), 1e-5)),
        ),
        p.weights(24),
      ),
  ],
  "a layer norm as TensorFlow writes it": [
    "norm",
    (p) => {
      const centered = p.sub("x", p.mean("x"));
      const factor = p.mul(
        p.of("Reciprocal", p.of("Sqrt", p.add(p.mean(p.mul(centered, centered)), 1e-3))),
        p.weights(24),
      );
      return p.add(p.mul("x", factor), p.sub(p.weights(24), p.mul(p.mean("x"), factor)));
    },
  ],
  "an RMS norm": [
    "norm",
    (p) => p.mul(p.weights(24), p.mul("x", p.g.op("Pow", [p.add(p.mean(p.mul("x", "x")), 1e-6), f32(-0.5)]))),
  ],
  "a norm by another tensor's size": [
    "linear *",
    (p) => p.div(p.dense("x"), p.of("Sqrt", p.add(p.mean(p.mul("x", "x")), 1))),
  ],

  "attention with a mask": ["linear attention", attention((p, scores) => p.add(p.div(scores, 2.5), "mask"))],
  "attention with a condition, and PyTorch's guard": [
    "linear attention *",
    attention(
      (p, scores) => p.g.op("Where", [p.g.op("Less", ["mask", f32(0.3)]), scores, f32(-Infinity)]),
      (p, weights) => p.g.op("Where", [p.of("IsNaN", weights), f32(0), weights]),
    ),
  ],
  "attention with a mild fill, which a sum would not give": [
    "linear matmul softmax matmul *",
    attention((p, scores) => p.g.op("Where", [p.g.op("Less", ["mask", f32(0)]), scores, f32(-3)])),
  ],
  "attention with grouped heads": [
    "attention",
    (p) => {
      const repeated = p.g.op("Expand", [p.g.op("Unsqueeze", ["cache", i64([2])]), i64([1, 1, 2, 1, 1])]);
      const keys = p.reshape(repeated, 0, 4, -1, 6);
      return p.merge(p.matmul(p.of("Softmax", p.scores(p.mul(p.heads("x"), 0.4), keys)), keys));
    },
  ],
  "attention with the heads in the batch": [
    "attention",
    (p) => {
      const sizes = p.g.op("Concat", [i64([-1]), p.of("Shape", "x", { start: 1, end: 2 }), i64([6])], { axis: 0 });
      const flat = p.g.op("Reshape", [p.heads("x"), sizes]);
      const mixed = p.matmul(p.of("Softmax", p.matmul(flat, p.transpose(flat, 0, 2, 1))), flat);
      return p.merge(p.g.op("Reshape", [mixed, p.of("Shape", p.heads("x"))]));
    },
  ],

  "a rotary embedding of halves": [
    "rotary",
    rotary((p, x, cos, sin) =>
      p.add(
        p.mul(x, cos),
        p.mul(p.g.op("Concat", [p.of("Neg", p.slice(x, 3, 6)), p.slice(x, 0, 3)], { axis: -1 }), sin),
      ),
    ),
  ],
  "a rotary embedding of neighbours, part by part": [
    "rotary *",
    rotary((p, x, table) => {
      const [even, odd, cos, sin] = [
        p.slice(x, 0, 6, 2),
        p.slice(x, 1, 6, 2),
        p.slice(table, 0, 3),
        p.slice(table, 3, 6),
      ];
      const parts = [p.sub(p.mul(even, cos), p.mul(odd, sin)), p.add(p.mul(even, sin), p.mul(odd, cos))];
      return p.reshape(
        p.g.op(
          "Concat",
          parts.map((part) => p.g.op("Unsqueeze", [part, i64([-1])])),
          { axis: -1 },
        ),
        0,
        0,
        0,
        6,
      );
    }),
  ],
  "a rotation the other way": [
    "*",
    rotary((p, x, cos, sin) =>
      p.add(
        p.mul(x, cos),
        p.mul(p.g.op("Concat", [p.of("Neg", p.slice(x, 0, 3)), p.slice(x, 3, 6)], { axis: -1 }), sin),
      ),
    ),
  ],

  "convolutions with a batch norm, a pad and a residual": [
    "conv depthwise linear pool conv_transpose *",
    (p) => {
      const statistics = [p.weights(8), p.weights(8), p.weights(8), new Random(2).tensor("f32", [8], 0.5, 2)];
      const first = p.of(
        "Relu",
        p.g.op("BatchNormalization", [p.conv("image", [8, 2, 3, 3], { pads: [1, 1, 1, 1], group: 2 }), ...statistics]),
      );
      const padded = p.g.op("Pad", [first, i64([0, 0, 1, 0, 0, 0, 1, 2])]);
      const block = p.add(p.conv(p.of("HardSwish", p.conv(padded, [8, 1, 3, 3], { group: 8 })), [8, 8, 1, 1]), first);
      const pooled = p.of("MaxPool", block, { kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1 });
      return p.of("HardSigmoid", p.g.op("ConvTranspose", [pooled, p.weights(8, 3, 3, 3)], { strides: [2, 2] }), {
        beta: float(0.25),
      });
    },
  ],
  "a global average": ["linear pool *", (p) => p.of("GlobalAveragePool", p.conv("image", [8, 4, 1, 1]))],
};

function modelOf(names: readonly string[]): Uint8Array {
  return model((g) => {
    for (const [name, shape] of Object.entries(INPUTS)) g.input(name, "f32", shape);
    const parts = partsFor(g, new Random(7));
    for (const output of names.flatMap((name) => CASES[name][1](parts))) g.output(output);
  });
}

function programOf(bytes: Uint8Array, precision?: "bf16"): string {
  const mlirPath = join(folder, "model.mlir");
  writeProgram(importModel(bytes).graph, {
    mlirPath,
    weightsPath: join(folder, "model.irpa"),
    scope: "model",
    kernels: true,
    precision,
  });
  return readFileSync(mlirPath, "utf8");
}

function stepsOf(program: string): string {
  const kernels = Array.from(program.matchAll(/flow\.dispatch @(\w+?)(?:_f32)?::/g), ([, name]) => name);
  return [...kernels, ...(/linalg\.generic|_slice/.test(program) ? ["*"] : [])].join(" ");
}

test.each(Object.keys(CASES))("%s comes to its kernels", (name) => {
  expect(stepsOf(programOf(modelOf([name])))).toBe(CASES[name][0]);
});

test("a chain of convolutions has a transpose only at each end", () => {
  const program = programOf(modelOf(["convolutions with a batch norm, a pad and a residual"]));
  expect(program.match(/linalg\.generic/g)).toHaveLength(2);
});

test("products round to bf16 only when asked", () => {
  expect(stepsOf(programOf(modelOf(["quick GELU"]), "bf16"))).toBe("linear_bf16_pairs");
});

test("every case gives onnxruntime's answers", async () => {
  const random = new Random(3);
  const inputSets = [
    { batch: 2, length: 7, past: 5, height: 9, width: 6 },
    { batch: 1, length: 1, past: 1, height: 2, width: 3 },
    { batch: 3, length: 40, past: 70, height: 5, width: 17 },
  ].map((sizes) =>
    Object.fromEntries(
      Object.entries(INPUTS).map(([name, shape]) => [
        name,
        random.tensor(
          "f32",
          shape.map((size) => sizes[size] ?? size),
        ),
      ]),
    ),
  );
  await compareWithPeer(modelOf(Object.keys(CASES)), inputSets);
});

test("main$async returns before its wait fence is reached, and a bad index then fails its signal fence", async () => {
  using compiled = await compile(
    model((g) => g.output(g.node("Gather", [f32([5, 6, 7]), g.input("ids", "i64", ["n"])], 1, {}, "pick")[0])),
  );
  using loaded = await load(compiled);
  async function pick(index: bigint): Promise<number[]> {
    using ids = tensor(BigInt64Array.of(index));
    using start = Semaphore.create();
    using end = Semaphore.create();
    using wait = start.at(1);
    using signal = end.at(1);
    using picked = (await loaded.call("main$async", [ids, wait, signal], { timeout: 60_000 })) as Tensor;
    start.signal(1);
    await signal.wait();
    return Array.from(picked.readSync() as Float32Array);
  }
  expect(await pick(-1n)).toEqual([7]);
  await expect(pick(3n)).rejects.toMatchObject({
    code: "OUT_OF_RANGE",
    message: expect.stringContaining('node "pick"'),
  });
});
