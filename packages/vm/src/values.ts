// Checks of the values that come into the VM: a caller's arguments, and the results of host functions.
import type { RtError } from "@rt/base";
import { borrow, invalidArgument } from "@rt/base/internal";
import type { ValueType } from "./format/signature.ts";
import type { VmValue } from "./host-module.ts";
import { Ref, VmObject } from "./ref.ts";

/** An argument or result of a call. An i64 may go in as a number or a bigint, and comes out as a bigint. */
export type Value = number | bigint | Ref | null;

const EXPECTED: Readonly<Record<ValueType, string>> = {
  i32: "an i32 (a whole number that fits in 32 bits)",
  i64: "an i64 (a safe integer, or a bigint that fits in 64 bits)",
  f32: "an f32 (a number)",
  f64: "an f64 (a number)",
  ref: "a live reference or null",
};

/** Integers have no sign in the VM, so either reading of the bits fits. */
export function isI32(value: unknown): value is number {
  return typeof value === "number" && ((value | 0) === value || value >>> 0 === value);
}

export function isI64(value: unknown): value is number | bigint {
  return typeof value === "bigint" ? value >= -(2n ** 63n) && value < 2n ** 64n : Number.isSafeInteger(value);
}

export function isRef(value: unknown): value is VmObject | null {
  return value === null || (value instanceof VmObject && value.alive);
}

export function fits(type: ValueType, value: unknown): value is VmValue {
  if (type === "ref") return isRef(value);
  if (type === "i32") return isI32(value);
  return type === "i64" ? isI64(value) : typeof value === "number";
}

export function misfit(what: string, type: ValueType, value: unknown): RtError {
  return invalidArgument(what, EXPECTED[type], value);
}

/** A caller's value as the VM holds it, borrowed. Its type is checked where it is used. */
export function fromCaller(value: unknown, what: string): VmValue {
  return typeof value === "object" && value !== null ? borrow<VmObject>(value, Ref, what) : (value as VmValue);
}

/** Wraps a result for the caller. Where `value` is an object, the handle owns the reference that it came with. */
export function toCaller(value: VmValue, isLong: boolean): Value {
  if (value instanceof VmObject) return value.toHandle();
  return isLong && value !== null ? BigInt(value) : value;
}
