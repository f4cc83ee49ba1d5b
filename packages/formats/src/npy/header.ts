import { RtError } from "@rt/base";
import { alignUp, type ByteSource, damaged, readBytes } from "../byte-source.ts";
import { elementBits } from "../element-bits.ts";
import { checkLimit, LIMITS } from "../limits.ts";

export const NPY_MAGIC: Buffer = Buffer.from("\x93NUMPY", "latin1");

/** NumPy's type codes. The first name of a code is the one that reading gives. */
const TYPE_CODES: readonly (readonly [code: string, dtype: string])[] = [
  ["b1", "i1"],
  ...[1, 2, 4, 8].flatMap((bytes) => [
    [`i${bytes}`, `si${8 * bytes}`] as const,
    [`i${bytes}`, `i${8 * bytes}`] as const,
    [`u${bytes}`, `ui${8 * bytes}`] as const,
  ]),
  ["f2", "f16"],
  ["f4", "f32"],
  ["f8", "f64"],
  ["c8", "complex<f32>"],
  ["c16", "complex<f64>"],
];

const REFUSED_KINDS: Readonly<Record<string, string>> = {
  O: "Python objects",
  U: "strings",
  S: "strings",
  M: "dates",
  m: "time spans",
};

export interface NpyHeader {
  readonly dtype: string;
  readonly shape: number[];
  /** The bytes of an element in the file, where types narrower than a byte take a whole one. */
  readonly itemBytes: number;
  readonly bigEndian: boolean;
  readonly fortranOrder: boolean;
  readonly dataOffset: number;
}

function unsupportedType(what: string): RtError {
  return new RtError("UNIMPLEMENTED", `the array holds ${what}; save an array of numbers, as with astype("float32")`);
}

function field(text: string, key: string, valuePattern: string): string {
  const match = new RegExp(`['"]${key}['"]\\s*:\\s*${valuePattern}\\s*[,}]`).exec(text);
  if (!match) throw damaged(`its header has no valid '${key}': ${JSON.stringify(text.trim().slice(0, 200))}`);
  return match[1];
}

function parseShape(text: string): number[] {
  const sizes = field(text, "shape", "\\(([^()]*)\\)").split(",");
  if (sizes.at(-1)?.trim() === "") sizes.pop();
  checkLimit("the array's rank", sizes.length, LIMITS.rank);
  return sizes.map((size) => {
    // Python 2 wrote an L after long integers.
    if (!/^\d{1,15}L?$/.test(size.trim())) throw damaged(`its shape has the size ${JSON.stringify(size.slice(0, 40))}`);
    return parseInt(size);
  });
}

function parseType(text: string): Pick<NpyHeader, "dtype" | "itemBytes" | "bigEndian"> {
  if (/['"]descr['"]\s*:\s*[[({]/.test(text)) throw unsupportedType("structured records");
  const descr = field(text, "descr", `['"]([^'"]{0,40})['"]`);
  const [, order, kind, size] = /^([<>|=]?)(.?)([^]*)$/.exec(descr) as string[];
  if (Object.hasOwn(REFUSED_KINDS, kind)) throw unsupportedType(`${REFUSED_KINDS[kind]} ('${descr}')`);
  const itemBytes = Number(size);
  const layout = { itemBytes, bigEndian: order === ">" };
  if (kind === "V" && /^(1|2|4|8|16)$/.test(size)) {
    const noted = /\} # (\S+)/.exec(text)?.[1] ?? "";
    const fits = Math.ceil((elementBits(noted) ?? 0) / 8) === itemBytes;
    return { ...layout, dtype: fits ? noted : `*${8 * itemBytes}` };
  }
  // ml_dtypes saves this one type as a float, and its others as raw bytes.
  if (kind + size === "f1") return { ...layout, dtype: "f8E5M2" };
  const dtype = TYPE_CODES.find(([code]) => code === kind + size)?.[1];
  if (dtype === undefined) throw unsupportedType(`the type '${descr}', which rt does not have`);
  return { ...layout, dtype };
}

/** Reads the header of the array whose magic is at `position`. */
export function readNpyHeader(source: ByteSource, position: number): NpyHeader {
  const [major, minor] = readBytes(source, position + NPY_MAGIC.length, 2, "the version");
  if (major < 1 || major > 3) {
    throw new RtError("UNIMPLEMENTED", `the file has .npy version ${major}.${minor}, but rt reads versions 1 to 3`);
  }
  const lengthBytes = major === 1 ? 2 : 4;
  const length = readBytes(source, position + 8, lengthBytes, "the header's length").readUIntLE(0, lengthBytes);
  checkLimit("the header's length", length, LIMITS.npyHeaderBytes);
  const textOffset = position + 8 + lengthBytes;
  const text = readBytes(source, textOffset, length, "the header").toString("latin1").replace(/\s+/g, " ");
  return {
    ...parseType(text),
    shape: parseShape(text),
    fortranOrder: field(text, "fortran_order", "(True|False)") === "True",
    dataOffset: textOffset + length,
  };
}

/** A type that NumPy lacks is saved as raw items, with its name in a comment that NumPy passes over. */
export function encodeNpyHeader(dtype: string, itemBytes: number, shape: readonly number[]): Buffer {
  const code = TYPE_CODES.find(([, name]) => name === dtype)?.[0];
  const descr = code === undefined ? `|V${itemBytes}` : `${itemBytes === 1 ? "|" : "<"}${code}`;
  const sizes = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const note = code === undefined && !dtype.startsWith("*") ? ` # ${dtype}` : "";
  const text = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${sizes}), }${note}`;
  const textOffset = 10;
  const header = Buffer.alloc(alignUp(textOffset + text.length + 1, 64), " ");
  header.set([...NPY_MAGIC, 1, 0]);
  header.writeUInt16LE(header.length - textOffset, 8);
  header.write(text, textOffset, "latin1");
  header.write("\n", header.length - 1);
  return header;
}
