import { closeSync, openSync, readFileSync, truncateSync, writeFileSync, writeSync } from "node:fs";
import { OwnedBytes, RtError } from "@rt/base";
import { describe, expect, test } from "vitest";
import { type BufferRef, Context, Module } from "../src/index.ts";
import { borrow } from "@rt/base/internal";
import { inspectModule } from "../src/internal.ts";
import { buildModule } from "./support/build.ts";
import { ref } from "./support/encode.ts";
import { contextOf, failureOf, scratchPath } from "./support/run.ts";
import { compileSample } from "./support/sample.ts";
import { zip, zipPieces } from "./support/zip.ts";

const align = (offset: number): number => Math.ceil(offset / 64) * 64;

/** Its `main` returns the one constant, which is outside the flatbuffer. */
function moduleWithConstant(offset: number, length: number): Uint8Array {
  const code = [["const.ref.rodata", 0, ref(0)] as const, ["return", [ref(0)]] as const];
  return buildModule({ rodata: [{ offset, length }], functions: [{ name: "main", signature: "v_r", code }] });
}

function constantOf(module: Module): BufferRef {
  using context = Context.createSync([module]);
  return context.callSync("main")[0] as BufferRef;
}

function writeSparse(pieces: readonly (readonly [number, Uint8Array])[]): string {
  const path = scratchPath("large.vmfb");
  const descriptor = openSync(path, "w");
  for (const [offset, bytes] of pieces) writeSync(descriptor, bytes, 0, bytes.length, offset);
  closeSync(descriptor);
  return path;
}

/** The message of a refusal, or the answer, which needs each byte of the sample's constant. */
function outcomeOf(bytes: Uint8Array): string | bigint {
  try {
    using context = contextOf(bytes);
    return context.callSync("accumulate", [6])[0] as bigint;
  } catch (error) {
    if (error instanceof RtError && error.cause === undefined) return error.message;
    throw error;
  }
}

const REFUSAL = /damaged or cut short|expected a (compiled )?module/;

