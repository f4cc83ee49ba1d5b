import type { NativeBytes } from "@rt/base/internal";
import type { HalBuffer } from "@rt/hal/internal";
import { VmBuffer } from "@rt/vm/kit";
import { vmvxAddon } from "../vmvx/native.ts";

/** Keeps the memory of each view alive for as long as the view is, should nobody release its storage. */
const owners = new WeakMap<ArrayBuffer, NativeBytes>();

/**
 * A hal buffer's memory as a `!vm.buffer`. Its view is detached on release: one that kept the memory alive by itself
 * would do so until the event loop turns, which a loop of synchronous calls never lets it.
 */
export class Storage extends VmBuffer {
  readonly buffer: HalBuffer;

  private constructor(buffer: HalBuffer, memory: NativeBytes) {
    const view = vmvxAddon.borrowView(memory.id);
    owners.set(view, memory);
    super(new Uint8Array(view), isWritable(buffer), { owner: memory, offset: 0 });
    this.buffer = buffer.retain();
  }

  /** Makes its own reference to `buffer`. */
  static of(buffer: HalBuffer): Storage {
    const memory = buffer.map();
    try {
      return new Storage(buffer, memory);
    } finally {
      memory.release();
    }
  }

  protected override destroy(): void {
    vmvxAddon.detachView(this.bytes.buffer as ArrayBuffer);
    super.destroy();
    this.buffer.release();
  }
}

function isWritable(buffer: HalBuffer): boolean {
  try {
    buffer.checkWritable();
    return true;
  } catch {
    return false;
  }
}
