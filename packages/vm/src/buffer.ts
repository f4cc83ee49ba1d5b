import type { NativeBytes } from "@rt/base/internal";
import { VmObject } from "./ref.ts";

/** Where a buffer lies in native memory. */
export interface NativeRange {
  readonly owner: NativeBytes;
  readonly offset: number;
}

/** `!vm.buffer`: bytes that the host program can read, such as a string, a constant or an executable. */
export class VmBuffer extends VmObject {
  readonly bytes: Uint8Array;
  readonly mutable: boolean;
  /** Set for a module's constants, which a device can then use with no copy. */
  readonly native: NativeRange | undefined;
  private decoded: string | undefined;

  /** Makes its own reference to the owner of `native`. */
  constructor(bytes: Uint8Array, mutable: boolean, native?: NativeRange) {
    super();
    this.bytes = bytes;
    this.mutable = mutable;
    this.native = native;
    native?.owner.retain();
  }

  override get typeName(): string {
    return "vm.buffer";
  }

  get text(): string {
    if (this.mutable) return new TextDecoder().decode(this.bytes);
    return (this.decoded ??= new TextDecoder().decode(this.bytes));
  }

  protected override destroy(): void {
    this.native?.owner.release();
  }
}
