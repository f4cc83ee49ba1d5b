// Each spelling of a quantized, half-precision or recurrent step comes to its kernels, and gives onnxruntime's answers.
import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeProgram } from "@rt/graph/internal";
import { importModel } from "@rt/onnx/internal";
import { afterAll, describe, expect, test } from "vitest";
import {
  type Case,
  countOf,
  data,
  describeCases,
  type DType,
  f32,
  type GraphBuilder,
  i64,
  message,
  model,
  type NewInput,
  type Operand,
  Random,
  TYPE_CODES,
  useTemporaryCache,
  valuesOf,
} from "../support/onnx/index.ts";

useTemporaryCache();
const folder = mkdtempSync(join(tmpdir(), "rt-quantized-"));
afterAll(() => rmSync(folder, { recursive: true }));

const random = new Random(5);
const floats = (...shape: number[]) => random.tensor("f32", shape, -0.3, 0.3);
const halves = (...shape: number[]) => random.tensor("f16", shape, -0.3, 0.3);
const bytes = (...shape: number[]) => random.tensor("ui8", shape, 0, 255);
// Without VNNI, onnxruntime's sums of larger ones saturate.
const signed = (...shape: number[]) => random.tensor("i8", shape, -63, 63);
const int4 = (...shape: number[]) => message({ 1: shape, 2: 22, 9: bytes(countOf(shape) / 2).elements as Uint8Array });
/** With powers of two every step is exact, so that both runtimes round alike. */
const powers = (exponent: number, length: number) =>
  f32(Array.from({ length }, () => 2 ** (exponent + random.int(0, 1))));
const cast = (g: GraphBuilder, x: Operand, to: DType) => g.op("Cast", [x], { to: TYPE_CODES[to] });

const roundTrip = (g: GraphBuilder, x: string, exponent: number, zero = data("i8", -5)) =>
  g.op("DequantizeLinear", [g.op("QuantizeLinear", [x, f32(2 ** exponent), zero]), f32(2 ** exponent), zero]);

function quantizedConv(g: GraphBuilder, x: string, shape: number[], attributes = {}): string {
  const weights = g.op("DequantizeLinear", [signed(...shape), powers(-9, shape[0])], { axis: 0 });
  const bias = g.op("DequantizeLinear", [random.tensor("i32", [shape[0]], -999, 999), f32(2 ** -12)]);
  return g.op("Conv", [x, weights, bias], attributes);
}

function dynamically(
  g: GraphBuilder,
  x: string,
  multiply: (x: string, zero: string) => string,
  scale: Operand,
): string {
  const [quantized, own, zero] = g.node("DynamicQuantizeLinear", [x], 3);
  return g.op("Mul", [cast(g, multiply(quantized, zero), "f32"), g.op("Mul", [own, scale])]);
}

function inBlocks(g: GraphBuilder, x: string, bits: number, zeros?: Operand, attributes = {}): string {
  const inputs = [x, bytes(20, 3, 4 * bits), random.tensor("f32", [20, 3], 0, 2 ** -bits), zeros];
  return g.op("com.microsoft.MatMulNBits", inputs, { K: 96, N: 20, bits, block_size: 32, ...attributes });
}

function recurrent(type: string, gates: number, attributes: Record<string, string | number | string[]>): Case {
  return (g, input) => {
    const count = attributes.direction === "bidirectional" ? 2 : 1;
    const lengths = input(["n"], "i32", ({ n, t }) => data("i32", [t, 1, t - 1].slice(0, n)));
    const weights = [floats(count, gates * 19, 6), floats(count, gates * 19, 19), floats(count, gates * 38)];
    const states = Array.from({ length: gates === 4 ? 2 : 1 }, () => input([count, "n", 19]));
    const layer = (...rest: Operand[]) =>
      g.node(type, [input(["t", "n", 6]), ...weights, ...rest], states.length + 1, { hidden_size: 19, ...attributes });
    return [...layer(), ...layer(lengths, ...states)];
  };
}

type Cases = Record<string, [kernels: string, build: Case]>;

const RECURRENT = "linear recurrent linear recurrent data_check";

