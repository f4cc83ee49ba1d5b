// What a GGUF file says of its model and its tokenizer.
import { memorySource, readHead, withFile, wrongContent } from "../byte-source.ts";
import { checkLimit } from "../limits.ts";
import { Cursor } from "./cursor.ts";
import { GGUF, VALUE_BYTES, VALUE_TYPE } from "./gguf.ts";

/** Several times the largest vocabulary. */
const MAX_ITEMS = 1 << 22;

/** By value type. Strings and arrays have none. */
const READERS: Readonly<Record<number, (bytes: Buffer, at: number) => number | boolean>> = {
  0: (bytes, at) => bytes.readUInt8(at),
  1: (bytes, at) => bytes.readInt8(at),
  2: (bytes, at) => bytes.readUInt16LE(at),
  3: (bytes, at) => bytes.readInt16LE(at),
  4: (bytes, at) => bytes.readUInt32LE(at),
  5: (bytes, at) => bytes.readInt32LE(at),
  6: (bytes, at) => bytes.readFloatLE(at),
  7: (bytes, at) => bytes[at] !== 0,
  10: (bytes, at) => Number(bytes.readBigUInt64LE(at)),
  11: (bytes, at) => Number(bytes.readBigInt64LE(at)),
  12: (bytes, at) => bytes.readDoubleLE(at),
};

/** The reader of the file has checked each record's types, sizes and nesting. */
function decodeRecord(record: Uint8Array): [key: string, value: unknown] {
  const bytes = Buffer.from(record.buffer, record.byteOffset, record.length);
  const cursor = new Cursor(memorySource(bytes));
  function decode(type: number): unknown {
    if (type === VALUE_TYPE.string) return bytes.toString("utf8", cursor.skip(cursor.size()), cursor.position);
    if (type !== VALUE_TYPE.array) return READERS[type](bytes, cursor.skip(VALUE_BYTES[type] as number));
    const itemType = cursor.uint32();
    const length = checkLimit("the length of an array in its metadata", cursor.size(), MAX_ITEMS);
    return Array.from({ length }, () => decode(itemType));
  }
  return [cursor.name(), decode(cursor.uint32())];
}

export function readGgufMetadata(path: string): Record<string, unknown> {
  return withFile(path, (source) => {
    const head = readHead(source);
    if (!GGUF.matches(head)) throw wrongContent("a .gguf file", head);
    return Object.fromEntries((GGUF.read(source).metadata ?? []).map(decodeRecord));
  });
}
