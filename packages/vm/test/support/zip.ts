import { gzipSync } from "node:zlib";

/** From the trailer of a gzip file. */
function crc32(data: Uint8Array): number {
  const packed = gzipSync(data, { level: 0 });
  return packed.readUInt32LE(packed.length - 8);
}

/** Fields of 2, 4 or 8 bytes, as `[size, value]`. */
function record(...fields: (readonly [size: number, value: number])[]): Buffer {
  return Buffer.concat(fields.map(([size, value]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, size)));
}

export interface Entry {
  readonly name: string;
  readonly data: Uint8Array;
  /** Where its data starts in the file. */
  readonly offset: number;
  readonly method?: number;
}

/** The pieces of a zip file with their offsets. Zeros go between them. It is a zip64 file only if it has to be. */
export function zipPieces(entries: readonly Entry[]): [offset: number, bytes: Uint8Array][] {
  const start = Math.max(...entries.map(({ offset, data }) => offset + data.length));
  const isWide = start >= 0xffffffff;
  const pieces: [number, Uint8Array][] = [];
  const records = entries.map(({ name, data, offset, method = 0 }) => {
    const headerAt = offset - 30 - name.length;
    const shared = record(
      [2, 45],
      [2, 0],
      [2, method],
      [4, 0],
      [4, crc32(data)],
      [4, data.length],
      [4, data.length],
      [2, name.length],
    );
    pieces.push([headerAt, Buffer.concat([record([4, 0x04034b50]), shared, record([2, 0]), Buffer.from(name), data])]);
    const extra = isWide ? record([2, 1], [2, 8], [8, headerAt]) : record();
    const tail = record([2, extra.length], [2, 0], [8, 0], [4, isWide ? 0xffffffff : headerAt]);
    return Buffer.concat([record([4, 0x02014b50], [2, 45]), shared, tail, Buffer.from(name), extra]);
  });
  const directory = Buffer.concat(records);
  const count = entries.length;
  const end64 = record(
    [4, 0x06064b50],
    [8, 44],
    [4, 45],
    [8, 0],
    [8, count],
    [8, count],
    [8, directory.length],
    [8, start],
  );
  const locator = record([4, 0x07064b50], [4, 0], [8, start + directory.length], [4, 1]);
  const end = record(
    [4, 0x06054b50],
    [4, 0],
    [2, count],
    [2, count],
    [4, directory.length],
    [4, isWide ? 0xffffffff : start],
    [2, 0],
  );
  return [...pieces, [start, Buffer.concat(isWide ? [directory, end64, locator, end] : [directory, end])]];
}

export function zip(entries: readonly Entry[]): Uint8Array {
  const pieces = zipPieces(entries);
  const file = new Uint8Array(Math.max(...pieces.map(([offset, bytes]) => offset + bytes.length)));
  for (const [offset, bytes] of pieces) file.set(bytes, offset);
  return file;
}
