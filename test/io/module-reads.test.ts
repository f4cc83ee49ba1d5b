import { truncateSync, writeFileSync } from "node:fs";
import { NO_LIMITS } from "@rt/base/internal";
import { waitAsync } from "@rt/hal/internal";
import { type LoadProgress, Parameters, writeParameters } from "@rt/io";
import { memoryStatistics, openDevice } from "@rt/runtime";
import { afterAll, describe, expect, test } from "vitest";
import { u64 } from "../support/handmade.ts";
import { sampleBytes, scratchFolder } from "../support/files.ts";
import { contentOf, ModuleDriver, type SpanOf } from "./module-driver.ts";

const pathOf = scratchFolder();
const device = await openDevice("local-task");
const WIDTHS = [1, 2, 4, 8, 16];
const STORED = sampleBytes(200);
writeParameters(pathOf("weights.irpa"), [
  { name: "stored", bytes: STORED },
  { name: "empty", bytes: sampleBytes(0) },
  ...WIDTHS.map((width) => ({ name: `splat${width}`, byteLength: 4800, splat: sampleBytes(width) })),
]);
const parameters = Parameters.open({ model: pathOf("weights.irpa") });
const scope = "model";
afterAll(() => [parameters, device].forEach((each) => each.dispose()));

/** A file with one tensor, "big", which is a hole but for 8 sample bytes at its end. */
function sparseFile(name: string, byteLength: number, misalignment: number): string {
  const json = JSON.stringify({ big: { dtype: "U8", shape: [byteLength], data_offsets: [0, byteLength] } });
  const header = Buffer.concat([u64(248 + misalignment), Buffer.from(json.padEnd(248 + misalignment))]);
  writeFileSync(pathOf(name), header);
  truncateSync(pathOf(name), header.length + byteLength - 8);
  writeFileSync(pathOf(name), sampleBytes(8), { flag: "a" });
  return pathOf(name);
}

describe.each([true, false])("with blocking %s", (blocking) => {
  test("maps what is aligned and constant, and copies the rest", async () => {
    using io = new ModuleDriver(device, parameters, blocking);
    const spans: SpanOf[] = [
      ["stored", 0, 0, 200],
      ["stored", 64, 0, 10],
      ["stored", 3, 0, 10],
      ["empty", 0, 0, 0],
    ];
    const buffers = await io.load(spans, { scope });
    expect(buffers.map((buffer) => contentOf(buffer))).toEqual(
      spans.map(([, at, , size]) => STORED.slice(at, at + size)),
    );
    expect(buffers.map((buffer) => buffer.device === undefined)).toEqual([true, true, false, false]);
  });

  test("refuses writes to a constant, and keeps those to a variable from other loads and the file", async () => {
    using first = new ModuleDriver(device, parameters, blocking);
    using second = new ModuleDriver(device, parameters, blocking);
    const all: SpanOf[] = [["stored", 0, 0, 200]];
    const [other] = await second.load(all, { scope });
    const [variable] = await first.load(all, { scope, mutable: true });
    variable.write(0, new Uint8Array(200));
    const [constant] = await first.load(all, { scope });
    expect(contentOf(constant)).toEqual(STORED);
    expect(() => constant.write(0, new Uint8Array(200))).toThrow("a constant, and cannot be written");
    expect([contentOf(other), parameters.read("stored")]).toEqual([STORED, STORED]);
  });

  test.each(WIDTHS)("gathers any part of a splat of %i bytes to any offset", async (width) => {
    using io = new ModuleDriver(device, parameters, blocking);
    const whole = new Uint8Array(Buffer.alloc(4800, sampleBytes(width)));
    for (const [from, to, length] of [
      [0, 0, 4800],
      [3, 16, 64],
      [5, 1, 4321],
      [15, 7, 2],
    ]) {
      const expected = new Uint8Array(4816).fill(0xee);
      const target = io.buffer(expected);
      expected.set(whole.subarray(from, from + length), to);
      await io.gather([[`splat${width}`, from, to, length]], target, { scope });
      expect(Buffer.compare(contentOf(target), expected)).toBe(0);
    }
  });

  test("starts only when its fence is reached, and passes on that fence's failure", async () => {
    using io = new ModuleDriver(device, parameters, blocking, { onProgress: () => {} });
    const target = io.buffer(new Uint8Array(8));
    const [wait, signal, doomed, failed] = [io.fence(), io.fence(), io.fence(), io.fence()];
    await io.gather([["stored", 9, 2, 4]], target, { scope, wait, signal });
    await io.load([["stored", 0, 0, 64]], { scope, wait: doomed, signal: failed });
    expect([signal.reached(), failed.reached(), ...contentOf(target)]).toEqual([false, false, 0, 0, 0, 0, 0, 0, 0, 0]);
    wait.signal();
    await waitAsync(signal, NO_LIMITS);
    expect([...contentOf(target)]).toEqual([0, 0, ...STORED.slice(9, 13), 0, 0]);
    await expect(io.load([["absent", 0, 0, 1]], { scope, signal: doomed })).rejects.toThrow('"absent"');
    await expect(waitAsync(failed, NO_LIMITS)).rejects.toThrow('"absent"');
  });

  test.each<[SpanOf, RegExp]>([
    [["stored", 0, 0, 201], /"stored" of scope "model" has 200 bytes in .*weights\.irpa, but the module needs 201/],
    [["stored", 2 ** 63, 0, 1], /needs 1 at offset/],
    [["stored", 0, 5, 4], /4 bytes at offset 5 do not fit/],
  ])("refuses the span %j before it writes anything", async (span, message) => {
    using io = new ModuleDriver(device, parameters, blocking);
    const target = io.buffer(new Uint8Array(8));
    await expect(io.gather([["stored", 0, 0, 4], span], target, { scope })).rejects.toThrow(message);
    expect(contentOf(target)).toEqual(new Uint8Array(8));
  });

  test("reports progress within a tensor, and stops when aborted", async () => {
    const size = 2 ** 27 + 64;
    using big = Parameters.open(sparseFile("big.safetensors", size, 8));
    const abort = new AbortController();
    const reports: LoadProgress[] = [];
    const onProgress = (progress: LoadProgress): void => {
      reports.push(progress);
      abort.abort();
    };
    using io = new ModuleDriver(device, big, blocking, { onProgress });
    const loading = io.load([["big", 0, 0, size]], { frame: { signal: abort.signal } });
    await expect(loading).rejects.toMatchObject({ code: "CANCELLED" });
    expect(reports).toEqual([{ loadedBytes: 2 ** 27, totalBytes: size }]);
  });
});

