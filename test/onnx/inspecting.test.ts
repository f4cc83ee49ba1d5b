// The commands that look inside a model: profiles, --find-nan, compare and dump.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { writeParameters } from "@rt/formats";
import { load, Tensor, tensor } from "@rt/runtime";
import { findNan } from "@rt/tools";
import { describe, expect, test } from "vitest";
import { MODEL } from "../../examples/minilm/embedder.ts";
import { hubFile } from "../../examples/support/hub.ts";
import { decodeModel } from "../../packages/onnx/src/file/decode.ts";
import { temporaryFolder } from "../compiler/command.ts";
import { f32, model, Random, TYPE_CODES, useTemporaryCache } from "../support/onnx/index.ts";
import { ROOT, RT, runProcess } from "../support/run-process.ts";

useTemporaryCache();

const rt = (cwd, ...args) => runProcess([RT, ...args], { cwd, seconds: 600 });

function folderWith(files) {
  const folder = temporaryFolder();
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
  return folder;
}

const LAYERS = model((g) => {
  const random = new Random(1);
  let x = g.input("x", "f32", ["n", 256]);
  for (const layer of ["/layers.0", "/layers.1"]) {
    const node = (type, ...inputs) => g.node(type, inputs, [`${layer}/${type}_out`], {}, `${layer}/${type}`)[0];
    x = node("Sin", node("Relu", node("MatMul", x, random.tensor("f32", [256, 256], -0.1, 0.1))));
  }
  g.output(x);
});
const CALL = ["--module=layers.onnx", "--function=main", "--input=512x256xf32=0.5"];

describe("a profile", () => {
  const rowOf = (text, name) =>
    text
      .split("\n")
      .find((line) => line.includes(`  ${name}`))
      .trim()
      .split(/ {2,}/);

  test.for([1, 5])("counts each command of %i calls once, however many threads share it", async (count) => {
    const flags = [`--benchmark_min_time=${count}x`, "--profile_by=operator", "--task_topology_group_count=4"];
    const { stderr } = await rt(folderWith({ "layers.onnx": LAYERS }), "benchmark", ...CALL, ...flags);
    const row = rowOf(stderr, "MatMul f32[512, 256]");
    // Each product reads 512 KiB of rows and 256 KiB of weights, and writes 512 KiB.
    expect([row[1], row[5]]).toEqual([`${2 * count}`, `${(2.5 * count).toFixed(1)} MiB`]);
    expect(Number(row[6])).toBeGreaterThan(0);
    expect(rowOf(stderr, "all calls")[1]).toBe(`${count}`);
    const shares = Array.from(stderr.matchAll(/^ *([\d.]+)%/gm), ([, share]) => Number(share));
    expect(shares.reduce((sum, share) => sum + share)).toBeCloseTo(200, 0);
  });

  test("has the names of nodes and layers, and a track of memory", async () => {
    const cwd = folderWith({ "layers.onnx": LAYERS });
    const { stderr } = await rt(
      cwd,
      "run",
      ...CALL,
      "--output=",
      "--profile=p.json",
      "--profile_by=layer",
      "--profile_rows=1",
    );
    expect(stderr).toMatch(/ 2 .* \/layers\.[01] f32\[512, 256\]\n.* 1 more; .*\n/);
    expect(stderr).toMatch(/Memory peaks at [\d.]+ MiB .*\n.*made before \/layers\.0\/MatMul/);
    const { traceEvents } = JSON.parse(readFileSync(join(cwd, "p.json"), "utf8"));
    const product = traceEvents.find(({ name }) => name === "/layers.1/MatMul");
    expect(product.args).toMatchObject({
      kernel: "linear_f32",
      type: "f32[512, 256]",
      operations: 2 * 512 * 256 * 256,
    });
    expect(
      Math.max(...traceEvents.filter(({ ph }) => ph === "C").map(({ args }) => args.bytes)),
    ).toBeGreaterThanOrEqual(1 << 20);
  });

  test("of MLIR has the lines of the source, and the sizes of copies", async () => {
    const source = `func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = arith.negf %x : tensor<?xf32>
      %z = tensor.concat dim(0) %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %z : tensor<?xf32>
    }`;
    const cwd = folderWith({ "m.mlir": source });
    const { stderr } = await rt(cwd, "run", "--module=m.mlir", "--input=1024xf32=1", "--output=", "--profile_by=node");
    expect(stderr).toMatch(/ m\.mlir:[23]\n/);
    expect(stderr).toMatch(/ [48]\.0 KiB +m\.mlir:3\n/);
  });
});

