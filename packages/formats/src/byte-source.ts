import { closeSync, fstatSync, openSync, readFileSync, readSync, writeSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { RtError } from "@rt/base";
import { describeContent, invalidArgument, toRtError } from "@rt/base/internal";

/** Node reads and writes less than 2 GiB in a call. */
const MAX_BYTES_PER_CALL = 1 << 30;

/** Bytes that a parser reads by position. */
export interface ByteSource {
  readonly size: number;
  /** Fills `target`. The range must lie within `size`. */
  readInto(target: Uint8Array, position: number): void;
}

export function memorySource(bytes: Uint8Array): ByteSource {
  return {
    size: bytes.length,
    readInto: (target, position) => target.set(bytes.subarray(position, position + target.length)),
  };
}

/** Borrows `descriptor`. */
function descriptorSource(descriptor: number, size: number): ByteSource {
  return {
    size,
    readInto(target, position) {
      for (let done = 0; done < target.length;) {
        const length = Math.min(target.length - done, MAX_BYTES_PER_CALL);
        const count = readSync(descriptor, target.subarray(done, done + length), 0, length, position + done);
        if (count === 0) throw new RtError("DATA_LOSS", `the file has been cut short: it had ${size} bytes`);
        done += count;
      }
    },
  };
}

/** Runs `use` on a file, or on all that a pipe gives. Its errors name the path. */
export function withFile<T>(path: string, use: (source: ByteSource) => T): T {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const status = fstatSync(descriptor);
    if (status.isDirectory()) throw new RtError("INVALID_ARGUMENT", "expected a file, but got a folder");
    return use(status.isFIFO() ? memorySource(readFileSync(descriptor)) : descriptorSource(descriptor, status.size));
  } catch (error) {
    throw toRtError(error).withContext(`while reading ${path}`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function checkWithin(source: ByteSource, position: number, length: number, what: string): void {
  if (position + length <= source.size) return;
  throw new RtError(
    "DATA_LOSS",
    `the file is cut short or damaged: ${what} needs ${length} bytes at offset ${position}, but the file has ${source.size}`,
  );
}

export function readBytes(source: ByteSource, position: number, length: number, what: string): Buffer {
  checkWithin(source, position, length, what);
  const bytes = Buffer.allocUnsafeSlow(length);
  source.readInto(bytes, position);
  return bytes;
}

/** Up to 4 KiB from `position`, enough to tell what a file is. */
export function readHead(source: ByteSource, position: number = 0): Buffer {
  return readBytes(source, position, Math.min(4096, source.size - position), "the start");
}

export function wrongContent(expected: string, head: Uint8Array): RtError {
  return new RtError("INVALID_ARGUMENT", `expected ${expected}, but got ${describeContent(head)}`);
}

export function damaged(reason: string): RtError {
  return new RtError("DATA_LOSS", `the file is damaged: ${reason}`);
}

/** Writes at `position`, or at the descriptor's own where that is null. */
export function writeBytes(descriptor: number, bytes: Uint8Array, position: number | null): void {
  for (let done = 0; done < bytes.length;) {
    const part = bytes.subarray(done, done + MAX_BYTES_PER_CALL);
    done += writeSync(descriptor, part, 0, part.length, position === null ? null : position + done);
  }
}

/** A path from a path, a file URL, or the text of one. */
export function toPath(location: unknown): string {
  try {
    const isUrl = location instanceof URL || (typeof location === "string" && location.startsWith("file://"));
    const path = isUrl ? fileURLToPath(location) : location;
    if (typeof path === "string" && path !== "" && !path.includes("\0")) return path;
  } catch {
    // A URL that names no local file gets the message below.
  }
  throw invalidArgument("path", "a file's path or file URL", location instanceof URL ? location.href : location);
}

export function alignUp(value: number, alignment: number): number {
  return Math.ceil(value / alignment) * alignment;
}
