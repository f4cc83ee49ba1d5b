// A header, typed metadata, a table of tensors, and their aligned data.
import { RtError } from "@rt/base";
import { elementCount } from "../elements.ts";
import { alignUp, type ByteSource, damaged } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import { Cursor } from "./cursor.ts";
import {
  checkStored,
  encodeIntegers,
  type FileEntry,
  type FileContents,
  type FileLayout,
  type Format,
  type ParameterDescription,
  quote,
} from "./entry.ts";
import { type GgufType, ggufTypeNamed, ggufTypeOfId, unknownTypeCode } from "./gguf-types.ts";

const GGUF_MAGIC = "GGUF";

const ALIGNMENT_KEY = "general.alignment";
const DEFAULT_ALIGNMENT = 32;
export const VALUE_TYPE = { uint32: 4, string: 8, array: 9 } as const;
/** By value type; strings and arrays have no fixed size. */
export const VALUE_BYTES: readonly (number | undefined)[] = [1, 1, 2, 2, 4, 4, 4, 1, undefined, undefined, 8, 8, 8];

function readVersion(cursor: Cursor): void {
  const version = cursor.uint32();
  if (version === 2 || version === 3) return;
  const bigEndian = version === 2 << 24 || version === 3 << 24;
  const found = bigEndian ? "is big-endian (gguf-convert-endian converts it)" : `has .gguf version ${version}`;
  throw new RtError("UNIMPLEMENTED", `the file ${found}, but rt reads little-endian files of versions 2 and 3`);
}

function skipValues(cursor: Cursor, type: number, count: number, depth: number): void {
  if (type >= VALUE_BYTES.length) throw damaged(`its metadata has a value of the unknown type ${type}`);
  checkLimit("the nesting of arrays in its metadata", depth, LIMITS.nesting);
  const bytes = VALUE_BYTES[type];
  if (bytes !== undefined) cursor.skip(bytes * count);
  else if (type === VALUE_TYPE.string) for (let left = count; left > 0; left--) cursor.skip(cursor.size());
  else for (let left = count; left > 0; left--) skipValues(cursor, cursor.uint32(), cursor.size(), depth + 1);
}

function readMetadata(cursor: Cursor, count: number): { alignment: number; records: Uint8Array[] } {
  let alignment = DEFAULT_ALIGNMENT;
  const records: Uint8Array[] = [];
  for (let index = 0; index < count; index++) {
    const start = cursor.position;
    const key = cursor.name();
    const type = cursor.uint32();
    if (key === ALIGNMENT_KEY) {
      alignment = type === VALUE_TYPE.uint32 ? cursor.uint32() : 0;
      if (alignment === 0) throw damaged(`its ${ALIGNMENT_KEY} is not a uint32 above 0`);
    } else {
      skipValues(cursor, type, 1, 0);
      // What says how a set is split would be wrong in a copy.
      if (!key.startsWith("split.")) records.push(cursor.since(start));
    }
  }
  return { alignment, records };
}

interface TensorRecord {
  readonly name: string;
  readonly shape: number[];
  readonly typeId: number;
  readonly offset: number;
}

function readTensor(cursor: Cursor): TensorRecord {
  const name = cursor.name();
  const rank = checkLimit("a tensor's rank", cursor.uint32(), LIMITS.rank);
  const shape = Array.from({ length: rank }, () => cursor.size()).reverse();
  return { name, shape, typeId: cursor.uint32(), offset: cursor.size() };
}

function typedSize({ name, shape }: TensorRecord, type: GgufType): number {
  const blocks = elementCount(shape) / type.blockElements;
  if (Number.isInteger(blocks)) return blocks * type.blockBytes;
  throw damaged(`the tensor ${quote(name)} of ${shape.join("x")} is not made of whole ${type.dtype} blocks`);
}

