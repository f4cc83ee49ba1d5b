import { RtError } from "@rt/base";
import { VmBuffer } from "../buffer.ts";
import { overLimit } from "../format/errors.ts";
import type { I64 } from "../host-module.ts";
import { LIMITS } from "../limits.ts";
import type { VmObject } from "../ref.ts";
import { joinI64, words } from "./bits.ts";
import { wrongType } from "./references.ts";
import { sipHash } from "./siphash.ts";

export function asBuffer(value: VmObject | null): VmBuffer {
  if (value instanceof VmBuffer) return value;
  throw wrongType("vm.buffer", value);
}

function asMutable(value: VmObject | null): VmBuffer {
  const buffer = asBuffer(value);
  buffer.checkMutable();
  return buffer;
}

function outOfRange(index: I64, count: I64, size: number, capacity: number): RtError {
  const [offset, length] = [index, count].map((elements) => BigInt(elements) * BigInt(size));
  return new RtError("OUT_OF_RANGE", `${length} bytes at offset ${offset} do not fit in a vm.buffer of ${capacity}`);
}

function elementOffset(buffer: VmBuffer, low: number, high: number, size: number): number {
  const offset = (low >>> 0) * size;
  if (high === 0 && offset + size <= buffer.bytes.length) return offset;
  throw outOfRange(joinI64(low, high), 1, size, buffer.bytes.length);
}

/** Where the element of that index starts, once all is checked. */
export function readOffset(buffer: VmObject | null, low: number, high: number, size: number): number {
  return elementOffset(asBuffer(buffer), low, high, size);
}

export function writeOffset(buffer: VmObject | null, low: number, high: number, size: number): number {
  return elementOffset(asMutable(buffer), low, high, size);
}

function elements(buffer: VmBuffer, index: I64, count: I64, size: number = 1): Uint8Array {
  const fits = index >= 0 && count >= 0 && (Number(index) + Number(count)) * size <= buffer.byteLength;
  if (!fits) throw outOfRange(index, count, size, buffer.byteLength);
  return buffer.window(Number(index) * size, Number(count) * size);
}

/** Reads from what may be a mapped file, which reads as zeros if it has been cut short. */
function reading<T>(source: VmObject | null, offset: I64, length: I64, read: (bytes: Uint8Array) => T): T {
  const buffer = asBuffer(source);
  const result = read(elements(buffer, offset, length));
  buffer.native?.owner.checkIntact();
  return result;
}

export function allocateBuffer(length: I64): VmBuffer {
  if (typeof length === "number" && length >= 0) return VmBuffer.allocate(length);
  throw overLimit("bytes in a vm.buffer", BigInt.asUintN(64, BigInt(length)), LIMITS.bufferBytes);
}

export function cloneBuffer(source: VmObject | null, offset: I64, length: I64): VmBuffer {
  return reading(source, offset, length, (bytes) => {
    const clone = VmBuffer.allocate(bytes.length);
    clone.bytes.set(bytes);
    return clone;
  });
}

export function copyBuffer(source: VmObject | null, from: I64, target: VmObject | null, to: I64, length: I64): void {
  reading(source, from, length, (bytes) => elements(asMutable(target), to, length).set(bytes));
}

export function equalBuffers(a: VmObject | null, inA: I64, b: VmObject | null, inB: I64, length: I64): boolean {
  return reading(a, inA, length, (left) => reading(b, inB, length, (right) => Buffer.compare(left, right) === 0));
}

/** Leaves the result in `words`. */
export function hashBuffer(source: VmObject | null, offset: I64, length: I64): void {
  reading(source, offset, length, sipHash);
}

export function fillBuffer(
  target: VmObject | null,
  index: I64,
  count: I64,
  size: number,
  low: number,
  high: number,
): void {
  const bytes = elements(asMutable(target), index, count, size);
  words[0] = low;
  words[1] = high;
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).fill(new Uint8Array(words.buffer, 0, size));
}
