import { RtError } from "@rt/base";
import { statusCodeOf } from "@rt/base/internal";
import type { VmObject } from "../ref.ts";

/** The name of a type as `VmObject.typeName` has it, or null for any type. */
export type TypeName = string | null;

export function wrongType(expected: string, actual: VmObject | null): RtError {
  return new RtError("INVALID_ARGUMENT", `expected a ${expected}, but got ${actual ? `a ${actual.typeName}` : "null"}`);
}

export function ofType(value: VmObject | null, type: TypeName): VmObject | null {
  if (value === null || type === null || value.typeName === type) return value;
  throw wrongType(type, value);
}

export function ofTypeOrNull(value: VmObject | null, type: TypeName): VmObject | null {
  return type === null || value?.typeName === type ? value : null;
}

function checkGlobal(what: string, index: number, size: number, capacity: number): void {
  if (index >= 0 && index + size <= capacity) return;
  throw new RtError("OUT_OF_RANGE", `the module has ${capacity} ${what}, but the program asked for number ${index}`);
}

export function globalOffset(globals: DataView, offset: number, size: number): number {
  checkGlobal("bytes of globals", offset, size, globals.byteLength);
  return offset;
}

export function loadGlobalRef(globals: readonly (VmObject | null)[], ordinal: number): VmObject | null {
  checkGlobal("global references", ordinal, 1, globals.length);
  return globals[ordinal];
}

export function storeGlobalRef(globals: (VmObject | null)[], ordinal: number, value: VmObject | null): void {
  const previous = loadGlobalRef(globals, ordinal);
  globals[ordinal] = value === null ? null : value.retain();
  previous?.release();
}

/** What `vm.fail` throws. */
export function failure(status: number, message: string): RtError {
  return new RtError(statusCodeOf(status), message || `the program failed with status ${status}`);
}
