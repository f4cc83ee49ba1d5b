// RT_FUZZ_RUNS and RT_FUZZ_SEED make a longer or a different run.
import { readFileSync } from "node:fs";
import { RtError } from "@rt/base";
import { elementCount } from "../src/elements.ts";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { memorySource } from "../src/byte-source.ts";
import { elementBits } from "../src/element-bits.ts";
import { readIndex } from "../src/parameters/table.ts";
import { decodeNpy, encodeNpy } from "../src/npy/npy.ts";
import { writeParameters } from "../src/parameters/write.ts";
import { ggufFile, ggufString, npyFile, npyHeader, u32, u64 } from "../../../test/support/handmade.ts";
import { sampleBytes, scratchFolder } from "../../../test/support/files.ts";

const settings = { numRuns: Number(process.env.RT_FUZZ_RUNS ?? 1500), seed: Number(process.env.RT_FUZZ_SEED ?? 1) };
const pathOf = scratchFolder();

function writtenSeed(format: string): Buffer {
  writeParameters(pathOf(`seed.${format}`), [
    { name: "splat", dtype: "f32", shape: [2], byteLength: 8, splat: sampleBytes(4) },
    { name: "matrix", dtype: "f16", shape: [2, 3], bytes: sampleBytes(12) },
    { name: "last", bytes: sampleBytes(5) },
  ]);
  const file = readFileSync(pathOf(`seed.${format}`));
  // Without the padding at its end, every cut takes something.
  return file.subarray(0, file.findLastIndex((byte) => byte !== 0) + 1);
}

function checkIndex(file: Uint8Array): void {
  const index = readIndex(memorySource(file));
  if (index.format === "index") return expect([...index.shards.keys()].join("/").split("/")).not.toContain("..");
  for (const { offset, byteLength, splat } of index.entries) {
    expect([offset, byteLength].every((size) => Number.isSafeInteger(size) && size >= 0)).toBe(true);
    if (splat) expect([1, 2, 4, 8, 16]).toContain(splat.length);
    else if (byteLength > 0) expect(offset + byteLength).toBeLessThanOrEqual(file.length);
  }
}

function checkArrays(file: Uint8Array): void {
  for (const { dtype, shape, bytes } of decodeNpy(file)) {
    expect(bytes.length).toBe(Math.ceil((elementCount(shape) * (elementBits(dtype) as number)) / 8));
  }
}

const metadata = [[ggufString("words"), u32(9, 9), u64(1), u32(8), u64(2), ggufString("a"), ggufString("bc")]];
const blocks = [{ name: "q", sizes: [32, 2], type: 2, offset: 0 }];

/** Whether `check` accepted the file. Any failure but a clear one fails the test. */
function accepts(check: (file: Uint8Array) => void, file: Uint8Array): boolean {
  try {
    check(file);
    return true;
  } catch (error) {
    if (error instanceof RtError && error.code !== "UNKNOWN" && error.code !== "INTERNAL") return false;
    throw error;
  }
}

const insertion = fc.oneof(
  fc.uint8Array({ minLength: 1, maxLength: 3 }),
  fc.constantFrom(0, 1, 99, 2 ** 31, 2 ** 32 - 1, 2 ** 32, 2 ** 53 - 1, 2 ** 63).map((value) => u64(value)),
  fc
    .constantFrom("0", "-1", "1e99", "9".repeat(15), "null", "[]", "{", '"', ",", "../", "V", ">")
    .map((text) => Buffer.from(text)),
);
const edits = fc.array(fc.record({ at: fc.nat(), bytes: insertion, grows: fc.boolean() }), {
  minLength: 1,
  maxLength: 3,
});

describe.each([
  [".irpa", writtenSeed("irpa"), checkIndex],
  [".safetensors", writtenSeed("safetensors"), checkIndex],
  [".gguf", writtenSeed("gguf"), checkIndex],
  ["quantized .gguf", ggufFile(metadata, blocks, sampleBytes(36)), checkIndex],
  ["index.json", Buffer.from('{"weight_map": {"a": "1.safetensors", "b": "x/2.safetensors"}}'), checkIndex],
  [".npy", npyFile(npyHeader(">c8", "(2, 1, 3)", true), sampleBytes(48), 2), checkArrays],
  ["packed .npy", Buffer.from(encodeNpy({ dtype: "i4", shape: [2, 3], bytes: sampleBytes(3) })), checkArrays],
])("a damaged %s", (_, seed, check) => {
  test("is refused wherever it is cut", () => {
    const lengths = Array.from({ length: seed.length + 1 }, (_, length) => length);
    expect(lengths.filter((length) => accepts(check, seed.subarray(0, length)))).toEqual([seed.length]);
  });

  test("is refused clearly, or read within its bounds", () => {
    const outcomes = new Set<boolean>();
    const property = fc.property(edits, (list) => {
      const file = list.reduce((last, { at, bytes, grows }) => {
        const start = at % last.length;
        return Buffer.concat([last.subarray(0, start), bytes, last.subarray(start + (grows ? 0 : bytes.length))]);
      }, seed);
      outcomes.add(accepts(check, file));
    });
    fc.assert(property, settings);
    expect(outcomes.size).toBe(2);
  });
});
