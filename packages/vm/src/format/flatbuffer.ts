import { ByteBuffer } from "flatbuffers/js/byte-buffer.js";
import { malformed } from "./errors.ts";

/** Where the elements of a vector are. */
export interface Span {
  readonly start: number;
  readonly count: number;
}

const NO_ELEMENTS: Span = { start: 0, count: 0 };

/** A flatbuffer that may be hostile. The library does not check offsets, so each is checked here before its use. */
export class Flatbuffer {
  readonly buffer: ByteBuffer;
  /** Many offsets can point at one large vector. This keeps the work of reading them linear in the size. */
  private budget: number;

  constructor(bytes: Uint8Array) {
    this.buffer = new ByteBuffer(bytes);
    this.budget = 8 * bytes.length + 2 ** 20;
  }

  get root(): Table {
    return new Table(this, this.follow(0));
  }

  checked(position: number, size: number): number {
    const capacity = this.buffer.capacity();
    if (position >= 0 && position + size <= capacity) return position;
    throw malformed(`its flatbuffer has ${capacity} bytes, but refers to ${size} at offset ${position}`);
  }

  /** Where the offset at `position` points. */
  follow(position: number): number {
    return position + this.buffer.readUint32(this.checked(position, 4));
  }

  vectorAt(position: number, elementSize: number): Span {
    const count = this.buffer.readUint32(this.checked(position, 4));
    return { start: this.checked(position + 4, count * elementSize), count };
  }

  spend(bytes: number): void {
    this.budget -= bytes;
    if (this.budget < 0) throw malformed("its flatbuffer refers to the same data over and over");
  }
}

/** Fields are found by their slot: their place in the table's declaration in schema/module.fbs. */
export class Table {
  readonly file: Flatbuffer;
  private readonly position: number;

  constructor(file: Flatbuffer, position: number) {
    const { buffer } = file;
    const vtable = position - buffer.readInt32(file.checked(position, 4));
    file.checked(vtable, buffer.readUint16(file.checked(vtable, 4)));
    this.file = file;
    this.position = position;
  }

  uint8(slot: number): number {
    const position = this.find(slot, 1);
    return position && this.file.buffer.readUint8(position);
  }

  uint32(slot: number): number {
    const position = this.find(slot, 4);
    return position && this.file.buffer.readUint32(position);
  }

  /** Exact up to 2^53, which no file reaches. */
  uint64(slot: number): number {
    const position = this.find(slot, 8);
    return position && Number(this.file.buffer.readUint64(position));
  }

  /** A struct of `count` 32-bit fields. */
  uint32Struct(slot: number, count: number): number[] | undefined {
    const position = this.find(slot, 4 * count);
    if (position === 0) return undefined;
    return Array.from({ length: count }, (_, index) => this.file.buffer.readUint32(position + 4 * index));
  }

  has(slot: number): boolean {
    return this.find(slot, 1) !== 0;
  }

  vector(slot: number, elementSize: number): Span {
    const position = this.find(slot, 4);
    return position === 0 ? NO_ELEMENTS : this.file.vectorAt(this.file.follow(position), elementSize);
  }

  string(slot: number): string {
    const { start, count } = this.vector(slot, 1);
    this.file.spend(count);
    const bytes = this.file.buffer.bytes();
    return Buffer.from(bytes.buffer, bytes.byteOffset + start, count).toString();
  }

  table(slot: number): Table | undefined {
    const position = this.find(slot, 4);
    return position === 0 ? undefined : new Table(this.file, this.file.follow(position));
  }

  /** One element of a vector of tables. */
  element(slot: number, index: number): Table | undefined {
    const { start, count } = this.vector(slot, 4);
    return index >= 0 && index < count ? new Table(this.file, this.file.follow(start + 4 * index)) : undefined;
  }

  /** Reads each element of a vector of tables. */
  map<T>(slot: number, read: (element: Table, index: number) => T): T[] {
    const { start, count } = this.vector(slot, 4);
    this.file.spend(4 * count);
    const results: T[] = [];
    for (let index = 0; index < count; index++) {
      results.push(read(new Table(this.file, this.file.follow(start + 4 * index)), index));
    }
    return results;
  }

  /** 0 where the field is absent. */
  private find(slot: number, size: number): number {
    const offset = this.file.buffer.__offset(this.position, 4 + 2 * slot) & 0xffff;
    return offset && this.file.checked(this.position + offset, size);
  }
}
