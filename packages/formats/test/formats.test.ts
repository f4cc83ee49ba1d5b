import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { memorySource } from "../src/byte-source.ts";
import { type FileIndex, readIndex } from "../src/parameters/table.ts";
import { type NewParameter, writeParameters } from "../src/parameters/write.ts";
import { ggufFile, ggufString, safetensorsFile, u32, u64 } from "../../../test/support/handmade.ts";
import { failureOf, sampleBytes, scratchFolder } from "../../../test/support/files.ts";

const pathOf = scratchFolder();
const parse = (file: Uint8Array): FileIndex => readIndex(memorySource(file)) as FileIndex;

function contentsOf(file: Buffer): Record<string, Uint8Array> {
  const read = ({ name, offset, byteLength, splat }: FileIndex["entries"][number]): [string, Uint8Array] => [
    name,
    splat ?? new Uint8Array(file.subarray(offset, offset + byteLength)),
  ];
  return Object.fromEntries(parse(file).entries.map(read));
}

function written(name: string, parameters: NewParameter[]): Buffer {
  writeParameters(pathOf(name), parameters);
  return readFileSync(pathOf(name));
}

function patched(file: Buffer, at: number, bytes: Uint8Array): Buffer {
  const copy = Buffer.from(file);
  copy.set(bytes, at);
  return copy;
}

describe(".safetensors", () => {
  const tensor = (dtype: string, shape: unknown[], ...range: number[]): object => ({
    dtype,
    shape,
    data_offsets: range,
  });
  const data = sampleBytes(16);

  test("gives types, shapes and places, for any name", () => {
    const table = Object.fromEntries([
      ["__metadata__", { format: "pt" }],
      ["__proto__", tensor("BF16", [2, 2], 0, 8)],
      ["größe", tensor("F4", [4], 8, 10)],
      ["empty", tensor("F32", [0, 3], 10, 10)],
      ["newer", tensor("F3", [16], 10, 16)],
    ]);
    const file = safetensorsFile(table, data);
    const start = file.length - 16;
    expect(parse(file).entries).toEqual([
      { name: "__proto__", dtype: "bf16", shape: [2, 2], byteLength: 8, offset: start },
      { name: "größe", dtype: "f4E2M1FN", shape: [4], byteLength: 2, offset: start + 8 },
      { name: "empty", dtype: "f32", shape: [0, 3], byteLength: 0, offset: start + 10 },
      { name: "newer", dtype: "safetensors:F3", shape: [16], byteLength: 6, offset: start + 10 },
    ]);
  });

  test.each([
    [{ a: tensor("F32", [5], 0, 20) }, /cut short.*"a" needs 20 bytes/],
    [{ a: tensor("F32", [3], 0, 16) }, /"a" has 16 bytes, but its shape and type need 12/],
    [{ a: tensor("F32", [-1], 0, 4) }, /no valid dtype and shape/],
    [{ a: tensor("U8", [4], 8, 4) }, /no valid data_offsets/],
    [{ a: tensor("U8", [8], 0, 8), b: tensor("U8", [8], 4, 12) }, /"a" and "b" overlap/],
    [{ a: null }, /no valid dtype/],
  ])("refuses bad table %#", (table, message) => {
    const failure = failureOf(() => parse(safetensorsFile(table, data)));
    expect(failure).toMatch(/^DATA_LOSS/);
    expect(failure).toMatch(message);
  });

  test("is written with as many tensors aligned as can be", () => {
    const sizes = { odd: 3, big: 128, word: 4, also: 64 };
    const parameters = Object.entries(sizes).map(([name, size]) => ({ name, bytes: sampleBytes(size) }));
    const { entries } = parse(written("aligned.safetensors", parameters));
    expect(entries.map(({ offset }) => offset % 64)).toEqual([4, 0, 0, 0]);
  });
});