test("traceTensors gets each value as a tensor, by its name", async () => {
  const seen = {};
  using compiled = await compile(LAYERS, { trace: true });
  const traceTensors = (name, [value]) => (seen[name] = value instanceof Tensor && [value.shape, value.readSync()]);
  using loaded = await load(compiled, { traceTensors });
  using output = await loaded.call("main", [tensor(new Float32Array(256).fill(1), [1, 256])]);
  expect(Object.keys(seen)).toEqual([
    "x",
    ...[0, 1].flatMap((layer) => ["Relu", "Sin"].map((type) => `/layers.${layer}/${type}_out`)),
  ]);
  expect(seen["/layers.1/Sin_out"]).toEqual([[1, 256], await output.read()]);
});

describe("findNan", () => {
  const MASKED = model((g) => {
    const [x, mask] = [g.input("x", "f32", ["n"]), g.input("mask", "i1", ["n"])];
    const logarithm = g.op("Log", [g.op("Cast", [mask], { to: TYPE_CODES.f32 })]);
    const lowest = g.op("Where", [mask, f32(0), f32(-3.4e38)]);
    g.output(g.op("Add", [g.op("Add", [x, lowest]), lowest]));
    const scores = g.op("Add", [
      g.op("Where", [mask, g.node("Exp", [x], 1, {}, "grow")[0], f32(-Infinity)]),
      logarithm,
    ]);
    g.output(g.node("Softmax", [scores], 1, {}, "weigh")[0]);
  });
  const find = (x, mask) =>
    findNan(join(folderWith({ "m.onnx": MASKED }), "m.onnx"), { x: tensor(x), mask: tensor(mask, [2], "i1") });

  test("passes over the infinities of masks, but not over what comes of them", async () => {
    expect(await find([1, 2], [true, false])).toBeUndefined();
    expect(await find([1, 2], [false, false])).toMatchObject({
      node: "weigh",
      output: { nans: 2 },
      inputs: [{ infinities: 2 }],
    });
  });

  test("names an overflow, and a NaN that was passed in", async () => {
    expect(await find([1, 100], [true, false])).toMatchObject({
      node: "grow",
      inputs: [{ name: "x", min: 1, max: 100 }],
    });
    expect((await find([NaN, 1], [true, true])).message).toMatch(/first NaN comes from the input "x"/);
  });

  test("does not take dequantized values for a mask", async () => {
    const bytes = model((g) => {
      const x = g.op("DequantizeLinear", [g.op("QuantizeLinear", [g.input("x", "f32", [2]), f32(1)]), f32(1)]);
      g.output(g.node("Exp", [x], 1, {}, "grow")[0]);
    });
    expect(await findNan(join(folderWith({ "m.onnx": bytes }), "m.onnx"), [tensor([1, 120])])).toMatchObject({
      node: "grow",
    });
  });

  test("gives the line of an MLIR source", async () => {
    const flags = ["--module=examples/hello/model.mlir", "--function=xor", "--input=1x2xf32=3e38,3e38", "--find-nan"];
    const { status, stdout } = await rt(ROOT, "run", ...flags);
    const [, line] = /first infinity comes from examples\/hello\/model\.mlir:(\d+)/.exec(stdout);
    expect([status, readFileSync(join(ROOT, "examples/hello/model.mlir"), "utf8").split("\n")[line - 1]]).toEqual([
      1,
      expect.stringContaining("matmul"),
    ]);
  });
});

test("compare holds a run against other flags, and against saved values of another type", async () => {
  const cwd = folderWith({ "layers.onnx": LAYERS });
  const compare = (...flags) => rt(cwd, "compare", ...CALL, ...flags);
  expect(await compare("--versus=precision=bf16", "--tolerance=0.05")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^All 5 values agree/),
  });
  expect((await compare("--save=saved.safetensors")).stdout).toMatch(/^Wrote 5 values/);
  expect((await compare("--against=saved.safetensors")).stdout).toBe("All 5 values are equal.\n");

  const filled = (name, value) => ({
    name,
    dtype: "f64",
    shape: [512, 256],
    bytes: new Uint8Array(new Float64Array(512 * 256).fill(value).buffer),
  });
  writeParameters(join(cwd, "other.safetensors"), [filled("x", 0.5), filled("/layers.1/Relu_out", 7)]);
  const { status, stdout } = await compare("--against=other.safetensors");
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(
      /^They part at node "\/layers\.1\/MatMul".*\n.*\n.*f64\[512, 256\]: 7 to 7\n.*1 values are equal/,
    ),
  ]);
  writeParameters(join(cwd, "inputs.safetensors"), [filled("x", 0.5), filled("misspelt", 7)]);
  expect((await compare("--against=inputs.safetensors")).stderr).toMatch(/compute no value of the same name/);
  expect((await compare()).stderr).toMatch(/expected a model, and one of/);
});