const EXACT: Cases = {
  "a dynamic product with an activation and a residual": [
    "range quantize product_i8_to_f32",
    (g, input) => {
      const x = input(["n", "long", 70]);
      const multiply = (a: string, zero: string) => g.op("MatMulInteger", [a, bytes(70, 70), zero, bytes(70)]);
      return g.op("Add", [g.op("Gelu", [g.op("Add", [floats(70), dynamically(g, x, multiply, powers(-10, 70))])]), x]);
    },
  ],
  "a dynamic product with its scales one after the other": [
    "range quantize product_i8_to_f32",
    (g, input) => {
      const [x, scale, zero] = g.node("DynamicQuantizeLinear", [input(["n", 9])], 3);
      const sums = cast(g, g.op("MatMulInteger", [x, signed(9, 5), zero]), "f32");
      return g.op("Mul", [scale, g.op("Mul", [sums, f32(0.01)])]);
    },
  ],
  "a dynamic convolution": [
    "range quantize product_i8_to_f32",
    (g, input) => {
      const convolve = (x: string, zero: string) =>
        g.op("ConvInteger", [x, bytes(7, 5, 3), zero, bytes()], { pads: [1, 1], strides: [2] });
      return g.op("Add", [dynamically(g, input(["n", 5, "long"]), convolve, f32(0.002)), floats(1, 7, 1)]);
    },
  ],
  "a dynamic convolution whose bias is quantized in each call": [
    "range quantize product_i8_to_f32",
    (g, input) => {
      const [x, own, zero] = g.node("DynamicQuantizeLinear", [input(["n", 5, "long"])], 3);
      const scale = g.op("Mul", [own, f32(0.002)]);
      const bias = g.op("Reshape", [cast(g, g.op("Floor", [g.op("Div", [floats(7), scale])]), "i32"), i64([1, -1, 1])]);
      const sums = g.op("Add", [g.op("ConvInteger", [x, bytes(7, 5, 3), zero, bytes()]), bias]);
      return g.op("Mul", [cast(g, sums, "f32"), scale]);
    },
  ],
  "a dynamic depthwise convolution": [
    "range quantize depthwise",
    (g, input) => {
      const convolve = (x: string, zero: string) =>
        g.op("ConvInteger", [x, bytes(5, 1, 3), zero, bytes()], { group: 5, pads: [1, 1] });
      return dynamically(g, input(["n", 5, "t"]), convolve, f32(0.002));
    },
  ],
  DynamicQuantizeMatMul: [
    "range quantize product_i8_to_f32",
    (g, input) =>
      g.op("com.microsoft.DynamicQuantizeMatMul", [
        input(["n", "t", 9]),
        signed(9, 5),
        powers(-7, 5),
        undefined,
        floats(5),
      ]),
  ],
  "a product of two inputs of bytes": [
    "matmul",
    (g, input) =>
      g.op("MatMulInteger", [input(["n", "t", 9], "ui8", 0, 255), input(["n", 9, 4], "ui8", 0, 255), bytes(), bytes()]),
  ],
  QLinearConv: [
    "product_i8_to_i8",
    (g, input) => {
      const x = [input(["n", 5, "t", 6], "ui8", 0, 255), f32(2 ** -6), data("ui8", 99)];
      const weights = [signed(18, 5, 3, 3), powers(-8, 18), data("i8", 0, [18])];
      const bias = random.tensor("i32", [18], -9999, 9999);
      return g.op("QLinearConv", [...x, ...weights, f32(2 ** -5), data("ui8", 121), bias], { pads: [1, 1, 1, 1] });
    },
  ],
  QLinearMatMul: [
    "product_i8_to_i8",
    (g, input) => {
      const x = [input(["n", "t", 9], "ui8", 0, 255), f32(2 ** -6), data("ui8", 99)];
      return g.op("QLinearMatMul", [...x, bytes(9, 20), f32(2 ** -8), bytes(), f32(2 ** -5), data("ui8", 121)]);
    },
  ],
  "a residual block between quantizers": [
    "quantize product_i8_to_i8 product_i8_to_i8",
    (g, input) => {
      const x = roundTrip(g, input(["n", 20, "t", 7]), -7);
      const first = roundTrip(
        g,
        g.op("Relu", [quantizedConv(g, x, [8, 20, 3, 3], { pads: [1, 1, 1, 1] })]),
        -6,
        data("ui8", 9),
      );
      const second = roundTrip(g, quantizedConv(g, first, [20, 8, 1, 1]), -8);
      return roundTrip(g, g.op("Clip", [g.op("Add", [x, second]), f32(-0.3), f32(0.7)]), -7);
    },
  ],
  "a quantized result that a sum is not alone in using": [
    "quantize product_i8_to_i8 quantize",
    (g, input) => {
      const x = roundTrip(g, input(["n", 4, "t", 3]), -7);
      const y = roundTrip(g, quantizedConv(g, x, [4, 4, 1, 1]), -8);
      return [y, roundTrip(g, g.op("Add", [x, y]), -7)];
    },
  ],
  "a Gemm between quantizers": [
    "quantize product_i8_to_f32",
    (g, input) => {
      const weights = g.op("DequantizeLinear", [bytes(20, 9), powers(-9, 20), bytes(20)], { axis: 0 });
      return g.op("Gemm", [roundTrip(g, input(["n", 9]), -7), weights, floats(20)], { transB: 1, alpha: 0.5 });
    },
  ],
  "MatMulNBits at 4 bits": ["linear_blocks", (g, input) => g.op("Relu", [inBlocks(g, input(["n", "t", 96]), 4)])],
  "MatMulNBits with zero points": ["linear_blocks", (g, input) => inBlocks(g, input(["n", "t", 96]), 4, bytes(20, 2))],
  "MatMulNBits with zero points in floats": [
    "linear_blocks",
    (g, input) => inBlocks(g, input(["n", "t", 96]), 4, random.tensor("f32", [20, 3], 6, 9)),
  ],
  "MatMulNBits at 8 bits": ["linear_blocks", (g, input) => inBlocks(g, input(["n", "t", 96]), 8, bytes(20, 3))],
  "weights of int4 in blocks": [
    "linear_blocks",
    (g, input) => {
      const weights = g.op("DequantizeLinear", [int4(64, 20), floats(4, 20), int4(4, 20)], { axis: 0, block_size: 16 });
      return g.op("MatMul", [input(["n", "t", 64]), weights]);
    },
  ],
  "a quantized table of embeddings as the last layer": [
    "linear_blocks",
    (g, input) => {
      const table = g.op("DequantizeLinear", [bytes(33, 40), f32(0.004), bytes()]);
      return g.op("MatMul", [input(["n", "t", 40]), g.op("Transpose", [table])]);
    },
  ],
  "a step of grouped attention with a cache": [
    "rotary rotary attention data_check",
    (g, input) => {
      const parts = [32, 16, 16].map((width) => input(["n", 1, width]));
      const [keys, values] = [0, 1].map(() => input(["n", 1, "t", 16]));
      const lasts = input(["n"], "i32", ({ n, t }) => data("i32", [t, 1, t - 1].slice(0, n)));
      const total = cast(g, g.op("Add", [g.op("Gather", [g.op("Shape", [keys]), i64(2)]), i64(1)]), "i32");
      const inputs = [...parts, keys, values, lasts, total, floats(9, 8), floats(9, 8)];
      return g.node("com.microsoft.GroupQueryAttention", inputs, 3, { num_heads: 2, kv_num_heads: 1, do_rotary: 1 });
    },
  ],
  "f32 weights that f16 holds exactly": [
    "linear_f16",
    (g, input) => {
      const weights = valuesOf(halves(256, 256)).map((each, index) =>
        index % 7 ? each : (index % 2047) * -(2 ** -24),
      );
      return g.op("MatMul", [input(["t", 256]), f32(weights, [256, 256])]);
    },
  ],
  "f32 weights that bf16 holds exactly": [
    "linear_bf16",
    (g, input) => g.op("MatMul", [input(["t", 256]), f32(valuesOf(random.tensor("bf16", [256, 256])), [256, 256])]),
  ],
  "f32 weights of which one is too small for f16": [
    "linear",
    (g, input) =>
      g.op("MatMul", [input(["t", 256]), f32(valuesOf(halves(256, 256)).with(-1, 3 * 2 ** -25), [256, 256])]),
  ],
  "a cast to f16 and back": ["", (g, input) => cast(g, cast(g, input(["long"], "f32", -9, 9), "f16"), "f32")],
  "an LSTM in both directions": [RECURRENT, recurrent("LSTM", 4, { direction: "bidirectional" })],
  "a GRU": [RECURRENT, recurrent("GRU", 3, { direction: "reverse" })],
  "a GRU as PyTorch has it": [RECURRENT, recurrent("GRU", 3, { direction: "bidirectional", linear_before_reset: 1 })],
  "an RNN": [RECURRENT, recurrent("RNN", 1, { activations: ["Relu"] })],
};

