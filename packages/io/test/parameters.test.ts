import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { pathToFileURL } from "node:url";
import { memoryStatistics } from "@rt/base";
import { writeParameters } from "@rt/formats";
import { describe, expect, test } from "vitest";
import { Parameters, type ParameterSources } from "../src/parameters.ts";
import { failureOf, sampleBytes, scratchFolder } from "../../../test/support/files.ts";

const pathOf = scratchFolder();

/** Writes 8 bytes for each name, from its seed. */
function fileOf(name: string, seeds: Record<string, number>): string {
  const parameters = Object.entries(seeds).map(([key, seed]) => ({ name: key, bytes: sampleBytes(8, seed) }));
  writeParameters(pathOf(name), parameters);
  return pathOf(name);
}

test("a file is mapped read-only, so that no kernel can change a weight", () => {
  const path = fileOf("constant.irpa", { a: 1 });
  using parameters = Parameters.open(path);
  expect(parameters.read("a")).toEqual(sampleBytes(8, 1));
  const mappings = readFileSync("/proc/self/maps", "utf8")
    .split("\n")
    .filter((line) => line.includes(path));
  expect(new Set(mappings.map((line) => line.split(" ")[1]))).toEqual(new Set(["r--p"]));
});

describe("sources and scopes", () => {
  test("tells formats by content, and takes the first of each name in a scope", () => {
    renameSync(fileOf("first.gguf", { a: 1 }), pathOf("first.irpa"));
    const second = pathToFileURL(fileOf("second.safetensors", { a: 2, b: 3 }));
    using parameters = Parameters.open({ model: [pathOf("first.irpa"), second], other: second.href });
    expect(parameters.list().map(({ scope, name, format }) => `${scope}:${name}:${format}`)).toEqual([
      "model:a:gguf",
      "model:b:safetensors",
      "other:a:safetensors",
      "other:b:safetensors",
    ]);
    expect(parameters.read("a", { scope: "model" })).toEqual(sampleBytes(8, 1));
    expect(parameters.read("a", { scope: "other", offset: 2, length: 3 })).toEqual(sampleBytes(8, 2).slice(2, 5));
    const target = new Uint8Array(5);
    parameters.readInto("a", target.subarray(1, 4), { scope: "other", offset: 2 });
    expect([...target]).toEqual([0, ...sampleBytes(8, 2).slice(2, 5), 0]);
    expect(failureOf(() => parameters.readInto("a", target, { scope: "other", offset: 4 }))).toMatch(/^OUT_OF_RANGE/);
  });

  test("says where it looked for a missing parameter, and what is near", () => {
    const model = fileOf("model.irpa", { "encoder.scale": 1, "encoder.shifts": 2 });
    using parameters = Parameters.open({ model, lora: fileOf("lora.irpa", { delta: 3 }) });
    expect(failureOf(() => parameters.read("encoder.shift", { scope: "model" }))).toBe(
      `NOT_FOUND; the parameter "encoder.shift" of scope "model" is missing: it is not among the 2 in ${model}; ` +
        'the nearest names are "encoder.shifts", "encoder.scale"',
    );
    expect(failureOf(() => parameters.read("delta", { scope: "model" }))).toMatch(/lora\.irpa has .* of scope "lora"/);
    expect(failureOf(() => parameters.read("delta", { scope: "x" }))).toMatch(/only for "model" .*--parameters=x=FILE/);
    expect(failureOf(() => parameters.read("delta", { scope: "x y" }))).toContain("pass '--parameters=x y=FILE',");
  });

  test.each([42, null, [1], { model: {} }, new Map(), new URL("https://example.invalid/a"), "a\0b"])(
    "refuses %o as sources",
    (sources) => {
      expect(failureOf(() => Parameters.open(sources as ParameterSources))).toMatch(/^INVALID_ARGUMENT.*expected/);
    },
  );
});

