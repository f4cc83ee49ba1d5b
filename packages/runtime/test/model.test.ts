import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { OwnedBytes } from "@rt/base";
import {
  Fence,
  leakReport,
  listDevices,
  load,
  memoryStatistics,
  openDevice,
  RtError,
  startProfile,
  tensor,
  trackLeaks,
} from "@rt/runtime";
import { Module } from "@rt/vm";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { compileFixture, CPU_FLAGS } from "../../../test/support/toolchain.ts";

const source = join(import.meta.dirname, "model.mlir");
const path = await compileFixture(source);
const statefulSource = join(import.meta.dirname, "../../../test/safety/models/stateful.mlir");
const statefulPath = await compileFixture(statefulSource);
const fencedPath = await compileFixture(statefulSource, [...CPU_FLAGS, "--iree-execution-model=async-external"]);
const matrix = () => tensor([1, 2, 3, 4, 5, 6], [2, 3]);
const valuesOf = (result) => [...result.readSync()];
const errorOf = (code, message) => ({ name: "RtError", code, message: expect.stringMatching(message) });

test.each([
  ["a path", () => path],
  ["a URL", () => pathToFileURL(path)],
  ["the text of a URL", () => pathToFileURL(path).href],
  ["bytes", () => readFileSync(path)],
  ["an ArrayBuffer", () => Uint8Array.from(readFileSync(path)).buffer],
  ["owned bytes", () => OwnedBytes.mapFile(path)],
])("load takes %s, and reads it in the way that leaves the event loop", async (_what, make) => {
  const readOffLoop = vi.spyOn(Module, "load");
  onTestFinished(() => readOffLoop.mockRestore());
  using model = await load(make());
  expect(readOffLoop).toHaveBeenCalledOnce();
  expect(model.functions.map(({ name }) => name)).toEqual(["scale", "measure", "nothing"]);
  expect(valuesOf(await model.call("scale", [matrix(), 2]))).toEqual([2, 4, 6, 8, 10, 12]);
});

