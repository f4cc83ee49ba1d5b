import { borrow } from "@rt/base/internal";
import type { BufferView, Device, DType } from "@rt/hal";
import { elementCount, HalBuffer, HalBufferView, readBytesSync } from "@rt/hal/internal";
import { type Model, tensor } from "@rt/runtime";
import { Ref, VmBuffer, VmList, type VmObject } from "@rt/vm/kit";
import { printError } from "../terminal.ts";
import { codecOf } from "../values/codec.ts";
import { formatArray } from "../values/format.ts";
import { dataOf, type HostArray, type HostValue, SCALAR_TYPES } from "../values/value.ts";

export type CallValue = Ref | number | bigint | null;

export type AnyFunctions = Record<string, (...args: CallValue[]) => unknown>;
export type AnyModel = Model<AnyFunctions>;

/** Makes the argument for one `letter` of a signature. A reference is the caller's to dispose. */
export function toArgument(value: HostValue, letter: string, device: Device): CallValue {
  if (!("array" in value)) return letter === "r" ? null : 0;
  const { bytes, shape, dtype } = value.array;
  if (value.kind === "scalar") return codecOf(dtype).read?.(dataOf(value.array), 0) ?? 0;
  if (value.kind === "hal.buffer_view") return tensor(bytes, shape, dtype as DType, { device });
  const buffer = device.allocate(bytes.length);
  buffer.write(bytes);
  return buffer;
}

export function readView({ buffer, byteLength, shape, type }: HalBufferView): HostArray {
  const bytes = readBytesSync(buffer, 0, byteLength);
  const count = elementCount(shape);
  if (type.kind !== "boolean" || byteLength === count) return { dtype: type.name, shape, bytes };
  // The compiler can pack booleans eight to a byte.
  return {
    dtype: type.name,
    shape,
    bytes: Uint8Array.from({ length: count }, (_, at) => (bytes[at >> 3] >> (at & 7)) & 1),
  };
}

function scalarOf(value: number | bigint, dtype: string): HostValue {
  const make = { i8: Int8Array, i16: Int16Array, i32: Int32Array, f32: Float32Array, f64: Float64Array }[dtype];
  const { buffer } = make ? new make([Number(value)]) : new BigInt64Array([BigInt(value)]);
  return { kind: "scalar", array: { dtype, shape: [], bytes: new Uint8Array(buffer) } };
}

function readList(list: VmList): HostValue[] {
  return Array.from({ length: list.length }, (_, index) => {
    const type = list.typeAt(index);
    const item = list.get(index);
    return type === "ref" ? readObject(item as VmObject | null) : scalarOf(item as number | bigint, type);
  });
}

function readObject(object: VmObject | null): HostValue {
  const plain = (bytes: Uint8Array): HostArray => ({ dtype: "i8", shape: [bytes.length], bytes });
  if (object === null) return { kind: "null" };
  if (object instanceof HalBufferView) return { kind: "hal.buffer_view", array: readView(object) };
  if (object instanceof HalBuffer)
    return { kind: "hal.buffer", array: plain(readBytesSync(object, 0, object.byteLength)) };
  if (object instanceof VmBuffer) return { kind: "vm.buffer", array: plain(object.bytes.slice()) };
  if (object instanceof VmList) return { kind: "vm.list", items: readList(object) };
  return { kind: "other", typeName: object.typeName };
}

/** Copies to the host what a call gave, for the result `letters` of its signature. */
export function readResults(returned: unknown, letters: string): HostValue[] {
  const results = (letters.length === 1 ? [returned] : (returned ?? [])) as CallValue[];
  return Array.from(results, (result, index) => {
    const dtype = SCALAR_TYPES[letters[index]];
    if (dtype) return scalarOf(result as number | bigint, dtype);
    return readObject(result === null ? null : borrow<VmObject>(result, Ref, "a result"));
  });
}

/** Disposes an argument, or whatever a call gave. */
export function discard(value: unknown): void {
  (value as Partial<{ dispose(): void }> | null | undefined)?.dispose?.();
}

/** Shows the tensors of a program's `trace` operations. */
export function printTensorTrace(key: string, views: readonly BufferView[]): void {
  const arrays = views.map((view) => readView(borrow<HalBufferView>(view, Ref, "a traced tensor")));
  printError(`=== ${key} ===\n${arrays.map((array) => `${formatArray(array, Infinity)}\n`).join("")}\n`);
}