test("counts each parameter once in its progress", async () => {
  const reports: number[] = [];
  using io = new ModuleDriver(device, parameters, false, {
    onProgress: ({ loadedBytes }) => reports.push(loadedBytes),
  });
  for (const name of ["stored", "stored", "splat4"]) await io.load([[name, 0, 0, 200]], { scope });
  expect(reports).toEqual([200, 400]);
});

test("maps a tensor of 5 GiB with no allocation, and gathers from its end", async () => {
  const size = 5 * 2 ** 30;
  using huge = Parameters.open(sparseFile("huge.safetensors", size, 0));
  using io = new ModuleDriver(device, huge, false);
  const { liveBytes } = memoryStatistics();
  const [mapped] = await io.load([["big", 0, 0, size]]);
  expect(memoryStatistics().liveBytes).toBeLessThanOrEqual(liveBytes);
  expect(contentOf(mapped, size - 8, 8)).toEqual(sampleBytes(8));
  const target = io.buffer(new Uint8Array(8));
  await io.gather([["big", size - 8, 0, 8]], target);
  expect(contentOf(target)).toEqual(sampleBytes(8));
});

test("lets the event loop turn while it loads 30,000 spans", async () => {
  using io = new ModuleDriver(device, parameters, false);
  const spans = Array.from({ length: 30_000 }, (_, index): SpanOf => ["stored", index % 199, 0, 1]);
  const signal = io.fence();
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  const buffers = await io.load(spans, { scope, signal });
  expect(hasTurned).toBe(true);
  await waitAsync(signal, NO_LIMITS);
  expect(buffers.findIndex((buffer, index) => contentOf(buffer)[0] !== STORED[index % 199])).toBe(-1);
});

test("files with no scope serve the module's, unless two scopes want one name", async () => {
  using unscoped = Parameters.open(pathOf("weights.irpa"));
  using io = new ModuleDriver(device, unscoped, false);
  expect(contentOf((await io.load([["stored", 0, 0, 200]], { scope: "encoder" }))[0])).toEqual(STORED);
  await expect(io.load([["stored", 0, 0, 200]], { scope: "decoder" })).rejects.toThrow(/"encoder" and "decoder"/);
});

test("says how to give parameters where there are none", async () => {
  using io = new ModuleDriver(device, undefined, false);
  await expect(io.load([["w", 0, 0, 1]], { scope })).rejects.toThrow(/no parameter file.*--parameters=model=FILE/);
});

test("fails with DATA_LOSS where the file was cut after it was opened", async () => {
  using cut = Parameters.open(sparseFile("cut.safetensors", 100_000, 8));
  using io = new ModuleDriver(device, cut, false);
  truncateSync(pathOf("cut.safetensors"), 1000);
  await expect(io.load([["big", 0, 0, 100_000]])).rejects.toMatchObject({ code: "DATA_LOSS" });
});
