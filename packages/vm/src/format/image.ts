import type { NativeBytes } from "@rt/base/internal";
import { damaged } from "./errors.ts";

/**
 * Only an image or a constant up to this size gets a view before anything reads it. A view keeps the whole image until it is
 * collected, and its length counts towards the next full collection.
 */
export const MAX_EAGER_VIEW: number = 256 << 10;

/** The bytes of a module's file, of any size. It borrows their owner. */
export class Image {
  readonly owner: NativeBytes;
  readonly size: number;
  private readonly whole: Uint8Array | undefined;

  constructor(owner: NativeBytes) {
    this.owner = owner;
    this.size = owner.byteLength;
    this.whole = this.size <= MAX_EAGER_VIEW ? owner.viewOrCopy(0, this.size) : undefined;
  }

  /** `what` names the bytes where they are not there. */
  window(offset: number, length: number, what: string): Uint8Array {
    if (offset < 0 || offset + length > this.size) {
      throw damaged(`${what} needs ${length} bytes at offset ${offset}, but the file has ${this.size}`);
    }
    return this.whole ? this.whole.subarray(offset, offset + length) : this.owner.viewOrCopy(offset, length);
  }

  fields(offset: number, length: number, what: string): DataView {
    const bytes = this.window(offset, length, what);
    return new DataView(bytes.buffer, bytes.byteOffset, length);
  }
}