describe(".gguf", () => {
  const strings = [ggufString("tokens"), u32(9, 8), u64(2), ggufString("a"), ggufString("bc")];
  const nested = (depth: number): Buffer[] => [
    ggufString("nested"),
    u32(9),
    ...Array.from({ length: depth }, () => Buffer.concat([u32(9), u64(1)])),
    u32(0),
    u64(0),
  ];

  test("passes over metadata, follows its alignment, and sizes blocks", () => {
    const tensors = [
      { name: "q", sizes: [256, 2], type: 12, offset: 0 },
      { name: "newer", sizes: [7], type: 99, offset: 384 },
      { name: "ids", sizes: [3], type: 26, offset: 512 },
    ];
    const file = ggufFile(
      [strings, nested(3), [ggufString("general.alignment"), u32(4, 128)]],
      tensors,
      sampleBytes(524),
      128,
    );
    const start = file.length - 524;
    expect(parse(file).entries).toEqual([
      { name: "q", dtype: "Q4_K", shape: [2, 256], byteLength: 288, offset: start },
      { name: "newer", dtype: "gguf:99", shape: [7], byteLength: 128, offset: start + 384 },
      { name: "ids", dtype: "si32", shape: [3], byteLength: 12, offset: start + 512 },
    ]);
  });

  test.each([
    ["Q8_1", 9, 72],
    ["Q2_0", 42, 18],
  ])("sizes %s as ggml does", (dtype, type, byteLength) => {
    const file = ggufFile([], [{ name: "q", sizes: [64], type, offset: 0 }], sampleBytes(byteLength));
    expect(parse(file).entries).toMatchObject([{ dtype, byteLength }]);
  });

  const plain = ggufFile([], [{ name: "a", sizes: [4], type: 0, offset: 0 }], sampleBytes(16));
  test.each([
    [plain.subarray(0, -1), /^DATA_LOSS.*"a" needs 16 bytes/],
    [patched(plain, 4, u32(3 << 24)), /^UNIMPLEMENTED.*big-endian/],
    [patched(plain, 4, u32(1)), /^UNIMPLEMENTED.*version 1/],
    [patched(plain, 8, u64(2 ** 40)), /^RESOURCE_EXHAUSTED.*number of parameters/],
    [ggufFile([nested(20)], [], Buffer.of()), /^RESOURCE_EXHAUSTED.*nesting/],
    [ggufFile([[ggufString("k"), u32(9, 8), u64(2 ** 50)]], [], Buffer.of()), /^DATA_LOSS.*cut short/],
    [ggufFile([[ggufString("general.alignment"), u32(4, 0)]], [], Buffer.of()), /^DATA_LOSS.*alignment/],
    [ggufFile([], [{ name: "q", sizes: [31], type: 2, offset: 0 }], sampleBytes(32)), /^DATA_LOSS.*whole Q4_0 blocks/],
  ])("refuses bad file %#", (file, message) => {
    expect(failureOf(() => parse(file))).toMatch(message);
  });

  test("keeps another file's metadata where asked to", () => {
    writeFileSync(pathOf("model.gguf"), ggufFile([strings, [ggufString("split.no"), u32(4, 1)]], [], Buffer.of()));
    writeParameters(pathOf("copy.gguf"), [], { metadataFrom: pathOf("model.gguf") });
    expect(parse(readFileSync(pathOf("copy.gguf"))).metadata).toEqual([new Uint8Array(Buffer.concat(strings))]);
  });
});

