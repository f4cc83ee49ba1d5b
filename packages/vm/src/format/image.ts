import { closeSync, fstatSync, openSync, readFileSync, readSync } from "node:fs";
import { invalidArgument, NativeBytes, toRtError } from "@rt/base/internal";
import { damaged } from "./errors.ts";

/** Node 20's typed arrays stop at 2^32 elements. */
export const LARGEST_WINDOW: number = 2 ** 32 - 1;

/** Up to this size a file is read, so that nothing done to it later can reach the module. */
const LARGEST_FILE_TO_READ = 16 << 20;

/** The bytes of a module's file, of any size. It borrows their owner. */
export class Image {
  readonly owner: NativeBytes;
  readonly size: number;
  private readonly whole: Uint8Array | undefined;

  constructor(owner: NativeBytes) {
    this.owner = owner;
    this.size = owner.byteLength;
    this.whole = this.size <= LARGEST_WINDOW ? owner.view() : undefined;
  }

  /** `what` names the bytes where they are not there. */
  window(offset: number, length: number, what: string): Uint8Array {
    if (offset < 0 || offset + length > this.size) {
      throw damaged(`${what} needs ${length} bytes at offset ${offset}, but the file has ${this.size}`);
    }
    return this.whole ? this.whole.subarray(offset, offset + length) : this.owner.view(offset, length);
  }

  fields(offset: number, length: number, what: string): DataView {
    const bytes = this.window(offset, length, what);
    return new DataView(bytes.buffer, bytes.byteOffset, length);
  }
}

function readInto(descriptor: number, size: number): NativeBytes {
  const bytes = NativeBytes.allocate(size);
  try {
    const view = bytes.view();
    for (let filled = 0; filled < size;) {
      const count = readSync(descriptor, view, filled, size - filled, filled);
      if (count === 0) throw damaged(`the file shrank from ${size} to ${filled} bytes while it was read`);
      filled += count;
    }
    return bytes;
  } catch (error) {
    bytes.release();
    throw error;
  }
}

export function loadFile(path: string): NativeBytes {
  if (typeof path !== "string" || path.includes("\0")) throw invalidArgument("path", "a file's path", path);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const status = fstatSync(descriptor);
    if (!status.isFile()) return NativeBytes.copyOf(readFileSync(descriptor));
    return status.size > LARGEST_FILE_TO_READ ? NativeBytes.mapFile(path) : readInto(descriptor, status.size);
  } catch (error) {
    throw toRtError(error).withContext(`while loading ${path}`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
