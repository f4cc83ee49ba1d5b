import { RtError } from "@rt/base";
import { checkRange, checkSize, NativeBytes, Slot } from "@rt/base/internal";
import * as native from "../native.ts";
import { type HalDevice, hostMemory } from "./device.ts";
import { NativeObject } from "./native-object.ts";

/** `rt_memory_kind` of rt/driver.h. */
export const MemoryKind = { device: 0, staging: 1 } as const;
export type MemoryKind = (typeof MemoryKind)[keyof typeof MemoryKind];

/** The length that stands for "up to the end". */
export const WHOLE_BUFFER = -1;

/** An array of wider elements can have more bytes than Node 20's Uint8Array can. */
const MAX_BYTES_AT_ONCE = 2 ** 30;

/** A range of an allocation. The buffer that was allocated is the `root` of those cut from it. */
export class HalBuffer extends NativeObject {
  readonly root: HalBuffer;
  /** From the start of the root. */
  readonly offset: number;
  readonly byteLength: number;
  /** This and the fields below are set only on `root`, the buffer that owns the memory. With no device, that is the host's. */
  private owner: HalDevice | undefined = undefined;
  private immutable = false;
  /** Of a constant from `overPages`. */
  private pages: NativeBytes | undefined = undefined;
  /** Whether a queued deallocation frees it. That ends when a caller gets hold of it. */
  transient: boolean = false;
  /** How many owners the program has declared, with `preserve` and `discard`. */
  preserveCount: number = 1;

  private constructor(slot: Slot | undefined, root: HalBuffer | undefined, offset: number, byteLength: number) {
    super(slot);
    this.root = root?.retain() ?? this;
    this.offset = offset;
    this.byteLength = byteLength;
  }

  /** The content is undefined. With `later`, the memory comes only when a queued `alloca` reaches the buffer. */
  static allocate(
    device: HalDevice | undefined,
    byteLength: number,
    kind: MemoryKind = MemoryKind.device,
    later: boolean = false,
  ): HalBuffer {
    const slot = Slot.take();
    native.allocate(slot.id, (device ?? hostMemory).id, kind, checkSize("the buffer's length", byteLength), later);
    const buffer = new HalBuffer(slot, undefined, 0, byteLength);
    buffer.owner = device?.retain();
    return buffer;
  }

  /**
   * Host memory with no copy, which the buffer keeps alive. Kernels expect `offset` to be a multiple of 64. Where an
   * immutable one maps a file, copies read the file, so that its pages are not resident beside the copy.
   */
  static wrap(bytes: NativeBytes, offset: number, byteLength: number, immutable: boolean = false): HalBuffer {
    checkRange("the wrapped bytes", offset, byteLength, bytes.byteLength);
    const slot = Slot.take();
    native.wrapBytes(slot.id, hostMemory.id, bytes.id, offset, byteLength, immutable);
    const buffer = new HalBuffer(slot, undefined, 0, byteLength);
    buffer.immutable = immutable;
    return buffer;
  }

  /** A constant, which can be written until `seal`. */
  static overPages(device: HalDevice, pages: NativeBytes, offset: number, byteLength: number): HalBuffer {
    const buffer = HalBuffer.wrap(pages, offset, byteLength);
    buffer.owner = device.retain();
    buffer.pages = pages.retain();
    return buffer;
  }

  static copyOf(device: HalDevice | undefined, bytes: ArrayBufferView): HalBuffer {
    const buffer = HalBuffer.allocate(device, bytes.byteLength);
    try {
      buffer.write(0, bytes);
    } catch (error) {
      buffer.release();
      throw error;
    }
    return buffer;
  }

  override get typeName(): string {
    return "hal.buffer";
  }

  /** The root's slot: add `offset` to every offset that goes with it. */
  override get id(): number {
    return this.root === this ? super.id : this.root.id;
  }

  get device(): HalDevice | undefined {
    return this.root.owner;
  }

  /** Checks a range, and gives its length. */
  lengthOf(offset: number, length: number): number {
    const resolved = length === WHOLE_BUFFER ? Math.max(this.byteLength - offset, 0) : length;
    checkRange("the buffer", offset, resolved, this.byteLength);
    return resolved;
  }

  /** Refuses all later writes to a root. Unlike with an immutable `wrap`, copies still read its memory and not its file. */
  seal(): this {
    native.makeImmutable(this.id);
    this.immutable = true;
    this.pages?.seal();
    return this;
  }

  checkWritable(): void {
    if (this.root.immutable) throw new RtError("PERMISSION_DENIED", "the buffer is a constant, and cannot be written");
  }

  subspan(offset: number, length: number): HalBuffer {
    const resolved = this.lengthOf(offset, length);
    if (resolved === this.byteLength) return this.retain();
    return new HalBuffer(undefined, this.root, this.offset + offset, resolved);
  }

  /** This and the other host accesses are not ordered with queued work. */
  read(offset: number, target: ArrayBufferView): void {
    this.copyInParts(offset, target, native.read);
  }

  write(offset: number, source: ArrayBufferView): void {
    this.checkWritable();
    this.copyInParts(offset, source, native.write);
  }

  /** Up to 4 bytes, as an i32. */
  load(offset: number, length: number): number {
    checkRange("the buffer", offset, length, this.byteLength);
    return native.load(this.id, this.offset + offset, length);
  }

  /** The memory itself, where the host can reach it. It outlives the buffer, and its deallocation too. */
  map(): NativeBytes {
    const slot = Slot.take();
    native.map(slot.id, this.id, this.offset, this.byteLength);
    return new NativeBytes(slot, this.byteLength);
  }

  /** Moves the whole allocation to `device` where kernels there could not reach it, so that it stays there between calls. */
  bringTo(device: HalDevice): void {
    const { root } = this;
    if (root.owner === device || (device.sharesHostMemory && (root.owner?.sharesHostMemory ?? true))) return;
    const slot = Slot.take();
    if (!native.relocate(slot.id, root.id, device.id)) return slot.free();
    root.slot?.free();
    root.owner?.release();
    root.slot = slot;
    root.owner = device.retain();
  }

  private copyInParts(offset: number, array: ArrayBufferView, copy: typeof native.read): void {
    const { buffer, byteOffset, byteLength } = array;
    checkRange("the buffer", offset, byteLength, this.byteLength);
    let done = 0;
    do {
      const part = new Uint8Array(buffer, byteOffset + done, Math.min(byteLength - done, MAX_BYTES_AT_ONCE));
      copy(this.id, this.offset + offset + done, part);
      done += part.length;
    } while (done < byteLength);
  }

  protected override destroy(): void {
    super.destroy();
    this.pages?.release();
    if (this.root === this) this.owner?.release();
    else this.root.release();
  }
}
