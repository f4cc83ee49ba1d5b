// A length, a JSON table of tensors, and their data with no gaps.
import { elementCount } from "../elements.ts";
import { alignUp, type ByteSource, checkWithin, damaged, readBytes } from "../byte-source.ts";
import { elementBits } from "../element-bits.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import {
  checkStored,
  encodeIntegers,
  type FileEntry,
  type FileContents,
  type FileLayout,
  type Format,
  isRecord,
  isSize,
  MAPPABLE_ALIGNMENT,
  type ParameterDescription,
  quote,
  readSize,
} from "./entry.ts";
import { unknownTypeCode } from "./gguf-types.ts";

const LENGTH_BYTES = 8;
const METADATA_KEY = "__metadata__";

const DTYPES = new Map([
  ...[8, 16, 32, 64].flatMap((bits) => [[`I${bits}`, `si${bits}`] as const, [`U${bits}`, `ui${bits}`] as const]),
  ["BOOL", "i1"],
  ["F16", "f16"],
  ["BF16", "bf16"],
  ["F32", "f32"],
  ["F64", "f64"],
  ["C64", "complex<f32>"],
  ["F4", "f4E2M1FN"],
  ["F6_E2M3", "f6E2M3FN"],
  ["F6_E3M2", "f6E3M2FN"],
  ["F8_E4M3", "f8E4M3FN"],
  ["F8_E4M3FNUZ", "f8E4M3FNUZ"],
  ["F8_E5M2", "f8E5M2"],
  ["F8_E5M2FNUZ", "f8E5M2FNUZ"],
  ["F8_E8M0", "f8E8M0FNU"],
]);

const CODES = new Map([
  ...[...DTYPES].map(([code, dtype]) => [dtype, code] as const),
  ...[8, 16, 32, 64].map((bits) => [`i${bits}`, `I${bits}`] as const),
]);

function looksLikeSafetensors(head: Buffer): boolean {
  // No text has the zeros of a length's upper bytes.
  return head.length > LENGTH_BYTES && head.readUInt32LE(4) === 0 && /^\s*\{/.test(head.toString("latin1", 8, 72));
}

export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw damaged(`${what} is not valid JSON (${(error as Error).message.slice(0, 200).replace(/\s+/g, " ")})`);
  }
}

function readTensor(name: string, fields: unknown, dataStart: number): FileEntry {
  checkLimit("a name's length", name.length, LIMITS.nameBytes);
  const { dtype: code, shape, data_offsets: range } = isRecord(fields) ? fields : ({} as Record<string, unknown>);
  if (typeof code !== "string" || !Array.isArray(shape) || !shape.every(isSize)) {
    throw damaged(`the tensor ${quote(name)} has no valid dtype and shape`);
  }
  checkLimit("a tensor's rank", shape.length, LIMITS.rank);
  if (!Array.isArray(range) || range.length !== 2 || !range.every(isSize) || range[0] > range[1]) {
    throw damaged(`the tensor ${quote(name)} has no valid data_offsets`);
  }
  const stored = { name, byteLength: range[1] - range[0], offset: dataStart + range[0] };
  const dtype = DTYPES.get(code);
  // A type newer than this table still has bytes that a module can load.
  if (dtype === undefined) return { ...stored, dtype: `safetensors:${code}`, shape };
  const needed = Math.ceil((elementCount(shape) * (elementBits(dtype) as number)) / 8);
  if (needed === stored.byteLength) return { name, byteLength: needed, offset: stored.offset, dtype, shape };
  throw damaged(`the tensor ${quote(name)} has ${stored.byteLength} bytes, but its shape and type need ${needed}`);
}

/** The format forbids overlaps, so one is a sign of a changed offset. Gaps do no harm, and some writers pad with them. */
function checkNoOverlap(entries: readonly FileEntry[]): void {
  const stored = entries.filter((entry) => entry.byteLength > 0).sort((a, b) => a.offset - b.offset);
  stored.forEach((entry, index) => {
    const next = stored.at(index + 1);
    if (next === undefined || entry.offset + entry.byteLength <= next.offset) return;
    // Tied weights may share all their bytes.
    if (next.offset === entry.offset && next.byteLength === entry.byteLength) return;
    throw damaged(`the tensors ${quote(entry.name)} and ${quote(next.name)} overlap`);
  });
}

function readSafetensors(source: ByteSource): FileContents {
  const length = readSize(readBytes(source, 0, LENGTH_BYTES, "the header's length"), 0);
  checkWithin(source, LENGTH_BYTES, length, "the header");
  checkLimit("the header's size in bytes", length, LIMITS.jsonBytes);
  const table = parseJson(readBytes(source, LENGTH_BYTES, length, "the header").toString(), "its header");
  if (!isRecord(table)) throw damaged("its header is not a JSON object");
  const names = Object.keys(table).filter((name) => name !== METADATA_KEY);
  checkLimit("the number of parameters", names.length, LIMITS.parameters);
  const entries = names.map((name) => checkStored(source, readTensor(name, table[name], LENGTH_BYTES + length)));
  checkNoOverlap(entries);
  const noted = isRecord(table[METADATA_KEY]) ? Object.entries(table[METADATA_KEY]) : [];
  const records = noted
    .filter(([, value]) => typeof value === "string")
    .map(([key, value]) => Buffer.from(`${JSON.stringify(key)}:${JSON.stringify(value)}`));
  return { entries, metadata: records };
}

/** The largest power of two that divides a size, up to the alignment that lets data be mapped. */
function alignmentKept({ byteLength }: ParameterDescription): number {
  const rest = byteLength % MAPPABLE_ALIGNMENT;
  return rest === 0 ? MAPPABLE_ALIGNMENT : rest & -rest;
}

function layOutSafetensors(parameters: readonly ParameterDescription[], metadata: readonly Uint8Array[]): FileLayout {
  // There can be no padding, so tensors that keep the next one aligned go first.
  const starts = new Map<ParameterDescription, number>();
  let dataBytes = 0;
  for (const parameter of parameters.toSorted((a, b) => alignmentKept(b) - alignmentKept(a))) {
    starts.set(parameter, dataBytes);
    dataBytes += parameter.byteLength;
  }
  const members = parameters.map((parameter) => {
    const { name, byteLength } = parameter;
    const code = CODES.get(parameter.dtype ?? "") ?? unknownTypeCode("safetensors", parameter.dtype);
    const type = code ? { dtype: code, shape: parameter.shape } : { dtype: "U8", shape: [byteLength] };
    const start = starts.get(parameter) as number;
    return `${JSON.stringify(name)}:${JSON.stringify({ ...type, data_offsets: [start, start + byteLength] })}`;
  });
  const noted = metadata.map((record) => Buffer.from(record).toString());
  if (noted.length > 0) members.unshift(`"${METADATA_KEY}":{${noted.join(",")}}`);
  const json = Buffer.from(`{${members.join(",")}}`);
  const header = Buffer.alloc(alignUp(LENGTH_BYTES + json.length, MAPPABLE_ALIGNMENT), " ");
  checkLimit("the header's size in bytes", header.length - LENGTH_BYTES, LIMITS.jsonBytes);
  header.set(encodeIntegers(8, header.length - LENGTH_BYTES));
  header.set(json, LENGTH_BYTES);
  const offsets = parameters.map((parameter) => header.length + (starts.get(parameter) as number));
  return { header, offsets, size: header.length + dataBytes };
}

export const SAFETENSORS: Format = {
  matches: looksLikeSafetensors,
  read: readSafetensors,
  layOut: (parameters, { metadata }) => layOutSafetensors(parameters, metadata),
  reservedNames: [METADATA_KEY],
};