/** A type newer than rt's table has no known size, so it gets all the bytes up to the next tensor. */
function roomAtOffsets(tensors: readonly TensorRecord[], dataBytes: number): Map<number, number> {
  const offsets = [...new Set(tensors.map((tensor) => tensor.offset))].sort((a, b) => a - b);
  return new Map(offsets.map((offset, index) => [offset, Math.max(1, (offsets.at(index + 1) ?? dataBytes) - offset)]));
}

function readGguf(source: ByteSource): FileContents {
  const cursor = new Cursor(source);
  cursor.skip(GGUF_MAGIC.length);
  readVersion(cursor);
  const tensorCount = checkLimit("the number of parameters", cursor.size(), LIMITS.parameters);
  const metadataCount = checkLimit("the number of metadata keys", cursor.size(), LIMITS.parameters);
  const { alignment, records } = readMetadata(cursor, metadataCount);
  const tensors = Array.from({ length: tensorCount }, () => readTensor(cursor));
  const dataStart = alignUp(cursor.position, alignment);
  let room: Map<number, number> | undefined;
  const entries = tensors.map((tensor): FileEntry => {
    const { name, shape, typeId } = tensor;
    const type = ggufTypeOfId(typeId);
    if (tensor.offset % alignment !== 0) throw damaged(`the tensor ${quote(name)} is not aligned to ${alignment}`);
    const offset = dataStart + tensor.offset;
    if (type)
      return checkStored(source, { name, byteLength: typedSize(tensor, type), offset, dtype: type.dtype, shape });
    room ??= roomAtOffsets(tensors, source.size - dataStart);
    const byteLength = elementCount(shape) === 0 ? 0 : (room.get(tensor.offset) as number);
    return checkStored(source, { name, byteLength, offset, dtype: `gguf:${typeId}`, shape });
  });
  return { entries, metadata: records };
}

function encodeName(name: string): Buffer {
  const bytes = Buffer.from(name);
  return Buffer.concat([encodeIntegers(8, bytes.length), bytes]);
}

/** The format has no type for plain bytes. IREE reads its floats but not its integers, so those are the first choice. */
function storedType({ dtype, shape, byteLength }: ParameterDescription): [id: number, shape: readonly number[]] {
  const id = ggufTypeNamed(dtype?.replace(/^ui/, "si") ?? "")?.id ?? unknownTypeCode("gguf", dtype);
  if (id !== undefined && shape) return [Number(id), shape];
  const standIn = ggufTypeNamed(byteLength % 4 === 0 ? "f32" : byteLength % 2 === 0 ? "f16" : "si8") as GgufType;
  return [standIn.id, [byteLength / standIn.blockBytes]];
}

function layOutGguf(
  parameters: readonly ParameterDescription[],
  alignment: number,
  metadata: readonly Uint8Array[],
): FileLayout {
  const parts = [
    Buffer.from(GGUF_MAGIC),
    encodeIntegers(4, 3),
    encodeIntegers(8, parameters.length, metadata.length + 1),
    Buffer.concat(metadata),
    encodeName(ALIGNMENT_KEY),
    encodeIntegers(4, VALUE_TYPE.uint32, alignment),
  ];
  let dataBytes = 0;
  const starts = parameters.map((parameter) => {
    const [typeId, shape] = storedType(parameter);
    const start = dataBytes;
    parts.push(encodeName(parameter.name), encodeIntegers(4, shape.length), encodeIntegers(8, ...shape.toReversed()));
    parts.push(encodeIntegers(4, typeId), encodeIntegers(8, start));
    dataBytes = alignUp(start + parameter.byteLength, alignment);
    return start;
  });
  const header = Buffer.concat(parts);
  const dataStart = alignUp(header.length, alignment);
  return { header, offsets: starts.map((start) => dataStart + start), size: dataStart + dataBytes };
}

export const GGUF: Format = {
  matches: (head) => head.toString("latin1", 0, 4) === GGUF_MAGIC,
  read: readGguf,
  layOut: (parameters, { alignment, metadata }) => layOutGguf(parameters, alignment, metadata),
  minAlignment: 8,
};
