import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { Parameters, writeParameters } from "@rt/io";
import { openDevice } from "@rt/runtime";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { sampleBytes, scratchFolder } from "../support/files.ts";
import { contentOf, ModuleDriver, type SpanOf } from "./module-driver.ts";

const pathOf = scratchFolder();
const device = await openDevice("local-task");
const NEW = sampleBytes(8);
const ZEROS = new Uint8Array(8);
afterAll(() => device.dispose());
afterEach(() => expect(readdirSync(pathOf("")).filter((name) => name.endsWith(".partial"))).toEqual([]));

function zeroedFile(file: string, ...names: string[]): string {
  const stored = names.map((name) => ({ name, bytes: ZEROS }));
  writeParameters(pathOf(file), [...stored, { name: "splat", byteLength: 8, splat: Uint8Array.of(0) }]);
  return pathOf(file);
}

function onDisk(path: string, name: string): Uint8Array {
  using parameters = Parameters.open(path);
  return parameters.read(name);
}

const whole = (name: string): SpanOf => [name, 0, 0, 8];

describe.each([true, false])("with blocking %s", (blocking) => {
  test("a scatter reaches files of each format and later loads, but not earlier ones", async () => {
    const files = [zeroedFile("a.irpa", "a"), zeroedFile("b.safetensors", "b"), zeroedFile("c.gguf", "c")];
    using parameters = Parameters.open(files, { writable: true });
    using io = new ModuleDriver(device, parameters, blocking);
    const [before] = await io.load([whole("a")]);
    await io.scatter([whole("a"), ["b", 2, 4, 3], whole("c")], io.buffer(NEW));
    const partly = Uint8Array.of(0, 0, ...NEW.slice(4, 7), 0, 0, 0);
    expect(["a", "b", "c"].map((name, index) => onDisk(files[index], name))).toEqual([NEW, partly, NEW]);
    const [after] = await io.load([whole("a")]);
    expect([contentOf(before), contentOf(after)]).toEqual([ZEROS, NEW]);
  });

  test("a scatter needs leave, and storage", async () => {
    const path = zeroedFile("closed.irpa", "a");
    for (const [writable, message] of [
      [false, /"a".*reading only.*writable: true/],
      [true, /"splat".*has no storage/],
    ] as const) {
      using parameters = Parameters.open(path, { writable });
      using io = new ModuleDriver(device, parameters, blocking);
      await expect(io.scatter([whole("a"), whole("splat")], io.buffer(NEW))).rejects.toThrow(message);
    }
    expect(onDisk(path, "a")).toEqual(ZEROS);
  });

  test("no file changes where one of them was replaced by another writer", async () => {
    const files = [zeroedFile("one.irpa", "a"), zeroedFile("two.irpa", "b")];
    using parameters = Parameters.open(files, { writable: true });
    using io = new ModuleDriver(device, parameters, blocking);
    zeroedFile("two.irpa", "other", "b");
    const contents = files.map((file) => readFileSync(file));
    await expect(io.scatter([whole("a"), whole("b")], io.buffer(NEW))).rejects.toMatchObject({ code: "ABORTED" });
    expect(files.map((file) => readFileSync(file))).toEqual(contents);
  });
});

test("a scatter waits for its fence, and keeps a file's mode and links", async () => {
  chmodSync(zeroedFile("real.irpa", "a"), 0o640);
  symlinkSync(pathOf("real.irpa"), pathOf("link.irpa"));
  using parameters = Parameters.open(pathOf("link.irpa"), { writable: true });
  using io = new ModuleDriver(device, parameters, false);
  const [source, wait] = [io.buffer(sampleBytes(8, 5)), io.fence()];
  const writing = io.scatter([whole("a")], source, { wait });
  for (let turn = 0; turn < 50; turn++) await setImmediate();
  expect(parameters.read("a")).toEqual(ZEROS);
  source.write(0, NEW);
  wait.signal();
  await writing;
  expect(onDisk(pathOf("real.irpa"), "a")).toEqual(NEW);
  expect([statSync(pathOf("real.irpa")).mode & 0o777, lstatSync(pathOf("link.irpa")).isSymbolicLink()]).toEqual([
    0o640,
    true,
  ]);
});

test("concurrent scatters all land, and an aborted one leaves nothing", async () => {
  const path = zeroedFile("shared.irpa", "a", "b", "c");
  using parameters = Parameters.open(path, { writable: true });
  using io = new ModuleDriver(device, parameters, false);
  const abort = new AbortController();
  const writes = ["b", "a", "c"].map((name) =>
    io.scatter([whole(name)], io.buffer(NEW), { frame: { signal: name === "b" ? abort.signal : undefined } }),
  );
  await setImmediate();
  abort.abort();
  expect((await Promise.allSettled(writes)).map(({ status }) => status)).toEqual([
    "rejected",
    "fulfilled",
    "fulfilled",
  ]);
  expect(["a", "b", "c"].map((name) => onDisk(path, name))).toEqual([NEW, ZEROS, NEW]);
});