test("compare saves each round of a loop, and says what it could not match", async () => {
  const bytes = model((g) => {
    function body(inner) {
      inner.input("round", "i64", []);
      inner.output(inner.op("Identity", [inner.input("goesOn", "i1", [])]), "i1", []);
      inner.output(inner.node("Abs", [inner.input("v", "f32", [2])], ["size"])[0], "f32", [2]);
    }
    g.output(
      g.node("Loop", [g.op("Size", [g.input("rounds", "f32", ["n"])]), undefined, g.input("x", "f32", [2])], 1, {
        body,
      })[0],
    );
  });
  const cwd = folderWith({ "m.onnx": bytes });
  const compare = (flag) => rt(cwd, "compare", "m.onnx", "--input=3xf32=0", "--input=2xf32=-1", flag);
  await compare("--save=saved.safetensors");
  const filled = (name, value) => ({
    name,
    dtype: "f32",
    shape: [2],
    bytes: new Uint8Array(Float32Array.of(value, value).buffer),
  });
  expect(readFileSync(join(cwd, "saved.safetensors"), "latin1")).toContain("size (round 3)");
  writeParameters(join(cwd, "longer.safetensors"), [filled("size (round 3)", 1), filled("size (round 4)", 1)]);
  expect(await compare("--against=longer.safetensors")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('1 value of the second, such as "size (round 4)"'),
  });
});

test("dump shows what is fused and what is refused", async () => {
  const cwd = folderWith({
    "layers.onnx": LAYERS,
    "odd.onnx": model((g) => g.output(g.op("com.example.Odd", [g.input("x", "f32", [1])]))),
  });
  const { stdout } = await rt(cwd, "dump", "layers.onnx");
  expect(stdout).toMatch(/x +float\[n, 256\]/);
  expect(stdout).toMatch(
    /2 +linear_f32 +\/layers\.0\/MatMul +MatMul, Relu\n +2 +\(the compiler's\) +\/layers\.0\/Sin +Sin\n/,
  );
  expect(await rt(cwd, "dump", "odd.onnx")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Refused\n.*\n.*com\.example\.Odd/),
  });
});

describe.runIf(process.env.RT_TEST_MODELS)("a fault that is planted deep in MiniLM", { timeout: 600_000 }, () => {
  const NODE = "/encoder/layer.4/intermediate/dense/MatMul";
  const INPUTS = ["--function=main", "--input=1x4xi64=101,4937,2938,102", "--input=1x4xi64=1", "--input=1x4xi64=0"];

  async function expectFound(plant, ...command) {
    const original = await hubFile(MODEL, "onnx/model.onnx");
    const bytes = readFileSync(original);
    const { nodes, initializers } = decodeModel(bytes).graph;
    const weights = initializers.find(
      ({ name }) => name === nodes.find((node) => node.name === NODE).inputs[1],
    ).rawData;
    plant(Buffer.from(weights.buffer, weights.byteOffset, weights.length));
    const { status, output } = await rt(
      folderWith({ "faulty.onnx": bytes }),
      ...command.map((word) => word.replace("ORIGINAL", original)),
      ...INPUTS,
    );
    expect([status, output]).toEqual([1, expect.stringContaining(`node "${NODE}"`)]);
    expect(output.split("\n").length).toBeLessThan(12);
  }

  test("is found if it overflows", () =>
    expectFound(
      (weights) => Array.from({ length: 384 }, (_, row) => weights.writeFloatLE(3e38, 4 * 1536 * row)),
      "run",
      "--module=faulty.onnx",
      "--find-nan",
    ));

  test("is found if it is one wrong weight", () =>
    expectFound((weights) => weights.writeFloatLE(5, 4 * 12_345), "compare", "faulty.onnx", "ORIGINAL"));
});