const ROUNDED: Cases = {
  "MatMulNBits that may round its input": [
    "linear_blocks",
    (g, input) => inBlocks(g, input(["n", "t", 96]), 4, bytes(20, 2), { accuracy_level: 4 }),
  ],
  "MatMulNBits in f16": [
    "linear_blocks",
    (g, input) => {
      const inputs = [cast(g, input(["n", "t", 96]), "f16"), bytes(20, 3, 16), random.tensor("f16", [20, 3], 0, 0.05)];
      return cast(g, g.op("com.microsoft.MatMulNBits", inputs, { K: 96, N: 20, bits: 4, block_size: 32 }), "f32");
    },
  ],
  DynamicQuantizeLSTM: [
    "linear recurrent",
    (g, input) => {
      const weights = [signed(2, 6, 20), signed(2, 5, 20), floats(2, 40), ...Array<undefined>(4)];
      const scales = [
        f32([0.004, 0.005]),
        data("i8", 0, [2]),
        random.tensor("f32", [2, 20], 0, 0.005),
        data("i8", 0, [2, 20]),
      ];
      const attributes = { hidden_size: 5, direction: "bidirectional" };
      return g.node("com.microsoft.DynamicQuantizeLSTM", [input(["t", "n", 6]), ...weights, ...scales], 3, attributes);
    },
  ],
  "layers in f16": [
    "linear_f16 norm",
    (g, input) => {
      const x = cast(g, input(["n", "t", 24]), "f16");
      const y = g.op("Add", [g.op("MatMul", [x, halves(24, 24)]), halves(24)]);
      const curve = g.op("Add", [g.op("Erf", [g.op("Div", [y, data("f16", Math.SQRT2)])]), data("f16", 1)]);
      const sum = g.op("Add", [g.op("Mul", [g.op("Mul", [y, curve]), data("f16", 0.5)]), x]);
      return cast(g, g.op("Reshape", [g.op("LayerNormalization", [sum, halves(24), halves(24)]), i64([-1])]), "f32");
    },
  ],
};

