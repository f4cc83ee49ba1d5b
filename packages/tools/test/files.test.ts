import { encodeNpy } from "@rt/io";
import { readFileSync, symlinkSync, truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { readPieces, saveFile } from "../src/files.ts";
import { parseFlags } from "../src/flags/parse.ts";
import { RESULT_FLAGS } from "../src/flags/tables.ts";
import { processResults } from "../src/run/results.ts";
import { formatValue } from "../src/values/format.ts";
import { parseValues } from "../src/values/parse-value.ts";
import type { ArrayValue, HostValue } from "../src/values/value.ts";
import { scratchFolder } from "../../../test/support/files.ts";

const file = scratchFolder();
const parse = (letters: string, ...texts: string[]): HostValue[] => parseValues(texts, letters, "input");
const show = (values: HostValue[]): string[] =>
  values.map((value) => formatValue(value, 99).replace("hal.buffer_view\n", ""));
const npy = (name: string, ...texts: string[]): string =>
  file(name, encodeNpy(texts.map((text) => (parse("r", text)[0] as ArrayValue).array)));

function write(values: HostValue[], ...targets: string[]): void {
  const { values: flags } = parseFlags(
    targets.map((target) => `--output=${target}`),
    RESULT_FLAGS,
  );
  processResults(values, "r".repeat(values.length), flags);
}

test("@ starts a .npy file again, + reads on, and * takes the rest", () => {
  const path = npy("a b=c.npy", "f32=1", "f32=2", "f32=3");
  expect(show(parse("rrrrr", `@${path}`, `+${path}`, `@"${path}"`, `*${path}`))).toEqual([
    "f32=1",
    "f32=2",
    "f32=1",
    "f32=2",
    "f32=3",
  ]);
  expect(() => parse("rrrr", `*${path}`, `+${path}`)).toThrow(/no array left after 3 arrays/);
  expect(() => parse("rr", `*${path}`)).toThrow(/the function takes 2 inputs, but got 3/);
});

test("raw files are read in turn", () => {
  const path = file("x.bin", Uint8Array.of(1, 2, 3, 0));
  expect(show(parse("rr", `2xi8=@${path}`, `i16=+${path}`))).toEqual(["2xi8=1 2", "i16=3"]);
  expect(() => parse("r", `2xi32=@${path}`)).toThrow(/2xi32 takes 8 bytes, but .* has 4/);
  expect(() => parse("r", `@${path}`)).toThrow(/give raw bytes a shape and type/);
  expect(() => parse("r", path)).toThrow(/needs an @/);
});

test("a stated shape must fit the array of a .npy file", () => {
  const path = npy("four.npy", "4xui16=16256");
  expect(show(parse("rr", `2x2xi16=@${path}`, `4xbf16=@${path}`))).toEqual([
    "2x2xi16=[16256 16256][16256 16256]",
    "4xbf16=1 1 1 1",
  ]);
  expect(() => parse("r", `4xf16=@${path}`)).toThrow(/expected 4xf16, but .* holds 4xui16/);
  expect(() => parse("r", `3xi16=@${path}`)).toThrow(/holds 4xui16/);
});

test("a .npz file is never taken for raw bytes", () => {
  const path = file("arrays.npz", "PK\x03\x04 and the rest of an archive");
  for (const text of [`@${path}`, `2xf32=@${path}`]) expect(() => parse("r", text)).toThrow(/unzip a .npz/);
});

test.each([
  ["version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16\n", /Git LFS pointer/],
  ["<!DOCTYPE html><html>Not found</html>", /HTML page/],
  ["func.func @main() { return }", /MLIR text/],
])("%j is named for what it is", (content, message) => {
  expect(() => parse("r", `@${file("wrong.npy", content)}`)).toThrow(message);
  expect(() => parse("r", `4xf32=@${file("wrong.bin", content)}`)).toThrow(message);
});

test.each(["2xbf16=1 -2", "3xf8E4M3FN=1 2 3", "3xi4=1 -2 3", "2xi1=01 00", "cf64=0000803F00000040", "2x0xf32=[][]"])(
  "%s reads back from the files that it is written to",
  (text) => {
    const [value] = parse("r", text);
    write([value, value], `@${file("out.npy")}`, `@${file("out.bin")}`);
    expect(show(parse("rr", `@${file("out.npy")}`, `${text.split("=")[0]}=@${file("out.bin")}`))).toEqual([text, text]);
  },
);

test("numbers read back from the files that they are written to", () => {
  write(parse("If", "-5", "0.5"), `@${file("numbers.npy")}`, `+${file("numbers.npy")}`);
  expect(show(parse("If", `*${file("numbers.npy")}`))).toEqual(["i64=-5", "f32=0.5"]);
});

test("+ appends through a link, and a bad output leaves every file as it was", () => {
  const path = file("log.bin", "a");
  symlinkSync(path, file("link.bin"));
  write(parse("r", "i8=98"), `+${file("link.bin")}`);
  expect(() => write(parse("rr", "i8=1", "i8=2"), `@${path}`, "no-at-sign.bin")).toThrow(/expected @FILE/);
  expect(readFileSync(path, "utf8")).toBe("ab");
});

test("advice that names a file is quoted for a shell", () => {
  const path = file("raw values", Uint8Array.of(1, 2));
  expect(() => parse("r", `@${path}`)).toThrow(`as in '2x3xf32=@${path}'`);
});

test("a file is copied in pieces", () => {
  const bytes = Buffer.alloc(20_000_001, "a pattern of 23 letters");
  saveFile(file("copy"), readPieces(file("original", bytes)));
  expect(readFileSync(file("copy")).equals(bytes)).toBe(true);
});

test.runIf(process.env.RT_TEST_LARGE)("a file over 4 GiB is read in pieces", () => {
  truncateSync(file("huge", ""), 2 ** 32 + 1);
  expect(Array.from(readPieces(file("huge")), ({ length }) => length).reduce((sum, length) => sum + length)).toBe(
    2 ** 32 + 1,
  );
});
