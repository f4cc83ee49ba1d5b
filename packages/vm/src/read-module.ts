// From a file or bytes to a verified program. Its image is read-only, so that no kernel can change a constant.
import { readFileSync, statSync } from "node:fs";
import { invalidArgument, NativeBytes } from "@rt/base/internal";
import { Image } from "./format/image.ts";
import { checkChecksum, isZip, readEntries } from "./format/zip.ts";
import { addon } from "./native.ts";
import { Program } from "./program.ts";

/** Up to this size a file is copied, so that nothing done to it later can reach the module. */
const MAX_COPIED_FILE_BYTES = 16 << 20;
/** Up to this size, copying or checking an image takes less time than a slice of the event loop. */
const MAX_ON_LOOP_BYTES = 512 << 10;

/** Where an image comes from. It owns one reference to `bytes`. */
export interface ImageSource {
  readonly bytes: NativeBytes;
  /** Whether the image is a copy of them. */
  readonly isCopied: boolean;
}

export function arraySource(array: ArrayBufferView): ImageSource {
  const bytes = NativeBytes.copyOf(array, NativeBytes.allocatePages);
  bytes.seal();
  return { bytes, isCopied: false };
}

export function fileSource(path: string): ImageSource {
  if (typeof path !== "string" || path.includes("\0")) throw invalidArgument("path", "a file's path", path);
  if (!statSync(path).isFile()) return arraySource(readFileSync(path));
  const bytes = NativeBytes.mapFile(path, { readOnly: true });
  return { bytes, isCopied: bytes.byteLength <= MAX_COPIED_FILE_BYTES };
}

/** For bytes that the caller can still write to. */
export function ownedSource(bytes: NativeBytes): ImageSource {
  return bytes.equalsFile ? { bytes: bytes.remap(), isCopied: false } : { bytes: bytes.retain(), isCopied: true };
}

/** Yields the outcome of each native step, which with `offLoop` is a promise, and is resumed with its value. */
function* steps(source: ImageSource, verifyChecksums: boolean, offLoop: boolean): Generator<unknown, Program, unknown> {
  let owner = source.bytes;
  try {
    if (source.isCopied) {
      owner = NativeBytes.allocatePages(source.bytes.byteLength);
      yield addon.copy(source.bytes.id, owner.id, offLoop);
      owner.seal();
    }
    const image = new Image(owner);
    if (verifyChecksums && isZip(image)) {
      const entries = readEntries(image);
      const parts = Float64Array.from(entries.flatMap(({ offset, length }) => [offset, length]));
      const checksums = (yield addon.checksum(owner.id, parts, offLoop)) as number[];
      entries.forEach((entry, index) => checkChecksum(entry, checksums[index]));
    }
    return new Program(image);
  } catch (error) {
    // A mapped file that was cut short reads as zeros, and that is the better explanation of any failure.
    owner.checkIntact();
    throw error;
  } finally {
    if (owner !== source.bytes) owner.release();
    source.bytes.release();
  }
}

export function readProgramSync(source: ImageSource, verifyChecksums: boolean): Program {
  const reading = steps(source, verifyChecksums, false);
  let step = reading.next();
  while (!step.done) step = reading.next(step.value);
  return step.value;
}

export async function readProgram(source: ImageSource, verifyChecksums: boolean): Promise<Program> {
  if (source.bytes.byteLength <= MAX_ON_LOOP_BYTES) return readProgramSync(source, verifyChecksums);
  const reading = steps(source, verifyChecksums, true);
  let step = reading.next();
  while (!step.done) {
    step = await (step.value as Promise<unknown>).then(
      (value) => reading.next(value),
      (error: unknown) => reading.throw(error),
    );
  }
  return step.value;
}
