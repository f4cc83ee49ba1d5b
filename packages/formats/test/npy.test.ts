import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { decodeNpy, encodeNpy, type HostArray, readNpy, writeNpy } from "../src/npy/npy.ts";
import { npyFile, npyHeader, u32 } from "../../../test/support/handmade.ts";
import { bytesOf, failureOf, sampleBytes, scratchFolder } from "../../../test/support/files.ts";
import { runProcessSync } from "../../../test/support/run-process.ts";

const pathOf = scratchFolder();
const pair: HostArray = { dtype: "f32", shape: [2], bytes: bytesOf(Float32Array.of(1.5, -2)) };

describe("reading", () => {
  test.each([1, 2, 3])("takes version %i", (version) => {
    expect(decodeNpy(npyFile(npyHeader("<f4", "(2,)"), pair.bytes, version))).toEqual([pair]);
  });

  test.each([
    ["|b1", "i1", 1],
    ["|i1", "si8", 1],
    ["<u2", "ui16", 2],
    ["=i8", "si64", 8],
    ["<f2", "f16", 2],
    ["<f1", "f8E5M2", 1],
    ["<c16", "complex<f64>", 16],
    ["<V2", "*16", 2],
  ])("names %s as %s", (descr, dtype, size) => {
    const bytes = sampleBytes(size);
    expect(decodeNpy(npyFile(npyHeader(descr, "()"), bytes))).toEqual([{ dtype, shape: [], bytes }]);
  });

  test.each([Uint8Array, Uint16Array, Float32Array, Float64Array])("reorders Fortran order of %o", (Type) => {
    // The element at [i, j, k] is its row-major position.
    const stored = Type.of(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11);
    const descr = `<${stored.BYTES_PER_ELEMENT < 4 ? "u" : "f"}${stored.BYTES_PER_ELEMENT}`;
    const [{ shape, bytes }] = decodeNpy(npyFile(npyHeader(descr, "(2, 3, 2)", true), bytesOf(stored)));
    expect(shape).toEqual([2, 3, 2]);
    expect([...new Type(bytes.buffer as ArrayBuffer)]).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
  });

  test("swaps big-endian numbers, and each half of a complex one", () => {
    const stored = Buffer.from(pair.bytes).swap32();
    expect(decodeNpy(npyFile(npyHeader(">f4", "(2,)"), stored))).toEqual([pair]);
    expect(decodeNpy(npyFile(npyHeader(">c8", "(1,)"), stored))[0].bytes).toEqual(pair.bytes);
  });

  test("takes other writers' headers", () => {
    const header = '{"shape":(2L,1L),\n "fortran_order":False,"descr":"<f4"}';
    expect(decodeNpy(npyFile(header, pair.bytes))).toEqual([{ ...pair, shape: [2, 1] }]);
  });

  test("gives each of several arrays, empty ones too", () => {
    const file = Buffer.concat([
      npyFile(npyHeader("<i4", "(3, 0)", true)),
      npyFile(npyHeader("<f4", "(2,)"), pair.bytes),
    ]);
    expect(decodeNpy(file)).toEqual([{ dtype: "si32", shape: [3, 0], bytes: new Uint8Array(0) }, pair]);
  });

  test.each([
    [npyFile(npyHeader("|O", "(2,)")), /^UNIMPLEMENTED.*Python objects/],
    [npyFile(npyHeader("<U3", "(2,)")), /^UNIMPLEMENTED.*strings/],
    [npyFile(npyHeader("<f16", "()")), /^UNIMPLEMENTED.*'<f16'/],
    [npyFile("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }"), /^UNIMPLEMENTED.*structured/],
    [npyFile(npyHeader("<f4", "(3,)"), pair.bytes), /^DATA_LOSS.*cut short.*3xf32 needs 12 bytes/],
    [npyFile(npyHeader("<f4", "(1,)"), pair.bytes), /^DATA_LOSS.*4 bytes after array 1/],
    [npyFile(npyHeader("<f4", "(-1,)")), /^DATA_LOSS.*size "-1"/],
    [npyFile(npyHeader("<f4", "(999999999999999, 999999999999999)")), /^DATA_LOSS.*cut short/],
    [npyFile(npyHeader("<f4", `(${"1,".repeat(65)})`)), /^RESOURCE_EXHAUSTED.*rank is 65, but the limit is 64/],
    [Buffer.concat([npyFile("", undefined, 2).subarray(0, 8), u32(2 ** 31)]), /^RESOURCE_EXHAUSTED.*header's length/],
    [npyFile("", undefined, 4), /^UNIMPLEMENTED.*version 4.0/],
    [Buffer.from("PK\x03\x04 and more"), /^INVALID_ARGUMENT.*\.npz/],
    [Buffer.from("version https://git-lfs.github.com/spec/v1\n"), /^INVALID_ARGUMENT.*Git LFS pointer/],
    [Buffer.alloc(0), /^INVALID_ARGUMENT.*empty file/],
  ])("refuses bad file %#", (file, message) => {
    expect(failureOf(() => decodeNpy(file))).toMatch(message);
  });

  test("names the path in an error", () => {
    expect(failureOf(() => readNpy(pathOf("absent.npy")))).toMatch(/^NOT_FOUND.*absent\.npy/);
    expect(failureOf(() => readNpy(pathOf("")))).toMatch(/^INVALID_ARGUMENT.*folder/);
  });
});

describe("writing", () => {
  test("writes the header that NumPy does, with aligned data", () => {
    const file = Buffer.from(encodeNpy({ ...pair, dtype: "i32" }));
    expect(file.toString("latin1", 10, 128)).toBe(`${npyHeader("<i4", "(2,)").padEnd(117)}\n`);
    expect(file.length).toBe(128 + 8);
  });

  test.each([
    ["bf16", 6],
    ["f8E4M3FN", 3],
    ["ui64", 24],
    ["complex<f32>", 24],
    ["*32", 12],
  ])("reads back %s", (dtype, size) => {
    const array = { dtype, shape: [3, 1], bytes: sampleBytes(size) };
    expect(decodeNpy(encodeNpy(array))).toEqual([array]);
  });

  test("gives each packed element a byte, and packs them again", () => {
    const array = { dtype: "i4", shape: [3], bytes: Uint8Array.of(0xf1, 0x07) };
    expect([...encodeNpy(array).subarray(-3)]).toEqual([1, 15, 7]);
    expect(decodeNpy(encodeNpy(array))).toEqual([array]);
  });

  test("appends, and replaces", () => {
    const url = pathToFileURL(pathOf("with space=.npy"));
    writeNpy(url, pair, { append: true });
    writeNpy(url, [pair, pair], { append: true });
    expect(readNpy(url)).toEqual([pair, pair, pair]);
    writeNpy(url, pair);
    expect(readNpy(url)).toEqual([pair]);
  });

  test.each(["\n", "\r\n"])("reads and appends past a line ending %j that an editor added", (ending) => {
    const path = pathOf("edited.npy");
    writeFileSync(path, Buffer.concat([encodeNpy(pair), Buffer.from(ending)]));
    expect(readNpy(path)).toEqual([pair]);
    writeNpy(path, pair, { append: true });
    expect(readNpy(path)).toEqual([pair, pair]);
  });

  test("keeps a file's mode and a link to it, and never replaces a pipe", () => {
    writeFileSync(pathOf("private.npy"), "", { mode: 0o600 });
    symlinkSync(pathOf("private.npy"), pathOf("link.npy"));
    writeNpy(pathOf("link.npy"), pair);
    expect([readNpy(pathOf("private.npy")), statSync(pathOf("private.npy")).mode & 0o777]).toEqual([[pair], 0o600]);
    runProcessSync(["mkfifo", pathOf("pipe.npy")]);
    expect(failureOf(() => writeNpy(pathOf("pipe.npy"), pair))).toMatch(/it is a pipe or a device/);
  });

  test("leaves a file as it was when it fails", () => {
    const path = pathOf("notes.npy");
    writeFileSync(path, "notes");
    expect(failureOf(() => writeNpy(path, pair, { append: true }))).toMatch(/expected a \.npy file/);
    expect(failureOf(() => writeNpy(path, { ...pair, shape: [3] }))).toMatch(/3xf32: expected 12, but got 8/);
    expect(failureOf(() => writeNpy(path, { ...pair, dtype: "float" }))).toMatch(/expected an element type/);
    expect(readFileSync(path, "utf8")).toBe("notes");
    expect(readdirSync(pathOf("")).filter((name) => name.includes("partial"))).toEqual([]);
  });
});
