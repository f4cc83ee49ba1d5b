// IREE's parameter archive: a chain of headers, each with a table of entries, their names, and their data.
import { RtError } from "@rt/base";
import { alignUp, type ByteSource, checkWithin, damaged, readBytes } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import {
  encodeIntegers,
  type FileEntry,
  type FileContents,
  type FileLayout,
  type Format,
  type ParameterDescription,
  quote,
  readSize,
  SPLAT_WIDTHS,
} from "./entry.ts";
import { decodeTypeNote, encodeTypeNote } from "./type-note.ts";

const IRPA_MAGIC = "IRPA";

/** Offsets in a header, and in an entry of its table. A range is an offset and a length, of 8 bytes each. */
const HEADER = { major: 4, minor: 6, size: 8, next: 16, count: 32, table: 40, names: 56, data: 72, end: 88 };
const ENTRY = { type: 8, name: 20, metadata: 36, end: 60 };
const DATA_ENTRY = { range: 60, end: 76 };
const SPLAT_ENTRY = { length: 60, pattern: 68, width: 84, end: 85 };
const ENTRY_TYPE = { skip: 0, splat: 1, data: 2, external: 3 };
const TABLE_ALIGNMENT = 16;
const FILE_ALIGNMENT = 4096;

interface Range {
  readonly offset: number;
  readonly length: number;
}

function readRange(bytes: Buffer, at: number): Range {
  const length = readSize(bytes, at + 8);
  return { offset: length === 0 ? 0 : readSize(bytes, at), length };
}

function readRangeWithin(bytes: Buffer, at: number, size: number, what: () => string): Range {
  const range = readRange(bytes, at);
  if (range.offset + range.length <= size) return range;
  throw damaged(`${what()} has ${range.length} bytes at offset ${range.offset} of a segment of ${size}`);
}

class ArchiveReader {
  readonly entries: FileEntry[] = [];
  private readonly source: ByteSource;
  /** Ranges may overlap, so these count what is read and not what the file holds. */
  private indexBytes = 0;
  private entryCount = 0;

  constructor(source: ByteSource) {
    this.source = source;
  }

  /** Gives the distance to the next header, or 0. */
  readArchive(base: number): number {
    const header = this.readHeader(base);
    const count = readSize(header, HEADER.count);
    this.entryCount = checkLimit("the number of parameters", this.entryCount + count, LIMITS.parameters);
    const table = this.readSegment(base, readRange(header, HEADER.table), "the table of entries");
    const names = this.readSegment(base, readRange(header, HEADER.names), "the table of names");
    const data = readRange(header, HEADER.data);
    checkWithin(this.source, base + data.offset, data.length, "the parameters' data");
    for (let index = 0, at = 0; index < count; index++) {
      const size = at + ENTRY.end <= table.length ? readSize(table, at) : 0;
      if (size < ENTRY.end || at + size > table.length) throw damaged(`entry ${index} of ${count} is not in its table`);
      this.readEntry(table.subarray(at, at + size), names, { offset: base + data.offset, length: data.length });
      at += alignUp(size, TABLE_ALIGNMENT);
    }
    return readSize(header, HEADER.next);
  }

  private readHeader(base: number): Buffer {
    const header = readBytes(this.source, base, HEADER.end, "the header");
    if (header.toString("latin1", 0, 4) !== IRPA_MAGIC) throw damaged(`there is no linked archive at offset ${base}`);
    const version = `${header.readUInt16LE(HEADER.major)}.${header.readUInt16LE(HEADER.minor)}`;
    if (version !== "0.0")
      throw new RtError("UNIMPLEMENTED", `the file has .irpa version ${version}, but rt reads 0.0`);
    const size = readSize(header, HEADER.size);
    if (size !== HEADER.end) throw damaged(`its header claims ${size} bytes, where ${HEADER.end} are expected`);
    return header;
  }

  private countIndexBytes(length: number): void {
    this.indexBytes = checkLimit("the index's size in bytes", this.indexBytes + length, LIMITS.indexBytes);
  }

  private readSegment(base: number, { offset, length }: Range, what: string): Buffer {
    checkWithin(this.source, base + offset, length, what);
    this.countIndexBytes(length);
    return readBytes(this.source, base + offset, length, what);
  }

  private readText(entry: Buffer, at: number, names: Buffer): Buffer {
    const what = (): string => `the name or metadata of entry ${this.entries.length}`;
    const { offset, length } = readRangeWithin(entry, at, names.length, what);
    return names.subarray(offset, offset + length);
  }