describe("a zipped module", () => {
  test("with any one byte changed is refused, or else gives the right answer", async () => {
    const original = await compileSample();
    using module = Module.copy(original);
    expect(borrow(module, Module, "module").definition.rodata[0].externalOffset).toBeDefined();
    let refused = 0;
    for (let offset = 0; offset < original.length; offset++) {
      const bytes = Uint8Array.from(original);
      bytes[offset] ^= 1 << (offset % 8);
      const outcome = outcomeOf(bytes);
      if (outcome === 34n) continue;
      expect(outcome, `byte ${offset}`).toMatch(REFUSAL);
      refused++;
    }
    expect(refused).toBeGreaterThan(inspectModule(module).flatbuffer.length);
  });

  test("cut anywhere is refused", async () => {
    const original = await compileSample();
    for (let length = 0; length < original.length; length++) {
      expect(outcomeOf(original.subarray(0, length)), `${length} bytes`).toMatch(REFUSAL);
    }
  });

  test("names the entry whose checksum is wrong, unless the caller opts out", async () => {
    const bytes = await compileSample();
    bytes[bytes.indexOf(Buffer.from(Int32Array.of(3, 5, 7, 11).buffer))] = 4;
    expect(failureOf(() => Module.copy(bytes, { label: "the sample" }))).toMatchObject({
      code: "DATA_LOSS",
      message: expect.stringMatching(/checksum of "table.*while loading the sample/),
    });
    using module = Module.copy(bytes, { verifyChecksums: false });
    using context = Context.createSync([module]);
    expect(context.callSync("accumulate", [1])).toEqual([4n]);
  });

  test("cannot keep a constant where no checksum covers it", () => {
    const data = moduleWithConstant(64, 8);
    const first = { name: "module.fb", data, offset: 39 };
    const constant = { name: "c", data: new Uint8Array(8).fill(9), offset: align(39 + data.length) + 64 };
    using whole = Module.copy(zip([first, constant]));
    using buffer = constantOf(whole);
    expect(buffer.read()).toEqual(constant.data);
    const shifted = zip([first, { ...constant, offset: constant.offset + 1 }]);
    expect(failureOf(() => Module.copy(shifted)).message).toMatch(/constant 0 needs 8 bytes/);
  });
});

test("a module runs without the zip wrapper, and without debug information", async () => {
  const flags = ["--iree-vm-emit-polyglot-zip=false", "--iree-vm-bytecode-module-strip-source-map"];
  const bytes = await compileSample(flags);
  expect(bytes.toString("latin1", 0, 2)).not.toBe("PK");
  expect(outcomeOf(bytes)).toBe(34n);
  expect(outcomeOf(bytes.subarray(0, -1))).toMatch(/cut short/);
});

test.for([
  ["version https://git-lfs.github.com/spec/v1\noid sha256:0", /Git LFS pointer/],
  ["<!DOCTYPE html><html></html>", /HTML page/],
  ["func.func @main() { return }", /MLIR text/],
  ["", /an empty file/],
  [zip([{ name: "notes.txt", data: new Uint8Array(20), offset: 39 }]), /a zip file that starts with "notes.txt"/],
  [zip([{ name: "model.vmfb", data: new Uint8Array(20), offset: 40, method: 8 }]), /unzip it first/],
] as const)("a file of another kind is named for what it is: %#", ([content, expected]) => {
  const path = scratchPath("model.vmfb");
  writeFileSync(path, content);
  const { code, message } = failureOf(() => Module.fromFile(path));
  expect(code).toBe("INVALID_ARGUMENT");
  expect(message).toMatch(expected);
  expect(message).toContain(path);
});

test("a missing file and a folder are errors that have the path", () => {
  const path = scratchPath("absent.vmfb");
  expect(failureOf(() => Module.fromFile(path))).toMatchObject({
    code: "NOT_FOUND",
    message: expect.stringContaining(path),
  });
  expect(failureOf(() => Module.fromFile(import.meta.dirname)).code).toBe("INVALID_ARGUMENT");
});

/** A zipped module whose constant has `length` bytes. The zip file's checksums are gzip's. */
function zippedConstant(length: number): Uint8Array {
  const data = moduleWithConstant(256, length);
  const constant = Uint8Array.from({ length }, (_, index) => (index * index) >> 3);
  const entries = [
    { name: "module.fb", data, offset: 39 },
    { name: "constant", data: constant, offset: align(39 + data.length) + 256 },
  ];
  return readFileSync(writeSparse(zipPieces(entries)));
}

test.each([1, 15, 16, 17, 100_003])("the CRC-32 of %i bytes agrees with gzip's", (length) => {
  using module = Module.copy(zippedConstant(length));
  using constant = constantOf(module);
  expect(constant.byteLength).toBe(length);
});

test.each(["a path", "an array", "owned bytes"])(
  "a large module from %s is checked off the event loop",
  async (kind) => {
    function sourceOf(bytes: Uint8Array) {
      if (kind === "a path") return writeSparse([[0, bytes]]);
      return kind === "an array" ? bytes : OwnedBytes.copyOf(bytes);
    }
    const bytes = zippedConstant(2 << 20);
    let hasLoaded = false;
    const loading = Module.load(sourceOf(bytes)).finally(() => (hasLoaded = true));
    for (let step = 0; step < 100; step++) await undefined;
    expect(hasLoaded).toBe(false);
    using module = await loading;
    using constant = constantOf(module);
    expect([...constant.read(5, 2)]).toEqual([3, 4]);

    bytes[1 << 20] ^= 1;
    await expect(Module.load(sourceOf(bytes))).rejects.toThrow('the CRC-32 checksum of "constant"');
  },
);

test("a module with large constants gives its memory back when it is disposed, with no collection", () => {
  const path = writeSparse([[0, zippedConstant(17 << 20)]]);
  const isMapped = () => readFileSync("/proc/self/maps", "utf8").includes(path);
  const module = Module.fromFile(path);
  constantOf(module).dispose();
  expect(isMapped()).toBe(true);
  module.dispose();
  expect(isMapped()).toBe(false);
});

test("a module that is too large to copy is mapped read-only", () => {
  const path = writeSparse([[0, zippedConstant(17 << 20)]]);
  using module = Module.fromFile(path);
  constantOf(module).dispose();
  const mappings = readFileSync("/proc/self/maps", "utf8")
    .split("\n")
    .filter((line) => line.includes(path));
  expect(new Set(mappings.map((line) => line.split(" ")[1]))).toEqual(new Set(["r--p"]));
});

test("a write through a view of a module's memory is DATA_LOSS, and no crash", async () => {
  using module = Module.copy(await compileSample());
  inspectModule(module).flatbuffer[0] ^= 1;
  expect(failureOf(() => Context.createSync([module]))).toMatchObject({
    code: "DATA_LOSS",
    message: expect.stringMatching(/written to/),
  });
});

test("a module from a mapping that the caller has changed has the change", async () => {
  const data = moduleWithConstant(0, 4);
  const path = writeSparse([
    [0, data],
    [align(data.length), Buffer.from("file")],
  ]);
  using bytes = OwnedBytes.mapFile(path);
  bytes.view().set(Buffer.from("view"), align(data.length));
  using module = await Module.load(bytes);
  using constant = constantOf(module);
  expect(constant.text()).toBe("view");
});

describe("a module beyond 4 GiB", () => {
  const FAR = 5 * 2 ** 30;
  const marker = Buffer.from("far away");

  test("runs from a zip64 file", () => {
    const data = moduleWithConstant(FAR, marker.length);
    const entries = [
      { name: "module.fb", data, offset: 39 },
      { name: "far", data: marker, offset: align(39 + data.length) + FAR },
    ];
    using module = Module.fromFile(writeSparse(zipPieces(entries)));
    using constant = constantOf(module);
    expect(constant.text()).toBe("far away");
  });

  test("can have one constant that large", () => {
    const data = moduleWithConstant(0, FAR + marker.length);
    using module = Module.fromFile(
      writeSparse([
        [0, data],
        [align(data.length) + FAR, marker],
      ]),
    );
    using constant = constantOf(module);
    expect(constant.byteLength).toBe(FAR + marker.length);
    expect(Buffer.from(constant.read(FAR)).toString()).toBe("far away");
  });
});

describe("what happens to a module's source after loading", () => {
  test("cannot reach a small file", async () => {
    const path = scratchPath("sample.vmfb");
    writeFileSync(path, await compileSample());
    using module = Module.fromFile(path);
    truncateSync(path, 0);
    using context = Context.createSync([module]);
    expect(context.callSync("accumulate", [6])).toEqual([34n]);
  });

  test("is DATA_LOSS where a mapped file is cut short", () => {
    const size = 32 << 20;
    const data = moduleWithConstant(size, 4);
    const path = writeSparse([
      [0, data],
      [align(data.length) + size, Buffer.from("tail")],
    ]);
    using module = Module.fromFile(path);
    using constant = constantOf(module);
    truncateSync(path, 4096);
    expect(failureOf(() => constant.read()).code).toBe("DATA_LOSS");
    expect(failureOf(() => Context.createSync([module])).code).toBe("DATA_LOSS");
  });

  test("cannot change the bytecode that was verified, nor free it", async () => {
    const bytes = OwnedBytes.copyOf(await compileSample());
    const module = Module.wrap(bytes);
    bytes.view().fill(0xff);
    bytes.dispose();
    using context = Context.createSync([module]);
    module.dispose();
    expect(context.callSync("outer", [4])).toEqual([5]);
    expect(failureOf(() => context.callSync("outer", [0])).backtrace).toHaveLength(2);
  });
});
