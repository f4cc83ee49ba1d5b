import { RtError } from "@rt/base";
import { damaged } from "./errors.ts";
import type { Image } from "./image.ts";

export interface ZipEntry {
  readonly name: string;
  /** Of the entry's data in the file. */
  readonly offset: number;
  readonly length: number;
  readonly checksum: number;
}

const LOCAL_HEADER = { signature: 0x04034b50, size: 30, name: "an entry's header" };
const DIRECTORY_RECORD = { signature: 0x02014b50, size: 46, name: "a record of the zip directory" };
const END_RECORD = { signature: 0x06054b50, size: 22, name: "the zip end record" };
const END_LOCATOR_64 = { signature: 0x07064b50, size: 20, name: "the zip64 locator" };
const END_RECORD_64 = { signature: 0x06064b50, size: 56, name: "the zip64 end record" };
/** Stands for a value that is in the zip64 extra field. */
const SEE_ZIP64 = 0xffffffff;
const ZIP64_EXTRA_ID = 1;
const LONGEST_COMMENT = 0xffff;

export function isZip(image: Image): boolean {
  return image.size >= 4 && image.fields(0, 4, LOCAL_HEADER.name).getUint32(0, true) === LOCAL_HEADER.signature;
}

function readRecord(image: Image, offset: number, kind: typeof LOCAL_HEADER): DataView {
  const record = image.fields(offset, kind.size, kind.name);
  if (record.getUint32(0, true) !== kind.signature) throw damaged(`${kind.name} is not at offset ${offset}`);
  return record;
}

function readSize(view: DataView, offset: number): number {
  return view.getUint32(offset, true) + view.getUint32(offset + 4, true) * 2 ** 32;
}

function findDirectory(image: Image): { offset: number; count: number } {
  const tailLength = Math.min(image.size, END_LOCATOR_64.size + END_RECORD.size + LONGEST_COMMENT);
  const tail = image.fields(image.size - tailLength, tailLength, END_RECORD.name);
  let end = tailLength - END_RECORD.size;
  while (end >= 0 && tail.getUint32(end, true) !== END_RECORD.signature) end--;
  if (end < 0) throw damaged(`its ${image.size} bytes do not end with a zip directory`);

  const locator = end - END_LOCATOR_64.size;
  if (locator < 0 || tail.getUint32(locator, true) !== END_LOCATOR_64.signature) {
    return { offset: tail.getUint32(end + 16, true), count: tail.getUint16(end + 10, true) };
  }
  const record = readRecord(image, readSize(tail, locator + 8), END_RECORD_64);
  return { offset: readSize(record, 48), count: readSize(record, 32) };
}

/** Replaces each of `values` that did not fit in 32 bits. The extra field holds just those, in the same order. */
function widen(values: readonly number[], extra: DataView): number[] {
  let position = 0;
  while (position + 4 <= extra.byteLength && extra.getUint16(position, true) !== ZIP64_EXTRA_ID) {
    position += 4 + extra.getUint16(position + 2, true);
  }
  position += 4;
  return values.map((value) => {
    if (value !== SEE_ZIP64) return value;
    if (position + 8 > extra.byteLength) throw damaged(`${DIRECTORY_RECORD.name} lacks its 64-bit sizes`);
    position += 8;
    return readSize(extra, position - 8);
  });
}

function readEntry(image: Image, position: number): { entry: ZipEntry; next: number } {
  const record = readRecord(image, position, DIRECTORY_RECORD);
  const nameAt = position + DIRECTORY_RECORD.size;
  const extraAt = nameAt + record.getUint16(28, true);
  const commentAt = extraAt + record.getUint16(30, true);
  const name = Buffer.from(image.window(nameAt, extraAt - nameAt, DIRECTORY_RECORD.name)).toString("utf8", 0, 200);
  if (record.getUint16(10, true) !== 0) {
    const problem = `expected a module, whose zip entries are stored as they are, but "${name}" is compressed`;
    throw new RtError("INVALID_ARGUMENT", `${problem}; if this archive holds a .vmfb, unzip it first`);
  }
  const [length, , headerAt] = widen(
    [record.getUint32(24, true), record.getUint32(20, true), record.getUint32(42, true)],
    image.fields(extraAt, commentAt - extraAt, DIRECTORY_RECORD.name),
  );
  const header = readRecord(image, headerAt, LOCAL_HEADER);
  const offset = headerAt + LOCAL_HEADER.size + header.getUint16(26, true) + header.getUint16(28, true);
  return {
    entry: { name, offset, length, checksum: record.getUint32(16, true) },
    next: commentAt + record.getUint16(32, true),
  };
}

/** At least one entry, in the order of the file, none overlapping another. */
export function readEntries(image: Image): ZipEntry[] {
  const directory = findDirectory(image);
  const entries: ZipEntry[] = [];
  for (let position = directory.offset, taken = 0; entries.length < directory.count;) {
    const { entry, next } = readEntry(image, position);
    if (entry.offset <= taken || entry.offset + entry.length > directory.offset) {
      throw damaged(`the zip entry "${entry.name}" overlaps its neighbour`);
    }
    entries.push(entry);
    taken = entry.offset + entry.length;
    position = next;
  }
  if (entries.length === 0) throw damaged("its zip directory is empty");
  return entries;
}

export function checkChecksum(entry: ZipEntry, actual: number): void {
  if (actual === entry.checksum) return;
  const [expected, found] = [entry.checksum, actual].map((checksum) => checksum.toString(16).padStart(8, "0"));
  throw damaged(`the CRC-32 checksum of "${entry.name}" should be ${expected}, but is ${found}`);
}