  private readEntry(entry: Buffer, names: Buffer, data: Range): void {
    const type = entry.readUInt32LE(ENTRY.type);
    if (type === ENTRY_TYPE.skip) return;
    const nameBytes = this.readText(entry, ENTRY.name, names);
    this.countIndexBytes(checkLimit("a name's length", nameBytes.length, LIMITS.nameBytes));
    const name = nameBytes.toString();
    const storage = readStorage(entry, type, name, data);
    const metadata = this.readText(entry, ENTRY.metadata, names);
    const noted = metadata.length > 0 ? { metadata, ...decodeTypeNote(metadata, storage.byteLength) } : {};
    this.entries.push({ name, ...storage, ...noted });
  }
}

function readStorage(entry: Buffer, type: number, name: string, data: Range): Omit<FileEntry, "name"> {
  if (type === ENTRY_TYPE.data && entry.length >= DATA_ENTRY.end) {
    const range = readRangeWithin(entry, DATA_ENTRY.range, data.length, () => `the parameter ${quote(name)}`);
    return { byteLength: range.length, offset: data.offset + range.offset };
  }
  if (type === ENTRY_TYPE.splat && entry.length >= SPLAT_ENTRY.end) {
    const width = entry[SPLAT_ENTRY.width];
    if (!SPLAT_WIDTHS.includes(width)) throw damaged(`the splat ${quote(name)} has a pattern of ${width} bytes`);
    const splat = new Uint8Array(entry.subarray(SPLAT_ENTRY.pattern, SPLAT_ENTRY.pattern + width));
    return { byteLength: readSize(entry, SPLAT_ENTRY.length), offset: 0, splat };
  }
  if (type === ENTRY_TYPE.external) {
    throw new RtError("UNIMPLEMENTED", `the parameter ${quote(name)} refers to another file, which rt does not follow`);
  }
  throw damaged(`the entry of ${quote(name)} has type ${type} and ${entry.length} bytes`);
}

function readIrpa(source: ByteSource): FileContents {
  const reader = new ArchiveReader(source);
  for (let base = 0, archives = 1; ; archives++) {
    checkLimit("the number of linked archives", archives, LIMITS.parts);
    const next = reader.readArchive(base);
    if (next === 0) return { entries: reader.entries };
    base += next;
  }
}

function layOutIrpa(parameters: readonly ParameterDescription[], alignment: number): FileLayout {
  const table: Buffer[] = [];
  const texts: Uint8Array[] = [];
  let textBytes = 0;
  let dataBytes = 0;
  const addText = (text: Uint8Array): number[] => {
    texts.push(text);
    textBytes += text.length;
    return [textBytes - text.length, text.length];
  };
  const dataOffsets = parameters.map((parameter) => {
    const { name, byteLength, splat } = parameter;
    const size = splat ? SPLAT_ENTRY.end : DATA_ENTRY.end;
    const entry = Buffer.alloc(alignUp(size, TABLE_ALIGNMENT));
    table.push(entry);
    entry.writeUInt32LE(size);
    entry.writeUInt32LE(splat ? ENTRY_TYPE.splat : ENTRY_TYPE.data, ENTRY.type);
    const ranges = [...addText(Buffer.from(name)), ...addText(parameter.metadata ?? encodeTypeNote(parameter))];
    entry.set(encodeIntegers(8, ...ranges, splat ? 0 : alignment), ENTRY.name);
    if (splat) {
      entry.set(encodeIntegers(8, byteLength), SPLAT_ENTRY.length);
      entry.set(splat, SPLAT_ENTRY.pattern);
      entry[SPLAT_ENTRY.width] = splat.length;
      return undefined;
    }
    const offset = alignUp(dataBytes, alignment);
    dataBytes = offset + byteLength;
    entry.set(encodeIntegers(8, offset, byteLength), DATA_ENTRY.range);
    return offset;
  });

  const header = Buffer.alloc(alignUp(HEADER.end, TABLE_ALIGNMENT));
  const tableBytes = table.reduce((sum, entry) => sum + entry.length, 0);
  const textStart = header.length + tableBytes;
  const dataStart = alignUp(textStart + textBytes, alignment);
  const segments = [header.length, tableBytes, textStart, textBytes, dataStart, dataBytes];
  header.write(IRPA_MAGIC);
  header.writeUInt32LE(HEADER.end, HEADER.size);
  header.set(encodeIntegers(8, parameters.length, ...segments), HEADER.count);
  return {
    header: Buffer.concat([header, ...table, ...texts]),
    offsets: dataOffsets.map((offset) => (offset === undefined ? undefined : dataStart + offset)),
    size: alignUp(dataStart + dataBytes, FILE_ALIGNMENT),
  };
}

export const IRPA: Format = {
  matches: (head) => head.toString("latin1", 0, 4) === IRPA_MAGIC,
  read: readIrpa,
  layOut: (parameters, { alignment }) => layOutIrpa(parameters, alignment),
};
