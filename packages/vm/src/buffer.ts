import { RtError } from "@rt/base";
import { checkRange, checkSize, invalidArgument, type NativeBytes } from "@rt/base/internal";
import { overLimit } from "./format/errors.ts";
import { LIMITS } from "./limits.ts";
import { Ref, VmObject } from "./ref.ts";

/** The limit of Node 20. */
const MAX_ARRAY_LENGTH = 2 ** 32 - 1;

/** Where a buffer lies in native memory. */
export interface NativeRange {
  readonly owner: NativeBytes;
  readonly offset: number;
  /** Needed only where the buffer gets no array, or is too long for one. */
  readonly length?: number;
}

/** `!vm.buffer`: bytes that the host program can read, such as a string, a constant or an executable. */
export class VmBuffer extends VmObject {
  readonly mutable: boolean;
  /** Set for a module's constants, which a device can then use with no copy. */
  readonly native: NativeRange | undefined;
  private array: Uint8Array | undefined;
  private decoded: string | undefined = undefined;
  private view: DataView | undefined = undefined;

  /** Makes its own reference to the owner of `native`. Where that has a length, `bytes` may be left to be made from it. */
  constructor(bytes: Uint8Array | undefined, mutable: boolean, native?: NativeRange) {
    super();
    const isLazy = bytes === undefined && native?.length !== undefined;
    if (!isLazy && !(bytes instanceof Uint8Array)) throw invalidArgument("bytes", "a Uint8Array", bytes);
    this.array = bytes;
    this.mutable = mutable;
    this.native = native;
    native?.owner.retain();
  }

  /** Zeroed and mutable. */
  static allocate(byteLength: number): VmBuffer {
    if (byteLength > LIMITS.bufferBytes) throw overLimit("bytes in a vm.buffer", byteLength, LIMITS.bufferBytes);
    try {
      return new VmBuffer(new Uint8Array(byteLength), true);
    } catch (cause) {
      throw new RtError("RESOURCE_EXHAUSTED", `there is no memory for a vm.buffer of ${byteLength} bytes`, { cause });
    }
  }

  override get typeName(): string {
    return "vm.buffer";
  }

  /** Of a constant of 4 GiB or more, only the start. */
  get bytes(): Uint8Array {
    return (this.array ??= this.window(0, Math.min(this.byteLength, MAX_ARRAY_LENGTH)));
  }

  get byteLength(): number {
    return this.native?.length ?? this.bytes.length;
  }

  /** The same memory as `bytes`. */
  get data(): DataView {
    return (this.view ??= new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length));
  }

  get text(): string {
    if (this.mutable) return new TextDecoder().decode(this.bytes);
    return (this.decoded ??= new TextDecoder().decode(this.bytes));
  }

  checkMutable(): void {
    if (!this.mutable) throw new RtError("PERMISSION_DENIED", "this vm.buffer is read-only; write to a clone of it");
  }

  /** A range of the bytes, with no copy. */
  window(offset: number, length: number): Uint8Array {
    checkRange("the vm.buffer", offset, length, this.byteLength);
    if (!this.native || (this.array && offset + length <= this.array.length))
      return this.bytes.subarray(offset, offset + length);
    return this.native.owner.viewOrCopy(this.native.offset + offset, length);
  }

  override toHandle(): BufferRef {
    return new BufferRef(this);
  }

  protected override destroy(): void {
    this.native?.owner.release();
  }
}

function bytesOf(source: ArrayBufferView | string): Uint8Array {
  if (typeof source === "string") return Buffer.from(source);
  if (!ArrayBuffer.isView(source)) throw invalidArgument("source", "a typed array or a string", source);
  // A view of a transferred ArrayBuffer has no bytes, and cannot be viewed again.
  if (source.byteLength === 0) return new Uint8Array(0);
  return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
}

/** A caller's reference to a `!vm.buffer`. */
export class BufferRef extends Ref<VmBuffer> {
  /** Zeroed. */
  static allocate(byteLength: number): BufferRef {
    return VmBuffer.allocate(checkSize("byteLength", byteLength)).toHandle();
  }

  /** A copy of the bytes, or of a string as UTF-8. */
  static from(source: ArrayBufferView | string): BufferRef {
    const bytes = bytesOf(source);
    const buffer = VmBuffer.allocate(bytes.length);
    buffer.bytes.set(bytes);
    return buffer.toHandle();
  }

  get byteLength(): number {
    return this.target.byteLength;
  }

  /** False for a constant of a module. */
  get mutable(): boolean {
    return this.target.mutable;
  }

  /** A copy. */
  read(offset: number = 0, length: number = Math.max(0, this.byteLength - offset)): Uint8Array {
    const copy = new Uint8Array(this.target.window(offset, length));
    this.target.native?.owner.checkIntact();
    return copy;
  }

  /** The bytes as UTF-8. */
  text(): string {
    return new TextDecoder().decode(this.read());
  }

  write(source: ArrayBufferView | string, offset: number = 0): void {
    const bytes = bytesOf(source);
    this.target.checkMutable();
    this.target.window(offset, bytes.length).set(bytes);
  }
}