describe("sharded sets", () => {
  const weightMap = { a: "one.safetensors", shared: "two.safetensors", b: "two.safetensors" };
  function indexOf(content: string | Buffer): string {
    mkdirSync(pathOf("set"), { recursive: true });
    fileOf("set/one.safetensors", { a: 1, shared: 2 });
    fileOf("set/two.safetensors", { shared: 3, b: 4 });
    writeFileSync(pathOf("set/index.json"), content);
    return pathOf("set/index.json");
  }
  const text = JSON.stringify({ metadata: {}, weight_map: weightMap }, null, 2);

  test.each([
    ["as the hub has it", text],
    ["with a BOM and CRLF", `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["in big-endian UTF-16", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
  ])("follows an index %s", (_, content) => {
    using parameters = Parameters.open(indexOf(content));
    expect(["a", "shared", "b"].map((name) => parameters.read(name))).toEqual(
      [1, 3, 4].map((seed) => sampleBytes(8, seed)),
    );
  });

  test.each([
    [{ c: "three.safetensors" }, /^NOT_FOUND.*three\.safetensors.*shards of .*index\.json/],
    [{ c: "one.safetensors" }, /^DATA_LOSS.*puts "c" in .*one\.safetensors/],
    [{ c: "index.json" }, /^DATA_LOSS.*itself an index/],
    [{ c: "../one.safetensors" }, /^INVALID_ARGUMENT.*outside the index's folder/],
    [{ c: 1 }, /^DATA_LOSS.*no file's name for "c"/],
  ])("refuses %j, and keeps no shard open", (extra, message) => {
    const path = indexOf(JSON.stringify({ weight_map: { ...weightMap, ...extra } }));
    const { mappedBytes } = memoryStatistics();
    expect(failureOf(() => Parameters.open(path))).toMatch(message);
    expect(memoryStatistics().mappedBytes).toBe(mappedBytes);
  });
});

describe("lifetime", () => {
  test("keeps a file until the last reference goes, even where it is deleted", () => {
    const { mappedBytes } = memoryStatistics();
    const parameters = Parameters.open(fileOf("gone.irpa", { a: 1 }));
    const clone = parameters.clone();
    rmSync(pathOf("gone.irpa"));
    parameters.dispose();
    expect(failureOf(() => parameters.list())).toMatch(/^FAILED_PRECONDITION.*after dispose/);
    expect(clone.read("a")).toEqual(sampleBytes(8, 1));
    clone.dispose();
    expect(memoryStatistics().mappedBytes).toBe(mappedBytes);
  });

  test("reports a file that was cut short while open", () => {
    using parameters = Parameters.open(fileOf("cut.irpa", { a: 1 }));
    truncateSync(pathOf("cut.irpa"), 100);
    expect(failureOf(() => parameters.read("a"))).toMatch(/^DATA_LOSS.*cut\.irpa/);
  });
});

describe.each(["irpa", "safetensors", "gguf"])("large .%s files", (format) => {
  test("have tensors and offsets over 4 GiB", () => {
    const path = pathOf(`sparse.${format}`);
    const byteLength = 5 * 2 ** 30;
    // Zero splats are left as holes. An .irpa file would keep them as splats, so its sizes are changed afterwards.
    const big = format === "irpa" ? { bytes: sampleBytes(0) } : { byteLength, splat: Uint8Array.of(0) };
    writeParameters(path, [
      { name: "big", ...big },
      { name: "after", bytes: sampleBytes(8, 1) },
    ]);
    const descriptor = openSync(path, "r+");
    const put = (position: number, bytes: ArrayBufferView): number =>
      writeSync(descriptor, bytes as Uint8Array, 0, bytes.byteLength, position);
    if (format === "irpa") {
      const DATA_START = 320;
      put(80, BigUint64Array.of(BigInt(byteLength + 8)));
      put(96 + 68, BigUint64Array.of(BigInt(byteLength)));
      put(176 + 60, BigUint64Array.of(BigInt(byteLength)));
      put(DATA_START + byteLength, sampleBytes(8, 1));
    }
    closeSync(descriptor);
    using parameters = Parameters.open(path);
    expect(parameters.list().map((info) => info.byteLength)).toEqual([byteLength, 8]);
    expect(parameters.read("after")).toEqual(sampleBytes(8, 1));
    expect(parameters.read("big", { offset: byteLength - 4 })).toEqual(new Uint8Array(4));
    expect(failureOf(() => parameters.read("big"))).toMatch(/^OUT_OF_RANGE.*by offset and length/);
  });

  test("have 30,000 parameters", () => {
    const seeds = Object.fromEntries(Array.from({ length: 30_000 }, (_, index) => [`layers.${index}.weight`, index]));
    using parameters = Parameters.open(fileOf(`many.${format}`, seeds));
    expect(parameters.read("layers.29999.weight")).toEqual(sampleBytes(8, 29_999));
    expect(failureOf(() => parameters.read("layers.12345.wieght"))).toMatch(/nearest names are "layers.12345.weight"/);
  });
});
