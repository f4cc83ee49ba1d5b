// Turns the arguments of a vmvx function into typed arrays, once every element that it will touch is known to exist.
import { RtError } from "@rt/base";
import { type I64, VmBuffer, type VmObject } from "@rt/vm/kit";

export type Elements = Int8Array | Int16Array | Int32Array | Float32Array | BigInt64Array;

export interface ElementType<Array extends Elements = Elements> {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Array;
  readonly BYTES_PER_ELEMENT: number;
}

/** A size, and the distance in elements between neighbours. */
export type Axis = readonly [size: number, stride: number];

export interface Operand<Array extends Elements> {
  /** The whole buffer. */
  readonly elements: Array;
  readonly offset: number;
}

const MAX_ELEMENTS = 2 ** 32;

export function sizeOf(value: I64): number {
  if (value >= 0 && value <= MAX_ELEMENTS) return Number(value);
  throw new RtError("INVALID_ARGUMENT", `expected a size from 0 to 2^32, but got ${value}`);
}

export function strideOf(value: I64): number {
  if (value >= -MAX_ELEMENTS && value <= MAX_ELEMENTS) return Number(value);
  throw new RtError("INVALID_ARGUMENT", `expected a stride from -2^32 to 2^32, but got ${value}`);
}

function checkReach(what: string, offset: number, axes: readonly Axis[], length: number): void {
  let first = offset;
  let last = offset;
  for (const [size, stride] of axes) {
    if (size === 0) return;
    if (stride < 0) first += (size - 1) * stride;
    else last += (size - 1) * stride;
  }
  if (first >= 0 && last < length) return;
  throw new RtError("OUT_OF_RANGE", `${what} reaches from element ${first} to ${last}, but its buffer has ${length}`);
}

export function input<Array extends Elements>(
  what: string,
  type: ElementType<Array>,
  buffer: VmObject | null,
  offset: I64,
  axes: readonly Axis[],
): Operand<Array> {
  if (!(buffer instanceof VmBuffer)) {
    throw new RtError("INVALID_ARGUMENT", `${what}: expected a vm.buffer, but got ${buffer?.typeName ?? "null"}`);
  }
  const { bytes } = buffer;
  const width = type.BYTES_PER_ELEMENT;
  if (bytes.byteOffset % width !== 0) {
    throw new RtError("INVALID_ARGUMENT", `${what}: its buffer does not start at a multiple of ${width} bytes`);
  }
  const length = Math.floor(bytes.length / width);
  checkReach(what, Number(offset), axes, length);
  return { elements: new type(bytes.buffer, bytes.byteOffset, length), offset: Number(offset) };
}

export function output<Array extends Elements>(
  type: ElementType<Array>,
  buffer: VmObject | null,
  offset: I64,
  axes: readonly Axis[],
): Operand<Array> {
  if (buffer instanceof VmBuffer && !buffer.mutable) {
    throw new RtError("PERMISSION_DENIED", "the output's buffer is read-only");
  }
  return input("the output", type, buffer, offset, axes);
}

/** What the low byte of a microkernel's flags selects. */
export function selectType<Choice>(choices: Readonly<Record<number, Choice>>, flags: number): Choice {
  const choice = choices[flags & 0xff];
  if (choice !== undefined) return choice;
  const message = `vmvx has no microkernel for element type ${flags & 0xff}`;
  throw new RtError("UNIMPLEMENTED", `${message}; compile without microkernels, or for llvm-cpu`);
}