describe.each(["local-sync", "local-task"])("on %s", async (device) => {
  const model = await load(path, { device });

  test("a call gives nothing, one result, or several", async () => {
    expect(await model.call("nothing")).toBeUndefined();
    expect(model.callSync("scale", [matrix(), 1]).shape).toEqual([2, 3]);
    const results = await model.call("measure", [matrix()]);
    expect([valuesOf(results[0]), results[1]]).toEqual([[2, 4, 6, 8, 10, 12], 3n]);
    expect(results.named).toEqual({ doubled: results[0], columns: 3n });
    results.dispose();
    expect(results[0].disposed).toBe(true);
  });

  test("arguments can be named", async () => {
    expect(valuesOf(await model.call("scale", { by: -1, x: matrix() }))).toEqual([-1, -2, -3, -4, -5, -6]);
  });

  test.each([
    [
      "shape",
      "scale",
      () => [tensor(new Float32Array(6), [3, 2]), 1],
      /x shape mismatch: expected 2x3xf32, but got 3x2xf32/,
    ],
    ["rank", "measure", () => [tensor(new Float32Array(6))], /rank mismatch: expected .*xf32, but got 6xf32/],
    [
      "type",
      "scale",
      () => [tensor(new Int32Array(6), [2, 3]), 1],
      /element type mismatch: expected 2x3xf32, but got 2x3xi32/,
    ],
    ["count", "scale", () => [matrix()], /expected 2 arguments \(x, by\), but got 1/],
    [
      "kind",
      "scale",
      () => [new Float32Array(6), 1],
      /argument 0 \(x\) of scale: expected a Tensor .*but got a Float32Array/,
    ],
    ["scalar", "scale", () => [matrix(), "2"], /argument 1 \(by\) of scale: expected a number, but got "2"/],
    ["null", "scale", () => [null, 1], /x: expected a !hal.buffer_view, but got null/],
    ["name", "scale", () => ({ x: matrix(), factor: 2 }), /expected the arguments \{x, by\}, but got \{x, factor\}/],
    ["list", "scale", matrix, /expected an array, or an object of them by name, but got a Tensor/],
  ])("an argument of the wrong %s is named, and the model stays usable", async (_what, name, args, message) => {
    await expect(model.call(name, args())).rejects.toMatchObject(errorOf("INVALID_ARGUMENT", message));
    expect(() => model.callSync(name, args())).toThrow(message);
    expect(valuesOf(await model.call("scale", [matrix(), 0]))).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test("a wrong function name gets the right ones", async () => {
    await expect(model.call("scales", [])).rejects.toMatchObject(errorOf("NOT_FOUND", /scales.*scale/));
  });
});

test.each([
  ["a missing file", `${path}.missing`, "NOT_FOUND", /model\.vmfb\.missing/],
  ["MLIR text", source, "INVALID_ARGUMENT", /MLIR text/],
  ["a folder", import.meta.dirname, "INVALID_ARGUMENT", /folder|directory/],
  ["a web address", "https://example.invalid/model.vmfb", "INVALID_ARGUMENT", /download it first/],
  ["a file on another machine", "file://elsewhere/model.vmfb", "INVALID_ARGUMENT", /a local file's URL/],
  ["a number", 7, "INVALID_ARGUMENT", /expected a path, .* but got 7/],
])("load names what is wrong with %s", async (_what, given, code, message) => {
  await expect(load(given)).rejects.toMatchObject(errorOf(code, message));
});

test("load refuses an ArrayBuffer that was transferred", async () => {
  const memory = new ArrayBuffer(8);
  structuredClone(memory, { transfer: [memory] });
  await expect(load(memory)).rejects.toMatchObject(errorOf("INVALID_ARGUMENT", /empty/));
});

test("a signal in place of the options is refused, and not ignored", async () => {
  using model = await load(path);
  await expect(model.call("nothing", [], AbortSignal.abort())).rejects.toThrow("expected { signal }");
});

test.each(["call", "callSync"])("%s ends normally where reading an argument disposes the model", async (method) => {
  using device = await openDevice();
  const model = await load(path, { device });
  const x = tensor([1, 2, 3, 4, 5, 6], [2, 3], "f32", { device });
  const args = Object.defineProperty([x], 1, { get: () => (model.dispose(), 2) });
  const result = await model[method]("scale", args);
  expect(valuesOf(result)).toEqual([2, 4, 6, 8, 10, 12]);
  for (const each of [x, result]) each.dispose();
  expect(device.statistics().liveBytes).toBe(0);
});

test("a misspelt device gets a suggestion", async () => {
  await expect(openDevice("local_task")).rejects.toMatchObject(errorOf("NOT_FOUND", /did you mean "local-task"/));
});

test.each([
  ["local-task", { device_pool_limit: null }],
  ["local-sync", { task_topology_group_count: 128, task_topology_max_group_count: 0 }],
])("%s passes over the options %j, which say nothing to it", async (uri, options) => {
  using device = await openDevice(uri, options);
  device.allocate(64).dispose();
  expect(device.statistics().pooledBytes).toBe(64);
});

test("each driver lists its devices, or says why it has none", async () => {
  const listings = await listDevices();
  expect(listings.map(({ driver }) => driver)).toEqual(["local-sync", "local-task", "cuda", "hip"]);
  for (const { devices, error } of listings) expect(devices.length > 0).toBe(error === undefined);
});

describe("a model with state", () => {
  const one = tensor(Int32Array.of(1, 1, 1, 1));

  test("stays usable after a wrong argument, and starts again on reset()", async () => {
    using model = await load(statefulPath);
    expect(model.isStateful).toBe(true);
    await model.call("accumulate", [one]);
    await expect(model.call("accumulate", [matrix()])).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    expect(valuesOf(model.callSync("accumulate", [one]))).toEqual([2, 2, 2, 2]);
    await model.reset();
    expect(valuesOf(await model.call("accumulate", [one]))).toEqual([1, 1, 1, 1]);
  });

  test("stays usable after something else in a fence's place", async () => {
    using model = await load(fencedPath);
    await expect(model.call("accumulate", [one, one, null])).rejects.toThrow(/argument 1 .*expected a Fence/);
    expect(valuesOf(await model.call("accumulate", [one]))).toEqual([1, 1, 1, 1]);
  });

  test.each(["call", "callSync"])("needs reset() after queued work fails %s, whatever the code", async (method) => {
    using model = await load(fencedPath);
    const [gate, done] = [Fence.create(), Fence.create()];
    model.callSync("accumulate", [one, gate, done]);
    gate.fail(new RtError("INVALID_ARGUMENT", "as a division by zero does"));
    const accumulate = async () => model[method]("accumulate", [one]);
    await expect(accumulate()).rejects.toMatchObject(errorOf("INVALID_ARGUMENT", /division/));
    await expect(accumulate()).rejects.toMatchObject(errorOf("FAILED_PRECONDITION", /division.*reset\(\)/));
    await model.reset();
    expect(valuesOf(await accumulate())).toEqual([1, 1, 1, 1]);
  });

  test("lets a waiting call be aborted, and refuses a blocking call behind others", async () => {
    using model = await load(statefulPath);
    const controller = new AbortController();
    const first = model.call("accumulate", [one]);
    const second = model.call("accumulate", [one], { signal: controller.signal });
    const third = model.call("accumulate", [one]);
    expect(() => model.callSync("accumulate", [one])).toThrow(/one at a time/);
    controller.abort();
    await expect(second).rejects.toMatchObject({ code: "CANCELLED" });
    await first;
    expect(valuesOf(await third)).toEqual([2, 2, 2, 2]);
  });
});

test("a chain of awaited calls lets the event loop turn", async () => {
  using model = await load(path);
  let hasTurned = false;
  setTimeout(() => (hasTurned = true), 5);
  let calls = 0;
  for (; !hasTurned && calls < 1_000_000; calls++) await model.call("nothing");
  expect(hasTurned).toBe(true);
});

test("so does a chain of loads that wait for nothing", async () => {
  const empty = await compileFixture({ text: "vm.module @empty {}" }, ["--compile-mode=vm"]);
  let hasTurned = false;
  setTimeout(() => (hasTurned = true), 5);
  for (let loads = 0; !hasTurned && loads < 5000; loads++) (await load(empty)).dispose();
  expect(hasTurned).toBe(true);
});

test("the steady state takes no memory from the system, and the statistics balance", async () => {
  using device = await openDevice();
  using model = await load(path, { device });
  using x = matrix();
  model.callSync("scale", [x, 1]).dispose();
  const before = device.statistics();
  const { totalAllocations } = memoryStatistics();
  for (let call = 0; call < 100; call++) model.callSync("scale", [x, 1]).dispose();
  const after = device.statistics();
  expect(after.allocations - before.allocations).toBeGreaterThanOrEqual(100);
  expect([after.liveBytes, after.peakBytes, after.pooledBytes]).toEqual([0, before.peakBytes, before.pooledBytes]);
  expect(memoryStatistics().totalAllocations).toBe(totalAllocations);
  device.trim();
  expect(device.statistics().pooledBytes).toBe(0);
});

test("the leak report lists what was not disposed, with where it was made", async () => {
  trackLeaks();
  const model = await load(path);
  const forgetful = () => model.callSync("scale", [matrix(), 1]);
  for (let round = 0; round < 2; round++) forgetful().dispose();
  model.dispose();
  const report = leakReport();
  trackLeaks(false);
  expect(report).toMatch(/^2 Tensor not disposed, made\n.*at forgetful .*model\.test\.ts/s);
  expect(report).not.toContain("Model not disposed");
});

test("a profile has the call, its queue operation and its kernel, one inside the other", async () => {
  using model = await load(path);
  const profile = startProfile();
  model.callSync("measure", [matrix()]);
  const [call, queue, kernel] = profile.stop();
  expect([call.name, queue.name, kernel.name]).toEqual([
    "measure",
    "execute",
    expect.stringMatching(/^measure_dispatch_0/),
  ]);
  expect(kernel.end <= queue.end && queue.end <= call.end).toBe(true);
});
