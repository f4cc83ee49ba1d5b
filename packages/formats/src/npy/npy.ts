import { existsSync } from "node:fs";
import { RtError } from "@rt/base";
import { checkSize, invalidArgument, writeWhole } from "@rt/base/internal";
import { elementCount } from "../elements.ts";
import {
  type ByteSource,
  checkWithin,
  damaged,
  memorySource,
  readBytes,
  readHead,
  toPath,
  withFile,
  writeBytes,
  wrongContent,
} from "../byte-source.ts";
import { elementBits } from "../element-bits.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import { encodeNpyHeader, NPY_MAGIC, type NpyHeader, readNpyHeader } from "./header.ts";
import { packBits, swapBytes, toRowMajor, unpackBits } from "./layout.ts";

/** A tensor in the host's memory: row-major and little-endian, with a byte for each i1 and narrower types packed. */
export interface HostArray {
  /** As MLIR names it, such as "f32", "si64" or "complex<f32>". "*16" is two bytes of no stated type. */
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly bytes: Uint8Array;
}

interface StoredArray extends NpyHeader {
  readonly byteLength: number;
}

function findArrays(source: ByteSource): StoredArray[] {
  const arrays: StoredArray[] = [];
  let position = 0;
  do {
    const magic = readBytes(source, position, Math.min(NPY_MAGIC.length, source.size - position), "the magic");
    if (!magic.equals(NPY_MAGIC)) {
      // Editors and commit hooks add a line ending, which NumPy and IREE never read.
      if (position > 0 && /^\r?\n$/.test(magic.toString("latin1"))) break;
      if (position > 0) throw damaged(`the ${source.size - position} bytes after array ${arrays.length} are no array`);
      if (!magic.includes("PK\x03\x04")) throw wrongContent("a .npy file", readHead(source));
      throw new RtError("INVALID_ARGUMENT", "expected a .npy file, but got a zip file; unzip a .npz to get its arrays");
    }
    const header = readNpyHeader(source, position);
    const byteLength = elementCount(header.shape) * header.itemBytes;
    checkWithin(source, header.dataOffset, byteLength, `the array of ${[...header.shape, header.dtype].join("x")}`);
    checkLimit("the array's size in bytes", byteLength, LIMITS.arrayBytes);
    arrays.push({ ...header, byteLength });
    position = header.dataOffset + byteLength;
  } while (position < source.size);
  return arrays;
}

function readArray(source: ByteSource, stored: StoredArray): HostArray {
  const { dtype, shape, itemBytes } = stored;
  const data = readBytes(source, stored.dataOffset, stored.byteLength, "the array");
  if (stored.bigEndian) swapBytes(data, dtype.startsWith("complex") ? itemBytes / 2 : itemBytes);
  const plain = new Uint8Array(data.buffer, 0, data.length);
  const items = stored.fortranOrder ? toRowMajor(plain, shape, itemBytes) : plain;
  const bits = elementBits(dtype) as number;
  return { dtype, shape, bytes: bits < 8 ? packBits(items, bits) : items };
}

function readArrays(source: ByteSource): HostArray[] {
  return findArrays(source).map((stored) => readArray(source, stored));
}

/** Every array of a .npy file, in order. Each has an ArrayBuffer of its own. */
export function readNpy(path: string | URL): HostArray[] {
  return withFile(toPath(path), readArrays);
}

/** As `readNpy`, from a file's bytes. */
export function decodeNpy(bytes: Uint8Array): HostArray[] {
  if (!(bytes instanceof Uint8Array)) throw invalidArgument("bytes", "a Uint8Array", bytes);
  return readArrays(memorySource(bytes));
}

/** Checks an array that came from a caller, and gives the bits of its elements. */
function checkHostArray(array: HostArray): number {
  const { dtype, shape, bytes } = Object(array) as HostArray;
  const bits = typeof dtype === "string" ? elementBits(dtype) : undefined;
  if (bits === undefined) throw invalidArgument("dtype", 'an element type such as "f32"', dtype);
  if (!Array.isArray(shape) || shape.length > LIMITS.rank) {
    throw invalidArgument("shape", `an array of up to ${LIMITS.rank} sizes`, shape);
  }
  for (const size of shape) checkSize("a size in the shape", size);
  if (!(bytes instanceof Uint8Array)) throw invalidArgument("bytes", "a Uint8Array", bytes);
  const needed = Math.ceil((elementCount(shape) * bits) / 8);
  if (bytes.length === needed) return bits;
  throw invalidArgument(`the bytes of ${[...shape, dtype].join("x")}`, String(needed), bytes.length);
}

function encodeParts(arrays: HostArray | readonly HostArray[]): Uint8Array[] {
  const list: readonly HostArray[] = Array.isArray(arrays) ? arrays : [arrays];
  return Array.from(list, (array) => {
    const bits = checkHostArray(array);
    const items = bits < 8 ? unpackBits(array.bytes, bits, elementCount(array.shape)) : array.bytes;
    return [encodeNpyHeader(array.dtype, Math.ceil(bits / 8), array.shape), items];
  }).flat();
}

/** The bytes of a .npy file that holds `arrays`, one after the other. */
export function encodeNpy(arrays: HostArray | readonly HostArray[]): Uint8Array {
  return Buffer.concat(encodeParts(arrays));
}

function copyArrays(source: ByteSource, descriptor: number): void {
  const last = source.size > 0 ? findArrays(source).at(-1) : undefined;
  const end = last ? last.dataOffset + last.byteLength : 0;
  const step = 1 << 24;
  for (let position = 0; position < end; position += step) {
    writeBytes(descriptor, readBytes(source, position, Math.min(step, end - position), "an array"), null);
  }
}

/** Writes a .npy file, whole or not at all. With `append`, the arrays that the file already holds come first. */
export function writeNpy(
  path: string | URL,
  arrays: HostArray | readonly HostArray[],
  options: { readonly append?: boolean } = {},
): void {
  const target = toPath(path);
  const parts = encodeParts(arrays);
  writeWhole(target, (descriptor) => {
    if (options.append && existsSync(target)) withFile(target, (source) => copyArrays(source, descriptor));
    for (const part of parts) writeBytes(descriptor, part, null);
  });
}
