import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { InferenceSession, listSupportedBackends, Tensor } from "@rt/onnxruntime";
import * as peer from "onnxruntime-node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Tensor as RtTensor } from "@rt/runtime";
import { f32, i64, model, TYPE_CODES, useTemporaryCache } from "../../../test/support/onnx/index.ts";
import { ROOT, runProcess } from "../../../test/support/run-process.ts";

useTemporaryCache();

const TWO_OUTPUTS = model((g) => {
  const x = g.input("x", "f32", ["batch", 2]);
  g.output(g.node("Mul", [x, f32([2, 3])], ["scaled"])[0], "f32", ["batch", 2]);
  g.output(g.node("ArgMax", [x], ["largest"], { axis: 1, keepdims: 0 })[0], "i64", ["batch"]);
});
const x = new Tensor("float32", [1, 2, 4, 3], [2, 2]);
const plain = (outputs: InferenceSession.ReturnType) =>
  Object.entries(outputs).map(([name, { type, dims, data }]) => [name, type, dims, data]);

async function open(source: string | Uint8Array, options: object = {}) {
  const session = await InferenceSession.create(source as string, options);
  onTestFinished(() => session.release());
  return session;
}

function scratchFile(name: string, bytes: Uint8Array) {
  const folder = mkdtempSync(join(tmpdir(), "rt-session-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

test("a session describes a model, and answers, as onnxruntime-node does", async () => {
  const theirs = await peer.InferenceSession.create(TWO_OUTPUTS);
  const padded = Uint8Array.from([0, ...TWO_OUTPUTS, 0]).buffer;
  const fromRange = await InferenceSession.create(padded, 1, TWO_OUTPUTS.length, { logSeverityLevel: 3 });
  for (const ours of [await open(TWO_OUTPUTS), await open(scratchFile("model.onnx", TWO_OUTPUTS)), fromRange]) {
    for (const key of ["inputNames", "outputNames", "inputMetadata", "outputMetadata"] as const)
      expect(ours[key]).toEqual(theirs[key]);
    expect(plain(await ours.run({ x }))).toEqual(plain(await theirs.run({ x })));
  }
  await Promise.all([theirs.release(), fromRange.release()]);
});

test("fetches choose the outputs, and may bring a tensor to fill", async () => {
  const session = await open(TWO_OUTPUTS);
  expect(Object.keys(await session.run({ x }, ["largest"]))).toEqual(["largest"]);
  const scaled = new Tensor("float32", new Float32Array(4), [2, 2]);
  await session.run({ x }, { scaled });
  expect([...scaled.data]).toEqual([2, 6, 8, 9]);
  await expect(session.run({ x }, { scaled: new Tensor("float32", [0], [1]) })).rejects.toThrow(
    /"scaled" is float32\[1\]/,
  );
});

test("any byte but 0 is true, and a type that cannot stay on a device comes to the host", async () => {
  const bytes = model((g) =>
    g.output(g.node("Cast", [g.input("b", "i1", [3])], ["y"], { to: TYPE_CODES.f64 })[0], "f64"),
  );
  const session = await open(bytes, { preferredOutputLocation: "gpu-buffer" });
  const { y } = await session.run({ b: new Tensor("bool", Uint8Array.of(0, 1, 2)) });
  expect([y.location, [...y.data]]).toEqual(["cpu", [0, 1, 1]]);
});

test("a wrong feed is named", async () => {
  const session = await open(TWO_OUTPUTS);
  await expect(session.run({})).rejects.toThrow(/'x' is missing/);
  await expect(session.run({ x: new Tensor("int32", [1, 2], [1, 2]) })).rejects.toThrow(
    /"x" must be a tensor of float32/,
  );
  await expect(session.run({ x: new Tensor("float32", [1, 2, 3], [1, 3]) })).rejects.toThrow(/\bx\b/);
});

test("freeDimensionOverrides fixes a dimension, and passes over one that the model lacks", async () => {
  const session = await open(TWO_OUTPUTS, { freeDimensionOverrides: { batch: 2, other: 5 }, intraOpNumThreads: 1 });
  expect(session.inputMetadata[0]).toMatchObject({ shape: [2, 2] });
  expect([...(await session.run({ x })).largest.data]).toEqual([1n, 0n]);
  await expect(session.run({ x: new Tensor("float32", [1, 2], [1, 2]) })).rejects.toThrow(/\bx\b/);
});

test("the first execution provider that the machine has is used", async () => {
  expect(listSupportedBackends().map(({ name }) => name)).toEqual(["cpu", "cuda", "rocm"]);
  const session = await open(TWO_OUTPUTS, { executionProviders: ["dml", { name: "cuda", deviceId: 999 }, "cpu"] });
  expect([...(await session.run({ x })).scaled.data]).toEqual([2, 6, 8, 9]);
  await expect(InferenceSession.create(TWO_OUTPUTS, { executionProviders: ["dml"] })).rejects.toThrow(
    /dml: rt has only/,
  );
});

test("release waits for a run, and later runs are refused", async () => {
  const session = await InferenceSession.create(TWO_OUTPUTS);
  const running = session.run({ x });
  await session.release();
  expect([...(await running).scaled.data]).toEqual([2, 6, 8, 9]);
  await expect(session.run({ x })).rejects.toThrow(/released/);
});

test("externalData gives a model's weights as bytes or by path, within its folder", async () => {
  const weights = { dtype: "f32" as const, shape: [2], external: { location: "data/weights.bin" } };
  const bytes = model((g) => g.output(g.node("Add", [g.input("x", "f32", [2, 2]), weights], ["y"])[0], "f32"));
  const content = new Uint8Array(Float32Array.of(10, 20).buffer);
  for (const data of [content, scratchFile("other.bin", content)]) {
    const session = await open(bytes, { externalData: [{ path: "data/weights.bin", data }] });
    expect([...(await session.run({ x })).y.data]).toEqual([11, 22, 14, 23]);
  }
  await expect(open(bytes, { externalData: [{ path: "../weights.bin", data: content }] })).rejects.toThrow(/within/);

  const path = scratchFile("model.onnx", bytes);
  const script = `process.env.TMPDIR = path.dirname(process.argv[1]);
    const externalData = [{ path: "data/weights.bin", data: new Uint8Array(8) }];
    require("./packages/onnxruntime/dist/index.cjs").InferenceSession.create(process.argv[1], { externalData });`;
  const { status } = await runProcess([process.execPath, "-e", script, path], { cwd: ROOT, seconds: 600 });
  expect([status, readdirSync(dirname(path))], "a session that is never released").toEqual([0, ["model.onnx"]]);
});

test("a model is compiled for the call where its inputs have no rank, or decide its structure", async () => {
  const session = await open(
    model((g) =>
      g.output(
        g.node("ReduceSum", [g.input("x", "f32"), g.input("axes", "i64", ["n"])], ["y"], { keepdims: 0 })[0],
        "f32",
      ),
    ),
  );
  const sum = async (input: Tensor, ...axes: number[]) => {
    const { y } = await session.run({ x: input, axes: new Tensor("int64", axes) });
    return [y.dims, [...y.data]];
  };
  expect(await sum(x, 0)).toEqual([[2], [5, 5]]);
  expect(await sum(x, 1)).toEqual([[2], [3, 7]]);
  expect(await sum(x, 0, 1)).toEqual([[], [10]]);
  expect(await sum(x.reshape([1, 2, 2]), -1)).toEqual([
    [1, 2],
    [3, 7],
  ]);
});

test("a file that changes under a session is not mixed with its old self", async () => {
  const unranked = (type) => model((g) => g.output(g.node(type, [g.input("x", "f32")], ["y"])[0], "f32"));
  const path = scratchFile("model.onnx", unranked("Neg"));
  const session = await open(path);
  await session.run({ x });
  writeFileSync(path, unranked("Relu"));
  expect((await session.run({ x })).y.data[0]).toBe(-1);
  await expect(session.run({ x: x.reshape([4]) })).rejects.toThrow(/has changed since its session was created/);
});

describe("a result that is fed back", () => {
  const GROWING = model((g) => {
    const past = g.input("past", "f32", ["n", 256]);
    const last = g.op("Slice", [past, i64([-1]), i64([1 << 30])]);
    g.output(g.node("Concat", [past, g.op("Add", [last, f32(1)])], ["present"], { axis: 0 })[0], "f32");
  });
  const first = () => new Tensor("float32", new Float32Array(256), [1, 256]);

  test.each([{}, { preferredOutputLocation: "gpu-buffer" }])("is not copied out, with %o", async (options) => {
    const session = await open(GROWING, options);
    const reads = [vi.spyOn(RtTensor.prototype, "read"), vi.spyOn(RtTensor.prototype, "readSync")];
    onTestFinished(() => void vi.restoreAllMocks());
    let past: Tensor = first();
    for (let step = 0; step < 3; step++) {
      const running = session.run({ past });
      past.dispose();
      past = (await running).present;
    }
    expect(reads.flatMap((spy) => spy.mock.calls).filter(([range]) => range?.end !== 0)).toEqual([]);
    expect([past.dims, (await past.getData()).at(-1)]).toEqual([[4, 256], 3]);
  });

  test("brings the changes that were made to its data", async () => {
    const session = await open(GROWING);
    const { present } = await session.run({ past: first() });
    (present.data as Float32Array).fill(7);
    expect((await session.run({ past: present })).present.data.at(-1)).toBe(8);
  });
});
