import { RtError } from "@rt/base";
import { elementCount, findElementType } from "@rt/hal/internal";
import { constants } from "node:buffer";
import { clip, plural, suggestion } from "../text.ts";
import { codecOf, typeNamed } from "./codec.ts";
import { type ArrayType, dataOf, formatType, type HostArray, sizeOf, SPELLINGS } from "./value.ts";

function parseElementType(text: string): string {
  const dtype = Object.keys(SPELLINGS).find((name) => SPELLINGS[name] === text) ?? text;
  if (findElementType(dtype)) return dtype;
  const guess = text
    .replace(/^(b?f)loat/, "$1")
    .replace(/^(u?i)nt/, "$1")
    .replace("bool", "i1");
  const hint = suggestion(guess, [
    "f32",
    "f16",
    "bf16",
    "f64",
    "i1",
    "i8",
    "ui8",
    "i16",
    "i32",
    "i64",
    "f8E4M3FN",
    "f8E5M2",
  ]);
  throw new RtError("INVALID_ARGUMENT", `expected an element type such as f32 or i8, but got "${clip(text)}"${hint}`);
}

/** Parses `2x3xf32`, or `f32` for rank 0. */
export function parseType(text: string): ArrayType {
  const parts = text.split(/x(?!<)/).map((part) => part.trim());
  const name = parts.pop() as string;
  const wrong = parts.find((extent) => !/^\d{1,15}$/.test(extent));
  if (wrong !== undefined) {
    const message = `expected a shape and type such as 2x3xf32, but "${clip(wrong)}" in "${clip(text)}" is not a size`;
    throw new RtError("INVALID_ARGUMENT", message);
  }
  return { shape: parts.map(Number), dtype: parseElementType(name) };
}

function zeroedArray(type: ArrayType): HostArray {
  const byteLength = sizeOf(type);
  try {
    return { ...type, bytes: new Uint8Array(byteLength) };
  } catch (cause) {
    const limit = byteLength > constants.MAX_LENGTH ? `one value can have ${constants.MAX_LENGTH}` : "memory is short";
    throw new RtError("RESOURCE_EXHAUSTED", `${formatType(type)} takes ${byteLength} bytes, but ${limit}`, { cause });
  }
}

function fill(array: HostArray, dtype: string, tokens: readonly string[]): void {
  const codec = codecOf(dtype);
  const data = dataOf(array);
  const wrong = tokens.findIndex((token, index) => !codec.parse(token, data, index));
  if (wrong < 0) return;
  const message = `element ${wrong}: expected ${codec.expects} for ${array.dtype}, but got "${clip(tokens[wrong])}"`;
  throw new RtError("INVALID_ARGUMENT", message);
}

function splat(array: HostArray, dtype: string, token: string, count: number): void {
  // Eight elements fill whole bytes at any width.
  const run = Math.min(count, 8);
  fill(array, dtype, new Array<string>(run).fill(token));
  const { bytes } = array;
  for (let filled = typeNamed(dtype).bits; filled < bytes.length; filled *= 2) bytes.copyWithin(filled, 0, filled);
}

/** Each pair of brackets must hold a whole slice of the shape: a row, a matrix of rows, and so on. */
function checkBrackets(type: ArrayType, text: string, isCut: boolean): void {
  const sizes = type.shape.length === 0 ? [1] : type.shape.map((_, axis) => elementCount(type.shape.slice(axis)));
  const refuse = (reason: string): RtError =>
    new RtError("INVALID_ARGUMENT", `the brackets do not fit ${formatType(type)}: ${reason}`);
  const starts: number[] = [];
  let count = 0;
  for (const [token] of text.matchAll(/[[\]]|[^\s,[\]]+/g)) {
    if (token === "[") starts.push(count);
    else if (token !== "]") count++;
    else {
      const start = starts.pop();
      if (start === undefined) throw refuse(`a "]" after ${plural(count, "element")} closes nothing`);
      const size = count - start;
      if (sizes.includes(size) && start % (size || 1) === 0) continue;
      throw refuse(`a pair holds ${plural(size, "element")} from element ${start}, but a row has ${sizes.at(-1)}`);
    }
  }
  if (starts.length > 0 && !isCut) throw refuse('a "[" is not closed');
}

/** Parses elements parted by spaces, commas or brackets. One element is repeated, and none gives zeros. */
export function parseElements(type: ArrayType, text: string): { array: HostArray; knownCount?: number } {
  const array = zeroedArray(type);
  const cut = text.indexOf("...");
  const tokens = (cut < 0 ? text : text.slice(0, cut)).match(/[^\s,[\]]+/g) ?? [];
  // IREE's tools spell packed elements as whole bytes, in hexadecimal.
  const areBytes =
    cut < 0 &&
    typeNamed(type.dtype).bits < 8 &&
    (tokens.length === 1 || tokens.length === array.bytes.length) &&
    tokens.every((token) => /^[\da-f]{2}$/i.test(token));
  const dtype = areBytes ? "*8" : type.dtype;
  const count = areBytes ? array.bytes.length : elementCount(type.shape);

  if (tokens.length === count || (cut >= 0 && tokens.length < count)) {
    if (!areBytes && /[[\]]/.test(text)) checkBrackets(type, cut < 0 ? text : text.slice(0, cut), cut >= 0);
    fill(array, dtype, tokens);
    return tokens.length < count ? { array, knownCount: tokens.length } : { array };
  }
  if (tokens.length === 1) splat(array, dtype, tokens[0], count);
  else if (text.trim() !== "") {
    const message = `expected ${plural(count, "element")} for ${formatType(type)}, or one to repeat`;
    throw new RtError("OUT_OF_RANGE", `${message}, but got ${tokens.length}`);
  }
  return { array };
}
