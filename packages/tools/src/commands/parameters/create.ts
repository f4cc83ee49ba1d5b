import { toRtError } from "@rt/base/internal";
import { type NewParameter, readNpy } from "@rt/io";
import { clip } from "../../text.ts";
import { typeNamed } from "../../values/codec.ts";
import { parseElements, parseType } from "../../values/parse-array.ts";
import { ValueFiles } from "../../values/value-files.ts";
import { type ArrayType, type HostArray, sizeOf } from "../../values/value.ts";
import { OUTPUT_FLAGS, parseAction, splitAssignment, usageError, writeOutput } from "./action.ts";

const USAGE = `rt parameters create --output=FILE [--data=NAME=VALUE]... [--splat=NAME=TYPE=ELEMENT]...

For example: --data=bias=3xf32=1,2,3 --data=table=@table.npy --splat=weight=4096x4096xf16=0.5`;
const FLAGS = {
  data: {
    type: "strings",
    help: "A stored parameter: NAME=2x2xf32 (zeros), NAME=2x2xf32=1 (repeated), NAME=2x2xf32=1,2,3,4, NAME=@FILE.npy or NAME=2x2xf32=@FILE (raw bytes, or a .npy file).",
  },
  splat: { type: "strings", help: "A parameter of one repeated element, which takes no room in an .irpa file." },
  ...OUTPUT_FLAGS,
} as const;

/** The whole bytes that repeat in a tensor of one value. `xN` takes N bits as bytes in hexadecimal. */
export function parsePattern(dtype: string, element: string): Uint8Array {
  const type = dtype.replace(/^x/, "*");
  return parseElements({ dtype: type, shape: [Math.ceil(8 / typeNamed(type).bits)] }, element).array.bytes;
}

function splitValue(value: string): [type: string, elements: string] {
  const at = value.indexOf("=");
  return at < 0 ? [value, ""] : [value.slice(0, at), value.slice(at + 1)];
}

function parseSplat(name: string, value: string): NewParameter & { readonly splat: Uint8Array } {
  const [typeText, element] = splitValue(value);
  const { dtype, shape } = parseType(typeText);
  return { name, dtype, shape, byteLength: sizeOf({ shape, dtype }), splat: parsePattern(dtype, element) };
}

function readTyped(type: ArrayType, path: string): HostArray {
  const files = new ValueFiles();
  const array = files.readTyped(type, "@", path);
  const [unread] = files.describeUnreadBytes();
  if (unread) throw usageError(`${unread}; check the shape and type`);
  return array;
}

function parseData(name: string, value: string): NewParameter {
  if (value.startsWith("@")) {
    const arrays = readNpy(value.slice(1));
    if (arrays.length > 1) throw usageError(`expected one array, but ${value.slice(1)} has ${arrays.length}`);
    return { name, ...arrays[0] };
  }
  const [typeText, elements] = splitValue(value);
  const type = parseType(typeText);
  if (elements.startsWith("@")) return { name, ...readTyped(type, elements.slice(1)) };
  if (/[\s,[]/.test(elements)) return { name, ...parseElements(type, elements).array };
  // One value is never expanded in memory, so the parameter may have any size.
  const { splat, ...described } = parseSplat(name, value);
  const from = (offset: number): Uint8Array => splat.map((_, index) => splat[(offset + index) % splat.length]);
  return { ...described, read: (offset, length) => Buffer.alloc(length, from(offset)) };
}

function parseEach(flag: string, texts: readonly string[], parse: typeof parseData): NewParameter[] {
  return texts.map((text) => {
    try {
      return parse(...splitAssignment(text, `--${flag}=NAME=VALUE`));
    } catch (error) {
      throw toRtError(error).withContext(`in --${flag}=${clip(text)}`);
    }
  });
}

export function create(args: readonly string[]): void {
  const flags = parseAction(args, USAGE, FLAGS);
  if (!flags) return;
  const { values, positionals } = flags;
  if (positionals.length > 0)
    throw usageError(`expected only flags, such as --output=FILE, but got "${positionals[0]}"`);
  writeOutput(values, [...parseEach("splat", values.splat, parseSplat), ...parseEach("data", values.data, parseData)]);
}
