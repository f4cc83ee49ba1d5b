// Scalars as the 32-bit halves that registers hold.
import type { ScalarType } from "../format/signature.ts";
import type { I64 } from "../host-module.ts";

const scratch = new ArrayBuffer(8);

/** Three views of the same 8 bytes. Whoever writes them reads them back before anything else runs. */
export const words: Int32Array = new Int32Array(scratch);
export const singles: Float32Array = new Float32Array(scratch);
export const doubles: Float64Array = new Float64Array(scratch);
const longs = new BigInt64Array(scratch);

const TWO_TO_32 = 4294967296;

/** The nearest double. `high` may be signed or unsigned. */
export function doubleOf(low: number, high: number): number {
  return high * TWO_TO_32 + (low >>> 0);
}

export function bigintOf(low: number, high: number): bigint {
  words[0] = low;
  words[1] = high;
  return longs[0];
}

export function joinI64(low: number, high: number): I64 {
  return high === low >> 31 ? low : joinWide(low, high);
}

function joinWide(low: number, high: number): I64 {
  const value = doubleOf(low, high);
  return Number.isSafeInteger(value) ? value : bigintOf(low, high);
}

/** Leaves the halves of a whole number, modulo 2^64, in `words`. */
export function splitI64(value: I64): void {
  if (typeof value === "bigint") {
    longs[0] = value;
  } else {
    words[0] = value;
    words[1] = Math.floor(value / TWO_TO_32);
  }
}

/** Leaves the bits of a value that `fits` its type in `words`. */
export function splitScalar(type: ScalarType, value: I64): void {
  if (type === "f32") singles[0] = value as number;
  else if (type === "f64") doubles[0] = value as number;
  else splitI64(value);
}

export function joinScalar(type: ScalarType, low: number, high: number): I64 {
  if (type === "i32") return low;
  if (type === "i64") return joinI64(low, high);
  words[0] = low;
  words[1] = high;
  return type === "f32" ? singles[0] : doubles[0];
}
