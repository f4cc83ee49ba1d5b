import { checkArray, checkRange, checkSize, invalidArgument, RtError } from "./errors.ts";
import { addon } from "./native.ts";
import { Handle } from "./resource.ts";
import { Shared } from "./shared.ts";
import { Slot } from "./slot.ts";

/** An array of wider elements can have more bytes than Node 20's Uint8Array can. */
const MAX_COPIED_PART = 16 << 20;
const MAX_BYTES_AT_ONCE = 2 ** 30;

function noViews(what: string, remedy: string): RtError {
  const reason = "needs arrays over native memory, which Electron's memory cage forbids";
  return new RtError("UNIMPLEMENTED", `${what} ${reason}; ${remedy}, or run rt in a child process of plain Node`);
}

/** Throws where JavaScript cannot be given native memory with no copy. */
export function requireViews(what: string, remedy: string): void {
  if (!addon.hasViews()) throw noViews(what, remedy);
}

/** A block of native memory, 64-byte aligned, together with whatever owns it. */
export class NativeBytes extends Shared {
  readonly byteLength: number;
  /** It maps a file, and no caller has had a view through which to change it. */
  equalsFile: boolean = false;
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

  /** Zeroed memory for constants, which is filled and then sealed. */
  static allocatePages(byteLength: number): NativeBytes {
    const slot = Slot.take();
    addon.allocatePages(slot.id, checkSize("byteLength", byteLength));
    return new NativeBytes(slot, byteLength);
  }

  static copyOf(
    source: ArrayBufferView,
    allocate: (byteLength: number) => NativeBytes = NativeBytes.allocate,
  ): NativeBytes {
    checkArray("the bytes to copy", source);
    const { buffer, byteOffset, byteLength } = source;
    const bytes = allocate(byteLength);
    for (let done = 0; done < byteLength; done += MAX_BYTES_AT_ONCE) {
      const length = Math.min(byteLength - done, MAX_BYTES_AT_ONCE);
      addon.writeBytes(bytes.id, done, new Uint8Array(buffer, byteOffset + done, length));
    }
    return bytes;
  }

  /** Writes to the mapping never reach the file. */
  static mapFile(path: string, { readOnly = false }: { readonly readOnly?: boolean } = {}): NativeBytes {
    if (typeof path !== "string" || path.includes("\0")) throw invalidArgument("path", "a file's path", path);
    const slot = Slot.take();
    const mapping = new NativeBytes(slot, addon.mapFile(slot.id, path, !readOnly));
    mapping.equalsFile = true;
    return mapping;
  }

  /** For a mapped file: another mapping of it, which is read-only. */
  remap(): NativeBytes {
    const slot = Slot.take();
    addon.remapFile(this.id, slot.id);
    return new NativeBytes(slot, this.byteLength);
  }

  /** For pages: makes them read-only. */
  seal(): void {
    addon.sealPages(this.id);
  }

  /** A mapped file is read from the file, without making the mapping resident. */
  readInto(target: Uint8Array, offset: number): void {
    addon.readBytes(this.id, offset, target);
  }

  /** The number by which native functions find these bytes. */
  get id(): number {
    if (!this.slot) throw new RtError("FAILED_PRECONDITION", "these bytes were used after their release");
    return this.slot.id;
  }

  /** A window with no copy. It keeps the memory alive until it is collected, so keep it off hot paths. */
  view(offset: number = 0, length: number = this.byteLength - offset): Uint8Array {
    const view = this.tryView(offset, length);
    if (!view) throw noViews("view()", "read a copy instead");
    return view;
  }

  /**
   * For bytes that never change: a window, or a copy where Node allows none. A small part is copied too, since its window
   * would keep all the bytes until a collection, and give the collector no reason for one.
   */
  viewOrCopy(offset: number, length: number): Uint8Array {
    checkRange("the bytes", offset, length, this.byteLength);
    const isSmall = length < Math.min(this.byteLength / 8, MAX_COPIED_PART);
    const view = isSmall ? undefined : this.tryView(offset, length);
    if (view) return view;
    const copy = new Uint8Array(length);
    this.readInto(copy, offset);
    return copy;
  }

  private tryView(offset: number, length: number): Uint8Array | undefined {
    checkRange("the bytes", offset, length, this.byteLength);
    const memory = length === 0 ? new ArrayBuffer(0) : addon.viewBytes(this.id, offset, length);
    return memory && new Uint8Array(memory);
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
    this.target.equalsFile = false;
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
