import { elementCount } from "../elements.ts";

/** Reverses each run of `width` bytes, in place. */
export function swapBytes(bytes: Buffer, width: number): void {
  if (width === 2) bytes.swap16();
  else if (width === 4) bytes.swap32();
  else if (width === 8) bytes.swap64();
}

/** Reorders elements whose first index varies fastest so that the last one does. `bytes` must start its ArrayBuffer. */
export function toRowMajor(bytes: Uint8Array, shape: readonly number[], itemBytes: number): Uint8Array {
  const count = elementCount(shape);
  if (shape.length < 2 || count === 0) return bytes;
  const Words = itemBytes === 1 ? Uint8Array : itemBytes === 2 ? Uint16Array : Uint32Array;
  const wordsAnItem = itemBytes / Words.BYTES_PER_ELEMENT;
  const source = new Words(bytes.buffer as ArrayBuffer, 0, count * wordsAnItem);
  const target = new Words(source.length);
  const strides = shape.map((_, axis) => elementCount(shape.slice(0, axis)) * wordsAnItem);
  const index = shape.map(() => 0);
  for (let to = 0, from = 0; to < target.length; to += wordsAnItem) {
    for (let word = 0; word < wordsAnItem; word++) target[to + word] = source[from + word];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return new Uint8Array(target.buffer);
}

/** Packs the low `bits` of each byte, the first element lowest. */
export function packBits(items: Uint8Array, bits: number): Uint8Array {
  const packed = new Uint8Array(Math.ceil((items.length * bits) / 8));
  items.forEach((item, index) => {
    const at = Math.floor((index * bits) / 8);
    const shifted = (item & ((1 << bits) - 1)) << ((index * bits) % 8);
    packed[at] |= shifted;
    if (shifted > 0xff) packed[at + 1] |= shifted >> 8;
  });
  return packed;
}

export function unpackBits(packed: Uint8Array, bits: number, count: number): Uint8Array {
  return new Uint8Array(count).map((_, index) => {
    const at = Math.floor((index * bits) / 8);
    const pair = packed[at] | ((packed[at + 1] ?? 0) << 8);
    return (pair >> ((index * bits) % 8)) & ((1 << bits) - 1);
  });
}