describe(".irpa", () => {
  const FIRST_ENTRY = 96;
  const one = (): Buffer => written("one.irpa", [{ name: "a", bytes: sampleBytes(5) }]);

  test("follows linked archives, and passes over erased entries", () => {
    const second = written("second.irpa", [{ name: "b", bytes: sampleBytes(9, 1) }]);
    const linked = Buffer.concat([patched(one(), 16, u64(one().length)), second]);
    expect(contentsOf(linked)).toEqual({ a: sampleBytes(5), b: sampleBytes(9, 1) });
    expect(contentsOf(patched(linked, FIRST_ENTRY + 8, u32(0)))).toEqual({ b: sampleBytes(9, 1) });
  });

  test("takes a type from iree-turbine's note, where it fits", () => {
    const metadata = Buffer.from('PYTORCH:{"type": "Tensor", "dtype": "bfloat16", "shape": [2, 3]}');
    const parameters = [12, 14].map((size) => ({ name: `${size}`, metadata, bytes: sampleBytes(size) }));
    const [fits, other] = parse(written("torch.irpa", parameters)).entries;
    expect(fits).toMatchObject({ dtype: "bf16", shape: [2, 3] });
    expect(other.dtype).toBeUndefined();
  });

  test.each([
    [4, u32(1), /^UNIMPLEMENTED.*version 1\.0/],
    [16, u64(64), /^DATA_LOSS.*no linked archive at offset 64/],
    [32, u64(2), /^DATA_LOSS.*entry 1 of 2/],
    [32, u64(2 ** 32), /^RESOURCE_EXHAUSTED.*limit is 1000000/],
    [80, u64(2 ** 40), /^DATA_LOSS.*cut short/],
    [FIRST_ENTRY + 8, u32(3), /^UNIMPLEMENTED.*"a" refers to another file/],
    [FIRST_ENTRY + 28, u64(2), /^DATA_LOSS.*name or metadata of entry 0/],
    [FIRST_ENTRY + 68, u64(6), /^DATA_LOSS.*"a" has 6 bytes at offset 0 of a segment of 5/],
    [FIRST_ENTRY + 68, u64(2 ** 63), /^DATA_LOSS.*9223372036854775808/],
  ])("refuses a change at %i", (at, bytes, message) => {
    expect(failureOf(() => parse(patched(one(), at, bytes)))).toMatch(message);
  });
});

describe.each(["irpa", "safetensors", "gguf"])("writing .%s", (format) => {
  test("keeps bytes, types and shapes", () => {
    const typed = { name: "typed", dtype: "bf16", shape: [3, 5], bytes: sampleBytes(30) };
    const file = written(`all.${format}`, [
      typed,
      { name: "plain", bytes: sampleBytes(7, 1) },
      { name: "none", bytes: sampleBytes(0) },
      { name: "pieces", byteLength: 300, read: (at, length) => sampleBytes(300, 2).subarray(at, at + length) },
      { name: "splat", byteLength: 6, splat: Uint8Array.of(1, 2) },
    ]);
    expect(parse(file)).toMatchObject({ format, entries: { 0: { dtype: "bf16", shape: [3, 5] } } });
    expect(contentsOf(file)).toEqual({
      typed: typed.bytes,
      plain: sampleBytes(7, 1),
      none: sampleBytes(0),
      pieces: sampleBytes(300, 2),
      splat: format === "irpa" ? Uint8Array.of(1, 2) : Uint8Array.of(1, 2, 1, 2, 1, 2),
    });
  });

  const bytes = sampleBytes(4);
  test.each<[NewParameter[], RegExp]>([
    [Array.of({ name: "a", bytes }, { name: "a", bytes }), /^ALREADY_EXISTS.*"a"/],
    [[{ name: "a", bytes, dtype: "f32", shape: [2] }], /2xf32: expected 8, but got 4; in the parameter "a"/],
    [[{ name: "a", byteLength: 6, splat: bytes }], /splat: expected.*divides 6/],
    [[{ name: "a", byteLength: 6 }], /expected a Uint8Array of 6 bytes/],
    [[{ name: "a", byteLength: 6, read: () => bytes }], /a piece of "a": expected a Uint8Array of 6 bytes/],
  ])("keeps the old file after bad request %#", (parameters, message) => {
    const path = pathOf(`kept.${format}`);
    writeFileSync(path, "old");
    expect(failureOf(() => writeParameters(path, parameters))).toMatch(message);
    expect(readFileSync(path, "utf8")).toBe("old");
  });
});

test.each([
  ["version https://git-lfs.github.com/spec/v1\n", /Git LFS pointer/],
  ["<!DOCTYPE html><html>", /HTML page/],
  ["PK\x03\x04..archive/data.pkl", /PyTorch checkpoint/],
  ['{"architectures": []}', /JSON with no "weight_map"/],
  ["", /empty file/],
])("says what %j is in place of a parameter file", (text, message) => {
  expect(failureOf(() => parse(Buffer.from(text)))).toMatch(message);
});