const [mlirPath, weightsPath] = ["model.mlir", "model.irpa"].map((name) => join(folder, name));

function programOf(build: Case): string {
  let inputs = 0;
  const file = model((g) => {
    const input: NewInput = (shape, dtype = "f32") => g.input(`input${inputs++}`, dtype, shape);
    for (const output of [build(g, input)].flat()) g.output(output);
  });
  writeProgram(importModel(file).graph, { mlirPath, weightsPath, scope: "model", kernels: true });
  return readFileSync(mlirPath, "utf8");
}

describe("the kernels of", () => {
  test.each(Object.entries({ ...EXACT, ...ROUNDED }))("%s", (_, [kernels, build]) => {
    const names = Array.from(programOf(build).matchAll(/flow\.dispatch @(\w+)::/g), ([, name]) => name);
    expect(names.map((name) => name.replace("linear_f32", "linear")).join(" ")).toBe(kernels);
  });
});

test("a model in f16 leaves nothing between its kernels", () => {
  expect(programOf(ROUNDED["layers in f16"][1])).not.toContain("linalg.generic");
});

test("a table of 4 bits that is gathered from stays so", () => {
  const [table, scales] = [bytes(256, 128), floats(256, 8)];
  const attributes = { bits: 4, block_size: 32 };
  programOf((g, input) => g.op("com.microsoft.GatherBlockQuantized", [table, input(["n"], "i64"), scales], attributes));
  expect(statSync(weightsPath).size).toBeLessThan((256 * 256 * 6) / 8);
});

test("weights of 4 bits take 4 bits each, and their scales", () => {
  const inputs = [bytes(256, 8, 16), floats(256, 8)];
  const sizes = { K: 256, N: 256, bits: 4, block_size: 32 };
  programOf((g, input) => g.op("com.microsoft.MatMulNBits", [input(["n", 256]), ...inputs], sizes));
  expect(statSync(weightsPath).size).toBeLessThan((256 * 256 * 6) / 8);
});

const buildersOf = (cases: Cases) =>
  Object.fromEntries(Object.entries(cases).map(([name, [, build]]) => [name, build]));

describeCases("the answers of", buildersOf(EXACT));
describeCases("the rounded answers of", buildersOf(ROUNDED), { tolerance: 0.01 });
