import { checkWithin, damaged, type ByteSource } from "../byte-source.ts";

/** What every format says of a parameter. */
export interface ParameterDescription {
  readonly name: string;
  readonly byteLength: number;
  /** As MLIR names it, or a block type of .gguf such as "Q4_K". One that rt does not know is named as in "gguf:43". An .irpa file need not say. */
  readonly dtype?: string;
  /** Outermost dimension first. */
  readonly shape?: readonly number[];
  /** For a parameter that has no storage: the 1, 2, 4, 8 or 16 bytes that repeat in it. */
  readonly splat?: Uint8Array;
  /** What an .irpa file's writer noted beside it. */
  readonly metadata?: Uint8Array;
}

export interface FileEntry extends ParameterDescription {
  /** From the start of the file; 0 for a splat. */
  readonly offset: number;
}

export interface FileContents {
  readonly entries: readonly FileEntry[];
  /** What the file says of itself, in its own format's encoding, so that a copy can say it too. */
  readonly metadata?: readonly Uint8Array[];
}

/** Where a writer puts things. What lies between them is zeros. */
export interface FileLayout {
  readonly header: Uint8Array;
  /** For each parameter, its offset in the file, or undefined where the header says it all. */
  readonly offsets: readonly (number | undefined)[];
  readonly size: number;
}

/** A format of parameter files. Each has a row in table.ts. */
export interface Format {
  /** Whether a file with these first bytes, up to 4 KiB, has this format. */
  readonly matches: (head: Buffer) => boolean;
  readonly read: (source: ByteSource) => FileContents;
  /** `metadata` is what `read` gave for another file of this format. */
  readonly layOut: (
    parameters: readonly ParameterDescription[],
    options: { readonly alignment: number; readonly metadata: readonly Uint8Array[] },
  ) => FileLayout;
  readonly minAlignment?: number;
  /** Names that no parameter may have. */
  readonly reservedNames?: readonly string[];
}

/** Devices use data in place where it starts at a multiple of this. */
export const MAPPABLE_ALIGNMENT = 64;

export const SPLAT_WIDTHS: readonly number[] = [1, 2, 4, 8, 16];

export function quote(name: string): string {
  return JSON.stringify(name.length > 300 ? `${name.slice(0, 300)}...` : name);
}

/** Reads an unsigned 64-bit size or offset. */
export function readSize(bytes: Buffer, at: number): number {
  const size = bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
  if (!Number.isSafeInteger(size)) throw damaged(`it holds the size or offset ${bytes.readBigUInt64LE(at)}`);
  return size;
}

export function encodeIntegers(width: 4 | 8, ...values: readonly number[]): Buffer {
  const bytes = Buffer.alloc(width * values.length);
  values.forEach((value, index) => {
    if (width === 4) bytes.writeUInt32LE(value, 4 * index);
    else bytes.writeBigUInt64LE(BigInt(value), 8 * index);
  });
  return bytes;
}

export function checkStored(source: ByteSource, entry: FileEntry): FileEntry {
  if (entry.byteLength > 0 && entry.offset + entry.byteLength > source.size) {
    checkWithin(source, entry.offset, entry.byteLength, `the parameter ${quote(entry.name)}`);
  }
  return entry;
}

export function isSize(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `length` bytes of a splat, from `offset` in it. */
export function expandSplat(pattern: Uint8Array, offset: number, length: number): Uint8Array {
  const phased = pattern.map((_, index) => pattern[(offset + index) % pattern.length]);
  return length === 0 ? new Uint8Array(0) : new Uint8Array(Buffer.alloc(length, phased).buffer, 0, length);
}
