import { type ByteSource, checkWithin, readBytes } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import { readSize } from "./entry.ts";

/** Reads little-endian fields in order from the start of a file, whose index has no stated length. */
export class Cursor {
  position: number = 0;
  /** All of the file that has been needed so far. */
  private head: Buffer = Buffer.alloc(0);
  private readonly source: ByteSource;

  constructor(source: ByteSource) {
    this.source = source;
  }

  /** Gives the position before the move. */
  skip(length: number): number {
    const start = this.position;
    if (start + length > this.head.length) {
      checkWithin(this.source, start, length, "its index");
      checkLimit("the index's size in bytes", start + length, LIMITS.indexBytes);
      const wanted = Math.min(Math.max(4 * (start + length), 1 << 16), this.source.size, LIMITS.indexBytes);
      this.head = readBytes(this.source, 0, wanted, "its index");
    }
    this.position += length;
    return start;
  }

  uint32(): number {
    const at = this.skip(4);
    return this.head.readUInt32LE(at);
  }

  size(): number {
    const at = this.skip(8);
    return readSize(this.head, at);
  }

  /** A string after its length. */
  name(): string {
    const at = this.skip(checkLimit("a name's length", this.size(), LIMITS.nameBytes));
    return this.head.toString("utf8", at, this.position);
  }

  /** A copy of what was passed since `start`. */
  since(start: number): Uint8Array {
    return new Uint8Array(this.head.subarray(start, this.position));
  }
}
