import { checkArray, checkRange, checkSize, invalidArgument, RtError } from "./errors.ts";
import { addon } from "./native.ts";
import { Handle } from "./resource.ts";
import { Shared } from "./shared.ts";
import { Slot } from "./slot.ts";

/** A block of native memory, 64-byte aligned, together with whatever owns it. */
export class NativeBytes extends Shared {
  readonly byteLength: number;
  private slot: Slot | undefined;

  /** Takes over a slot that holds an `rt_bytes`. */
  constructor(slot: Slot, byteLength: number) {
    super();
    this.slot = slot;
    this.byteLength = byteLength;
  }

  static allocate(byteLength: number): NativeBytes {
    const slot = Slot.take();
    addon.allocateBytes(slot.id, checkSize("byteLength", byteLength));
    return new NativeBytes(slot, byteLength);
  }

  static copyOf(source: ArrayBufferView): NativeBytes {
    checkArray("the bytes to copy", source);
    const bytes = NativeBytes.allocate(source.byteLength);
    if (source.byteLength > 0) bytes.view().set(new Uint8Array(source.buffer, source.byteOffset, source.byteLength));
    return bytes;
  }

  /** Writes to the mapping never reach the file. */
  static mapFile(path: string): NativeBytes {
    if (typeof path !== "string" || path.includes("\0")) throw invalidArgument("path", "a file's path", path);
    const slot = Slot.take();
    return new NativeBytes(slot, addon.mapFile(slot.id, path));
  }

  /** For a mapped file: another mapping of it, which shares no write with this one. */
  remap(): NativeBytes {
    const slot = Slot.take();
    addon.remapFile(this.id, slot.id);
    return new NativeBytes(slot, this.byteLength);
  }

  /** For a mapped file: fills `target` from the file, without making the mapping resident. */
  readInto(target: Uint8Array, offset: number): void {
    addon.readFileBytes(this.id, offset, target);
  }

  /** The number by which native functions find these bytes. */
  get id(): number {
    if (!this.slot) throw new RtError("FAILED_PRECONDITION", "these bytes were used after their release");
    return this.slot.id;
  }

  /** A window with no copy. It keeps the memory alive until it is collected, so keep it off hot paths. */
  view(offset: number = 0, length: number = this.byteLength - offset): Uint8Array {
    checkRange("the bytes", offset, length, this.byteLength);
    return length === 0 ? new Uint8Array(0) : new Uint8Array(addon.viewBytes(this.id, offset, length));
  }

  /** A file that is cut short while mapped reads as zeros. Call this after reading, to learn of it as DATA_LOSS. */
  checkIntact(): void {
    addon.checkBytes(this.id);
  }

  protected override destroy(): void {
    this.slot?.free();
    this.slot = undefined;
  }
}

/** Native memory and its owner as one value: the only form in which foreign memory crosses from one layer to another. */
export class OwnedBytes extends Handle<NativeBytes> {
  /** Zeroed, and 64-byte aligned. */
  static allocate(byteLength: number): OwnedBytes {
    return new OwnedBytes(NativeBytes.allocate(byteLength));
  }

  static copyOf(source: ArrayBufferView): OwnedBytes {
    return new OwnedBytes(NativeBytes.copyOf(source));
  }

  static mapFile(path: string): OwnedBytes {
    return new OwnedBytes(NativeBytes.mapFile(path));
  }

  get byteLength(): number {
    return this.target.byteLength;
  }

  /** A window with no copy, which stays valid after `dispose()`. */
  view(offset?: number, length?: number): Uint8Array {
    return this.target.view(offset, length);
  }
}

/** A compiled module with the parameter files that belong to it, as a compiler gives it and `load` takes it. */
export interface CompiledSource {
  /** A new reference to the module's bytes. */
  map(): OwnedBytes;
  /** Paths by scope. */
  readonly parameters?: Readonly<Record<string, readonly string[]>>;
}
